// Rules for the way that several processes access one file.
#include "advice/findings/rules.h"

constexpr int COLLECTIVE_REQUEST_SIZE = 4 * MIB;

static bool is_interleaved_access(const struct call_stream *seed)
{
    return seed->group->shared && stream_transfers_data(seed) && seed->load.call_count >= MIN_REQUEST_COUNT &&
           seed->order == ORDER_STRIDED && seed->size_class < SIZE_CLASS_LARGE &&
           fmax(HASH_COUNT(seed->timeline_loads), seed->aggregated_rank_count) > 1;
}

static bool check_shared_file_contention(const struct call_stream *seed, struct finding *finding)
{
    if (seed->call != CALL_WRITE || !layer_is_kernel_level(seed->layer) || stream_is_nested(seed) ||
        !is_interleaved_access(seed))
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    finding->evidence =
        text_intern_format("%s, from %.0f processes that take turns within one file and wait for its locks.",
                           rule_describe_calls(seed, finding->calls.load), finding->calls.timeline_count);
    finding->fix = "Give each process its own file, or one long part of the shared one.";
    return true;
}

[[nodiscard]] static bool design_file_per_process(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern fixed = experiment->pattern;
    fixed.layout = LAYOUT_PRIVATE;
    fixed.order = PATTERN_SEQ;
    return experiment_set_variants(experiment, experiment->pattern, fixed, "one file per process");
}

// One call with a file view can issue thousands of requests, or use data sieving, which also reads the gaps.
static bool check_independent_mpiio(const struct call_stream *seed, struct finding *finding)
{
    if (seed->layer != LAYER_MPIIO || seed->flags & CALL_COLLECTIVE || !stream_transfers_data(seed) ||
        !seed->group->shared)
        return false;
    AUTO_SELECTION kernel_calls = selection_collect_all(seed, stream_is_kernel_transfer_of);
    bool is_fragmented = kernel_calls.stream_count > 0 &&
                         kernel_calls.load.call_count >= fmax(MIN_REQUEST_COUNT, 8 * seed->load.call_count) &&
                         kernel_calls.streams[0]->size_class < SIZE_CLASS_LARGE &&
                         kernel_calls.streams[0]->order != ORDER_CONSECUTIVE;
    bool is_data_sieving =
        seed->group->view_count > 0 && kernel_calls.load.bytes >= 1.8 * seed->load.bytes && !seed->estimated;
    if (!is_interleaved_access(seed) && !is_fragmented && !is_data_sieving)
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    finding->evidence =
        is_fragmented || is_data_sieving
            ? text_intern_format("%s, each rank on its own; beneath them, %s requests moved %s.",
                                 rule_describe_calls(seed, finding->calls.load),
                                 format_count(kernel_calls.load.call_count).text,
                                 format_bytes(kernel_calls.load.bytes).text)
            : text_intern_format("%s, from %.0f ranks whose pieces interleave, each rank on its own.",
                                 rule_describe_calls(seed, finding->calls.load), finding->calls.timeline_count);
    finding->fix =
        text_intern_format("Describe each rank's pieces in a file view, and move them with one MPI_File_%s_all%s.",
                           call_type_get_name(seed->call),
                           stream_is_nested(seed) ? " (in HDF5: H5Pset_dxpl_mpio with H5FD_MPIO_COLLECTIVE)" : "");
    return true;
}

[[nodiscard]] static bool design_collective_io(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern recorded = experiment->pattern;
    AUTO_SELECTION kernel_calls = selection_collect_all(experiment->transfers, stream_is_kernel_transfer_of);
    // If a file view split each call into many requests, replay the size of those requests.
    if (kernel_calls.load.call_count >= 8 * experiment->calls->load.call_count)
        recorded = pattern_resize_requests(recorded, llround(io_load_get_mean_size(&kernel_calls.load)));
    recorded.order = PATTERN_STRIDED;
    if (recorded.api != API_MPIIO)
        return experiment_set_variants(experiment, recorded, experiment_make_sequential_pattern(recorded),
                                       "the large requests of a collective call, without its exchange of data");
    struct replay_pattern fixed = recorded;
    fixed.block = recorded.size;
    fixed.collective = true;
    fixed.hints = nullptr;
    experiment->code_snippet = text_intern_format("MPI_File_%s_all(file, data, count, type, &status);",
                                                  call_type_get_name(experiment->transfers->call));
    return experiment_set_variants(experiment, recorded, pattern_resize_requests(fixed, COLLECTIVE_REQUEST_SIZE),
                                   "a file view, and collective calls");
}

