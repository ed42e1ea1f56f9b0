// `iohop gdsio`: storage to GPU, with the flags and the result line of NVIDIA's gdsio.
#include "base/text.h"
#include "compat/compat.h"
#include "compat/gdsio_config.h"
#include "compat/gdsio_run.h"
#include "machine/watchdog.h"
#include "measure/registry.h"
#include "storage/gds_route.h"

#include <inttypes.h>
#include <math.h>

// A transfer that fell back to host memory is labelled CUFILE_COMPAT, never as the requested direct transfer.
static const char *get_transfer_label(const struct gdsio_config *config, const struct point *point)
{
    static const char *const labels[] = {"GPUD",           "CPUONLY", "CPU_GPU",   "CPU_ASYNC_GPU",
                                         "CPU_CACHED_GPU", "ASYNC",   "GPU_BATCH", "GPU_BATCH_STREAM"};
    bool used_compat_mode = text_equals(point->route, GDS_ROUTE_COMPATIBILITY) ||
                            (text_equals(point->route, GDS_ROUTE_MIXED) && !point->gds.value);
    return used_compat_mode ? "CUFILE_COMPAT" : labels[config->transfer];
}

static char *format_size_label(const struct gdsio_config *config)
{
    char *label = xasprintf("%.10g", (double)config->min_size / KIB);
    if (config->size_step > 0)
        text_append(&label, "", "-%.10g-%.10g", (double)config->max_size / KIB, (double)config->size_step / KIB);
    return label;
}

static double compute_gib_per_second(const struct trial *trial)
{
    return (double)trial->byte_count / trial->seconds / GIB;
}

static double compute_mean_latency_us(const struct trial *trial)
{
    return histogram_get_mean(&trial->latency) / 1e3;
}

static void extend_range(struct number_range *range, double value)
{
    *range = (struct number_range){fmin(range->low, value), fmax(range->high, value)};
}

static void print_job_statistics(const struct gdsio_run *run, size_t job_index)
{
    const struct gdsio_job_plan *plan = &run->plans[job_index];
    const struct trial *trials = run->jobs->worker_trials + plan->first_thread_index;
    AUTO_FREE struct trial *sum = xcalloc(1, sizeof *sum);
    struct number_range throughput = {INFINITY, 0}, latency = {INFINITY, 0};
    for (int i = 0; i < plan->params.threads; i++) {
        trial_add_concurrent(sum, &trials[i]);
        extend_range(&throughput, compute_gib_per_second(&trials[i]));
        extend_range(&latency, compute_mean_latency_us(&trials[i]));
    }
    printf("- Job ID: %zu Threads: %d DataSetSize :%" PRIu64 " (KiB) Throughput: %f GiB/sec, Avg_Latency: %f\n"
           "-- Per Thread Throughput(Min/Max): %f/%f GiB/sec, Per Thread Latency(Min/Max): %f/%f\n",
           job_index, (int)plan->params.threads, sum->byte_count / KIB, compute_gib_per_second(sum),
           compute_mean_latency_us(sum), throughput.low, throughput.high, latency.low, latency.high);
}

static void print_result_line(const struct gdsio_run *run, const struct point *point)
{
    const struct gdsio_config *config = run->config;
    const struct io_params *params = &run->jobs->params;
    const struct trial *trial = &run->trial;
    int64_t requested_bytes = 0;
    for (const struct gdsio_job_plan *plan = run->plans; plan < run->plans + config->job_count; plan++)
        for (int i = 0; i < plan->params.threads; i++)
            requested_bytes += plan->files[i].to - plan->files[i].from;
    AUTO_FREE char *size = format_size_label(config);
    printf("IoType: %s%s XferType: %s Threads: %d ", params->pattern == PATTERN_RANDOM ? "RAND" : "",
           params->op == OP_MIXED   ? "READWRITE"
           : params->op == OP_WRITE ? "WRITE"
                                    : "READ",
           get_transfer_label(config, point), thread_pool_get_size(run->jobs->pool));
    if (config->transfer >= GDSIO_BATCH)
        printf("IoDepth: %d ", (int)params->depth);
    printf("DataSetSize: %" PRIu64 "/%" PRId64 "(KiB) IOSize: %s(KiB) Throughput: %f GiB/sec, "
           "Avg_Latency: %f usecs ops: %" PRIu64 " total_time %f secs\n",
           trial->byte_count / KIB, requested_bytes / KIB, size, compute_gib_per_second(trial),
           compute_mean_latency_us(trial), trial->op_count, trial->seconds);
    if (params->api == API_CUFILE)
        printf("Route: %s\n", point->route);
    if (config->per_job)
        puts("Per Job Statistics:");
    for (size_t job_index = 0; config->per_job && job_index < config->job_count; job_index++)
        print_job_statistics(run, job_index);
    fflush(stdout);
    LIST_FOR_EACH(&point->notes, note)
        print_notice("%s", *note);
}

// The session stays in memory, since the output is gdsio's result line.
[[nodiscard]] static bool run_gdsio_sweep(struct session *session, const struct gdsio_config *config, struct error *err)
{
    watchdog_monitor_signals();
    struct sweep sweep = sweep_begin(session, registry_find_benchmark("gdsio"));
    struct settings *settings = settings_create(sweep.benchmark->options);
    *(struct gdsio_run *)sweep.state = (struct gdsio_run){config, print_result_line};
    bool ok = config->seconds > 0 ? settings_set_option(settings, PARAM_TIME,
                                                        text_intern_format("%f", fmax(config->seconds, 0.001)), err)
                                  : settings_set_option(settings, PARAM_REPEAT, "1", err);
    ok = sweep_end(&sweep, ok && sweep_run_step(&sweep, settings, err), err);
    settings_free(settings);
    return ok;
}

int gdsio_run_command(int argc, char **argv)
{
    struct gdsio_config config;
    struct session session = session_create_child(&(struct session){}, &group_singleton);
    struct error err;
    if (!gdsio_config_parse_arguments(argc, argv, &config, &err) || !run_gdsio_sweep(&session, &config, &err))
        session_report_error(&session, &err);
    session_free(&session);
    gdsio_config_free(&config);
    return session.status;
}
