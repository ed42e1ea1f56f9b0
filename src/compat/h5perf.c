// Runs pio_perf's sweep, in its order, as steps of `iohop io`.
#include "compat/compat.h"
#include "compat/h5perf_report.h"
#include "machine/output.h"
#include "measure/progress.h"
#include "measure/registry.h"

#include <inttypes.h>

struct h5perf_run {
    struct h5perf_config config;
    const struct benchmark *benchmark;
    struct session session;
    struct sweep sweep;
    FILE *out; // null except on rank 0
};

[[nodiscard]] static bool translate_to_io_settings(const struct h5perf_config *config, int64_t rank_count, int64_t size,
                                                   enum io_api api, struct settings *settings, struct error *err)
{
    int64_t bytes_per_rank = h5perf_get_dataset_size(config, rank_count) / rank_count;
    int64_t request_size = config->is_2d ? size * config->block_size : MIN(size, bytes_per_rank);
    bool in_blocks = config->h5perf_format && config->interleaved && config->block_size < request_size;
    const struct {
        const char *name;
        int64_t value;
        bool is_omitted;
    } integers[] = {
        {"ranks", rank_count},
        {"size", request_size},
        {"volume", bytes_per_rank * config->dataset_count},
        {"datasets", config->dataset_count},
        {"files", config->file_count},
        {"width", config->is_2d ? config->process_bytes * rank_count : 0, !config->is_2d},
        {"block", config->interleaved ? config->block_size : size, !config->is_2d && !in_blocks},
        {"align", config->align, api != API_HDF5},
        {"threshold", config->threshold, api != API_HDF5},
        {"chunk", config->h5perf_format ? config->block_size : size, api != API_HDF5 || !config->chunk},
    };
    bool ok = api == API_POSIX || !config->collective || settings_set_option(settings, "collective", "yes", err);
    for (size_t i = 0; ok && i < COUNT_OF(integers); i++) {
        AUTO_FREE char *text = xasprintf("%" PRId64, integers[i].value);
        ok = integers[i].is_omitted || settings_set_options(settings, SETTINGS(integers[i].name, text), err);
    }
    for (size_t i = 0; ok && api != API_POSIX && i < config->hint_count; i++)
        ok = settings_set_option(settings, "hint", config->hints[i], err);
    return ok && (api != API_HDF5 || settings_set_option(settings, "fill", config->no_fill ? "off" : "auto", err)) &&
           settings_set_options(settings,
                                SETTINGS("dir", config->directory, "api", io_api_names[api], "op",
                                         config->write_only ? "write" : "write,read", "layout", "shared", "pattern",
                                         config->interleaved ? "strided" : "seq", "writes", "append", "repeat", "1",
                                         "cache", config->cache, "sync", config->sync, "verify", config->verify, "keep",
                                         getenv("HDF5_NOCLEANUP") ? "yes" : "no"),
                                err);
}

// Moves the step's points from the session to `phases`. A failed point has already been reported, and ends the run.
[[nodiscard]] static bool collect_phase_points(struct h5perf_run *run, struct h5perf_phase *phases, struct error *err)
{
    bool ok = true;
    FOR_EACH_RECORD(&run->session.records, point, point) {
        if (point->status == STATUS_SKIPPED)
            ok = raise_usage_error(err, "%s", point->reason);
        if (!point_is_ok(point))
            continue;
        struct h5perf_phase *phase = &phases[value_map_has_string(&point->params, PARAM_OP, PARAM_OP_READ)];
        phase->byte_count = point->bytes;
        *LIST_APPEND(&phase->iterations) = point->stages;
    }
    record_list_clear(&run->session.records);
    return run->session.status == EXIT_OK && group_reduce_status(run->session.world, ok, err) &&
           (!session_is_interrupted(&run->session) || raise_error(err, "interrupted"));
}

[[nodiscard]] static bool run_api_test(struct h5perf_run *run, int64_t rank_count, int64_t size,
                                       const struct h5perf_api *api, struct error *err)
{
    const struct h5perf_config *config = &run->config;
    struct h5perf_phase phases[] = {{"Write"}, {"Read"}};
    struct settings *settings = settings_create(run->benchmark->options);
    bool ok = translate_to_io_settings(config, rank_count, size, api->api, settings, err);
    for (int64_t i = 0; ok && i < config->iteration_count; i++)
        ok = sweep_run_step(&run->sweep, settings, err) && collect_phase_points(run, phases, err);
    settings_free(settings);
    if (ok && run->out) {
        h5perf_print_api_header(config, api, run->out);
        for (int i = 0; i < (config->write_only ? 1 : 2); i++)
            h5perf_print_phase(config, &phases[i], run->out);
        fflush(run->out);
    }
    free(phases[0].iterations.items);
    free(phases[1].iterations.items);
    return ok;
}

