// The rule for files on a slow OST or a slow mount.
#include "advice/findings/rules.h"

#include <inttypes.h>

constexpr int MIN_SLOWDOWN = 3;
constexpr int MIN_COMPARED_BYTES = 4 * MIB;

static bool is_transfer_on_slow_ost(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->group->on_slow_ost && stream_is_nested(stream) == stream_is_nested(seed) &&
           stream->call <= CALL_SYNC;
}

static bool check_slow_ost(const struct call_stream *seed, struct finding *finding)
{
    const struct slow_ost *slow_ost = &seed->analysis->groups.slow_ost;
    rule_attribute_time(finding, is_transfer_on_slow_ost);
    finding->seconds *= 1 - slow_ost->bytes_per_s / slow_ost->median_bytes_per_s;
    finding->evidence = text_intern_format(
        "OST %" PRId64 " gave a process %s, where the median of %zu OSTs gave %s; %s files lie on it.", slow_ost->index,
        format_byte_rate(slow_ost->bytes_per_s).text, slow_ost->ost_count,
        format_byte_rate(slow_ost->median_bytes_per_s).text, format_count(finding->calls.file_count).text);
    finding->fix = text_intern_format(
        "Report OST %" PRId64 " to the administrators, and until it is mended name the others with lfs setstripe -o.",
        slow_ost->index);
    return true;
}

static bool has_same_workload(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->call == seed->call && stream->call_site == seed->call_site && stream->layer == seed->layer &&
           stream->flags == seed->flags && stream->size_class == seed->size_class && stream->order == seed->order;
}

static bool has_same_workload_and_mount(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->group->mount == seed->group->mount &&
           (has_same_workload(stream, seed) ||
            (seed->call == CALL_WRITE && stream_is_sync_on_same_files(stream, seed)));
}

static double compute_bandwidth(const struct stream_selection *calls)
{
    return calls->load.bytes / calls->load.seconds;
}

// Reads from the page cache say nothing about their mount. Readahead can make real reads look like them, so the bytes
// that devices delivered count as evidence too.
static bool is_comparable_stream(const struct call_stream *stream, const struct call_stream *seed)
{
    if (!has_same_workload(stream, seed) || stream->group->python_module)
        return false;
    return seed->call != CALL_READ || (rule_is_storage_bound(stream) && rule_is_storage_bound(seed)) ||
           seed->analysis->cache_miss_bytes >= seed->load.bytes + 0.9 * stream->load.bytes;
}

// Two mounts are compared only on the same workload from the same call site.
static bool check_slow_mount(const struct call_stream *seed, struct finding *finding)
{
    const struct profile *profile = seed->analysis->profile;
    uint32_t mount = seed->group->mount;
    for_each_stream(seed->analysis, stream)
        if (!finding->reference_stream && is_comparable_stream(stream, seed) &&
            stream->load.bytes >= fmax(MIN_COMPARED_BYTES, seed->load.bytes / 16) && stream->group->mount != mount &&
            stream->group->mount != NO_INDEX)
            finding->reference_stream = stream;
    if (!finding->reference_stream || mount == NO_INDEX)
        return false;
    rule_attribute_time(finding, has_same_workload_and_mount);
    AUTO_SELECTION reference_calls = selection_collect_all(finding->reference_stream, has_same_workload_and_mount);
    double slow_bandwidth = compute_bandwidth(&finding->calls), fast_bandwidth = compute_bandwidth(&reference_calls);
    const char *slow_mount = profile->mounts[mount].path,
               *fast_mount = profile->mounts[finding->reference_stream->group->mount].path;
    finding->seconds *= 1 - slow_bandwidth / fast_bandwidth;
    finding->evidence = text_intern_format("The same %ss ran at %s on %s, and at %s on %s.",
                                           call_type_get_name(seed->call), format_byte_rate(slow_bandwidth).text,
                                           slow_mount, format_byte_rate(fast_bandwidth).text, fast_mount);
    finding->fix = text_intern_format("Put these files on %s too, or find what ails %s with 'iohop check'.", fast_mount,
                                      slow_mount);
    return MIN_SLOWDOWN * slow_bandwidth <= fast_bandwidth;
}

static bool check_slow_target(const struct call_stream *seed, struct finding *finding)
{
    if (!stream_transfers_data(seed))
        return false;
    if (seed->group->on_slow_ost)
        return check_slow_ost(seed, finding);
    return seed->load.bytes >= MIN_COMPARED_BYTES && check_slow_mount(seed, finding);
}

[[nodiscard]] static bool design_faster_mount(struct whatif_experiment *experiment, struct error *err)
{
    const struct call_stream *reference = experiment->finding->reference_stream;
    if (!reference)
        return raise_usage_error(
            err, "a trial cannot select its OST; the bandwidth of the other OSTs in this run is the prediction");
    struct replay_pattern fixed = experiment->pattern;
    fixed.directory = file_get_parent_directory(reference->file_scope.file);
    return experiment_set_variants(experiment, experiment->pattern, fixed,
                                   text_intern_format("the files in %s", fixed.directory));
}

const struct finding_rule slow_target_rule = {"slow-target", check_slow_target, design_faster_mount};