// A rank that enters a collective call early waits for the others, so only the fastest rank's time is I/O cost.
static double get_fastest_rank_seconds(const struct access_analysis *analysis, const struct stream_selection *calls)
{
    AUTO_FREE struct io_load *rank_loads = selection_sum_by_rank(analysis, calls);
    double min_seconds = calls->slowest.load.seconds;
    for (int rank = 0; rank < analysis->profile->rank_count; rank++)
        min_seconds = rank_loads[rank].call_count > 0 ? fmin(min_seconds, rank_loads[rank].seconds) : min_seconds;
    return min_seconds;
}

static bool check_collective_overhead(const struct call_stream *seed, struct finding *finding)
{
    if (seed->layer != LAYER_MPIIO || !(seed->flags & CALL_COLLECTIVE) || !stream_transfers_data(seed) ||
        !seed->group->shared || seed->group->access_class == ACCESS_CLASS_PARTIAL)
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    AUTO_SELECTION kernel_calls = selection_collect_all(seed, stream_is_kernel_transfer_of);
    double total_seconds = get_fastest_rank_seconds(seed->analysis, &finding->calls),
           transfer_seconds = kernel_calls.slowest.load.seconds;
    bool has_small_requests = seed->size_class <= SIZE_CLASS_SMALL && seed->load.call_count >= MIN_REQUEST_COUNT;
    bool is_exchange_unneeded = seed->size_class == SIZE_CLASS_LARGE && seed->group->view_count == 0 &&
                                kernel_calls.slowest.load.bytes >= 1.5 * finding->calls.slowest.load.bytes;
    // If a hint forces collective buffering, the aggregator's time on other ranks' data counts as overhead.
    const char *hints = seed->file_scope.file->hints ?: "";
    if (is_exchange_unneeded &&
        strstr(hints, seed->call == CALL_READ ? "romio_cb_read=enable" : "romio_cb_write=enable"))
        transfer_seconds *= finding->calls.slowest.load.bytes / kernel_calls.slowest.load.bytes;
    bool has_high_overhead = total_seconds - transfer_seconds >= total_seconds / (is_exchange_unneeded ? 5 : 2) &&
                             (is_exchange_unneeded || rule_has_multiple_hosts(seed->analysis->profile));
    if (kernel_calls.stream_count == 0 || !(has_small_requests || has_high_overhead))
        return false;
    finding->seconds = has_small_requests ? total_seconds : total_seconds - transfer_seconds;
    finding->evidence = text_intern_format("%s; %.0f%% of that went on exchanging data and waiting for other ranks.",
                                           rule_describe_calls(seed, finding->calls.load),
                                           100 * fmax(0, 1 - transfer_seconds / total_seconds));
    finding->fix =
        !is_exchange_unneeded
            ? "Make fewer, larger collective calls that leave no gaps, and raise the hints cb_nodes and cb_buffer_size."
            : text_intern_format("Each rank's part is already one long piece: call MPI_File_%s_at, or set the hint "
                                 "romio_cb_%s=disable.",
                                 call_type_get_name(seed->call), call_type_get_name(seed->call));
    return true;
}

[[nodiscard]] static bool design_independent_io(struct whatif_experiment *experiment, struct error *err)
{
    struct replay_pattern fixed = experiment->pattern;
    if (!fixed.collective)
        return raise_usage_error(err, "collective calls need multiple ranks; run 'mpirun -n %d iohop whatif ...'",
                                 experiment->finding->analysis->profile->rank_count);
    if (experiment->transfers->size_class < SIZE_CLASS_LARGE)
        return experiment_set_variants(experiment, experiment->pattern,
                                       pattern_resize_requests(fixed, COLLECTIVE_REQUEST_SIZE),
                                       "collective calls of 4 MiB");
    fixed.collective = false;
    experiment->code_snippet = text_intern_format("MPI_Info_set(info, \"romio_cb_%s\", \"disable\");",
                                                  call_type_get_name(experiment->transfers->call));
    return experiment_set_variants(experiment, experiment->pattern, fixed, "independent calls");
}

const struct finding_rule shared_file_contention_rule = {"shared-file-contention", check_shared_file_contention,
                                                         design_file_per_process};
const struct finding_rule independent_mpiio_rule = {"independent-mpiio", check_independent_mpiio, design_collective_io};
const struct finding_rule collective_overhead_rule = {"collective-overhead", check_collective_overhead,
                                                      design_independent_io};