[[nodiscard]] static bool run_all_tests(struct h5perf_run *run, struct error *err)
{
    const struct h5perf_config *config = &run->config;
    if (run->out)
        h5perf_print_parameters(config, run->out);
    for (int64_t rank_count = config->max_ranks; rank_count >= config->min_ranks; rank_count /= 2) {
        if (run->out)
            fprintf(run->out, "Number of processors = %" PRId64 "\n", rank_count);
        for (int64_t size = config->min_size; size <= config->max_size; size *= 2) {
            if (run->out)
                h5perf_print_size_header(config, rank_count, size, run->out);
            for (int i = 0; i < H5PERF_API_COUNT; i++)
                if (config->api_selected[i] && !run_api_test(run, rank_count, size, &h5perf_apis[i], err))
                    return false;
        }
    }
    return true;
}

// Validates the first test of each API, so that usage errors are reported before any report output.
[[nodiscard]] static bool dry_run_tests(struct h5perf_run *run, struct error *err)
{
    const struct h5perf_config *config = &run->config;
    struct session child_session = session_create_child(&run->session, run->session.world);
    child_session.options.dry_run = true;
    bool ok = true;
    for (int i = 0; ok && i < H5PERF_API_COUNT; i++) {
        if (!config->api_selected[i])
            continue;
        struct settings *settings = settings_create(run->benchmark->options);
        ok = translate_to_io_settings(config, config->max_ranks, config->min_size, h5perf_apis[i].api, settings, err) &&
             sweep_run(&child_session, run->benchmark, settings, err);
        settings_free(settings);
    }
    session_free(&child_session);
    return ok;
}

[[nodiscard]] static bool validate_and_run_tests(struct h5perf_run *run, struct error *err)
{
    const struct h5perf_config *config = &run->config;
    const struct group *world = run->session.world;
    if (!dry_run_tests(run, err))
        return false;
    if (world->rank == 0)
        run->out = config->output ? output_create_file(config->output, config->force, err) : stdout;
    if (!group_reduce_status(world, run->out || world->rank != 0, err) || !session_begin_run(&run->session, err))
        return false;
    progress_disable(); // the report itself shows the progress
    run->sweep = sweep_begin(&run->session, run->benchmark);
    bool ok = sweep_end(&run->sweep, run_all_tests(run, err), err);
    if (run->out && config->output)
        ok &= output_close_file(run->out, config->output, ok ? err : IGNORE_ERROR);
    return ok;
}

// pio_perf required a value for --interleaved and --write-only, so old scripts still pass one.
int h5perf_strip_legacy_flag_values(int argc, char **argv)
{
    int count = 0;
    for (int i = 0; i < argc; i++) {
        size_t length = strcspn(argv[i], "=");
        const char *flag = length < 4                                   ? nullptr
                           : !strncmp(argv[i], "--interleaved", length) ? "-I"
                           : !strncmp(argv[i], "--write-only", length)  ? "-w"
                                                                        : nullptr;
        bool has_separate_value = flag && !argv[i][length] && i + 1 < argc && argv[i + 1][0] != '-';
        argv[count++] = (char *)flag ?: argv[i];
        i += has_separate_value;
    }
    argv[count] = nullptr;
    return count;
}

int h5perf_run_command(const struct invocation *invocation)
{
    struct h5perf_run run = {.benchmark = registry_find_benchmark(TEST_IO)};
    char **argv = invocation->argv;
    run.config.is_pio_perf = text_equals(basename(argv[0]), "pio_perf") || text_equals(argv[1], "pio_perf");
    struct error err;
    bool ok = session_open(&run.session, (struct session_options){}, invocation->argv, nullptr, &err) &&
              h5perf_resolve_config(&run.config, invocation->settings, run.session.world->size, &err) &&
              validate_and_run_tests(&run, &err);
    if (!ok && run.session.status == EXIT_OK)
        session_report_error(&run.session, &err);
    for (size_t i = 0; i < run.config.hint_count; i++)
        free(run.config.hints[i]);
    free(run.config.hints);
    return session_close(&run.session);
}
