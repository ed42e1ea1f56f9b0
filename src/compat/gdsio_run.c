#include "compat/gdsio_run.h"

#include "compat/gdsio_source.h"
#include "machine/affinity.h"
#include "machine/watchdog.h"
#include "measure/progress.h"
#include "storage/file_setup.h"
#include "storage/gds_route.h"
#include "storage/gpu_plan.h"
#include "storage/io_trial.h"

[[nodiscard]] static bool gdsio_open_sweep(struct sweep *sweep, struct settings *, struct error *err)
{
    struct gdsio_run *run = sweep->state;
    run->plans = xcalloc(run->config->job_count, sizeof *run->plans);
    run->jobs = xcalloc(run->config->job_count, sizeof *run->jobs);
    return gdsio_plan_jobs(run->config, run->plans, err);
}

// Creates the files that will be written, and adds the bytes to fill before a read to `*hole_bytes`.
[[nodiscard]] static bool prepare_job_files(struct gdsio_job_plan *plan, double *hole_bytes, struct error *err)
{
    struct storage_target **target = &plan->fileset.target;
    bool is_written = false;
    for (const struct gdsio_file *file = plan->files; file < plan->files + plan->params.threads; file++) {
        if (plan->params.op == OP_READ && file->hole_count == 0)
            continue;
        if (!gdsio_file_prepare_for_writing(file, err))
            return false;
        *hole_bytes += plan->params.op == OP_WRITE ? 0 : (double)file->unwritten_bytes;
        is_written = true;
    }
    if (!plan->files->is_generated && (*target)->size == 0) { // a new file was planned on its directory
        target_close(*target);
        if (!(*target = target_open_file(plan->files->path, err)))
            return false;
    }
    (*target)->is_writable = is_written;
    return true;
}

[[nodiscard]] static bool prepare_files(const struct gdsio_run *run, struct error *err)
{
    double hole_bytes = 0;
    for (size_t i = 0; i < run->config->job_count; i++)
        if (!prepare_job_files(&run->plans[i], &hole_bytes, err))
            return false;
    if (hole_bytes == 0)
        return true;
    print_notice("%s of the files was never written, so reads would not access the device; filling the holes first",
                 format_bytes(hole_bytes).text);
    progress_enable();
    bool ok = file_setup_write_requests(run->jobs, run->config->job_count, &gdsio_hole_source, "filling holes", err);
    progress_disable();
    return ok;
}

[[nodiscard]] static bool create_jobs(const struct gdsio_run *run, struct error *err)
{
    int thread_count = 0;
    for (size_t i = 0; i < run->config->job_count; i++) {
        thread_count += (int)run->plans[i].params.threads;
        if (!gpu_plan_begin_point(&run->plans[i].params, err))
            return false;
    }
    if (run->plans->params.cache == CACHE_DIRECT)
        affinity_pin_thread(run->plans->fileset.target->drive.interrupt_cpu);
    struct thread_pool *pool =
        thread_pool_create(thread_count, (int)run->plans->params.measure.numa, &group_singleton, err);
    for (size_t i = 0; i < run->config->job_count; i++) {
        struct gdsio_job_plan *plan = &run->plans[i];
        run->jobs[i] = (struct io_job){plan->params,
                                       &group_singleton,
                                       pool,
                                       &plan->fileset,
                                       &gdsio_source,
                                       plan,
                                       .verifiable = run->config->refill};
    }
    run->jobs->worker_trials = xcalloc(thread_count, sizeof(struct trial));
    return pool;
}

[[nodiscard]] static bool run_and_print_trial(struct gdsio_run *run, struct stopping_rule rule, struct error *err)
{
    AUTO_FREE_RECORD struct point *point = run->jobs->point = RECORD_CREATE(point);
    const struct mount *mount = run->plans->fileset.target->mount;
    point->filesystem.type = mount ? mount->type : nullptr;
    // The line cannot be withdrawn as a point can, so a suspension is detected before it is printed.
    unsigned suspension_count = watchdog_get_suspension_count();
    if (!io_trial_run_jobs(run->jobs, run->config->job_count, rule, &run->trial, err))
        return false;
    if (watchdog_get_suspension_count() != suspension_count)
        return raise_error(err, "iohop was suspended during the measurement; run it again");
    run->print_results(run, point);
    return true;
}

[[nodiscard]] static bool gdsio_measure_point(struct sweep *sweep, void *params, struct point *point, struct error *err)
{
    struct gdsio_run *run = sweep->state;
    if (run->jobs->pool) // the sweep repeats a point after a suspension, but this one's line is already printed
        return true;
    if (!create_jobs(run, err) || !prepare_files(run, err) ||
        !run_and_print_trial(run, measure_get_stopping_rule(params, sweep->benchmark->default_rule), err))
        return false;
    point_set_trial_results(point, &run->trial, METRIC_BYTES, &group_singleton);
    if (!run->config->verify || run->plans->params.op != OP_WRITE)
        return true;
    puts("Verifying data");
    for (size_t i = 0; i < run->config->job_count; i++)
        run->jobs[i].params.op = OP_READ;
    return gpu_plan_begin_point(&run->plans->params, err) &&
           run_and_print_trial(run, (struct stopping_rule){.pass_count = 1}, err);
}

[[nodiscard]] static bool gdsio_close_sweep(struct sweep *sweep, struct error *)
{
    struct gdsio_run *run = sweep->state;
    if (!run->jobs)
        return true;
    gds_route_stop_counting();
    thread_pool_destroy(run->jobs->pool);
    free(run->jobs->worker_trials);
    for (size_t i = 0; i < run->config->job_count; i++)
        gdsio_plan_free(&run->plans[i]);
    free(run->plans);
    free(run->jobs);
    return true;
}

// Settings cannot express gdsio's jobs, so it has no summary, and hence no command or plan step of its own.
const struct benchmark gdsio_benchmark = {
    .name = "gdsio",
    .options = OPTION_TABLES(measure_option_table),
    .params_size = sizeof(struct measure_params),
    .state_size = sizeof(struct gdsio_run),
    .default_rule = {.warm_up_seconds = 0.1},
    .open_sweep = gdsio_open_sweep,
    .measure_point = gdsio_measure_point,
    .close_sweep = gdsio_close_sweep,
};
