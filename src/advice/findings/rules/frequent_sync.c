// The rule for small writes that are each made durable.
#include "advice/findings/rules.h"
#include "advice/findings/rules/idioms.h"
#include "advice/findings/rules/sqlite.h"

constexpr int MIN_SYNC_COUNT = 32;
constexpr int MIN_BYTES_PER_SYNC = 256 * KIB;

// A database syncs its journal and its directory from the same call site as its main file.
static bool is_small_synced_write(const struct call_stream *stream, const struct call_stream *seed)
{
    const struct file_group *group = stream->group, *seed_group = seed->group;
    bool related = group->access_class == ACCESS_CLASS_SYNCED &&
                   group->dominant_call_site == seed_group->dominant_call_site && group->mount == seed_group->mount;
    return (group == seed_group || related) && stream_is_nested(stream) == stream_is_nested(seed) &&
           stream->call != CALL_READ && io_load_get_mean_size(&stream->load) < MIN_BYTES_PER_SYNC;
}

static bool check_write_through(const struct call_stream *seed, struct finding *finding)
{
    if (seed->call != CALL_WRITE || seed->load.call_count < MIN_SYNC_COUNT ||
        io_load_get_mean_size(&seed->load) >= MIN_BYTES_PER_SYNC)
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    finding->evidence = text_intern_format("%s, since the file is open with O_SYNC or O_DSYNC.",
                                           rule_describe_calls(seed, finding->calls.load));
    finding->fix = text_intern_format("Write 1 MiB or more at a time, or drop the flag and call %s where the data must "
                                      "be durable.",
                                      idiom_get_terms(finding)->sync_call);
    return true;
}

static bool check_frequent_sync(const struct call_stream *seed, struct finding *finding)
{
    const struct file_group *group = seed->group;
    if (group->access_class != ACCESS_CLASS_SYNCED)
        return group->write_through && check_write_through(seed, finding);
    rule_attribute_time(finding, is_small_synced_write);
    struct io_load syncs = selection_sum_load(&finding->calls, CALL_SYNC),
                   writes = selection_sum_load(&finding->calls, CALL_WRITE);
    bool syncs_large_writes =
        writes.call_count < syncs.call_count / 4 &&
        file_group_get_counter(group, COUNTER_BYTES_WRITTEN) >= syncs.call_count * MIN_BYTES_PER_SYNC;
    if (syncs.call_count < MIN_SYNC_COUNT || writes.bytes >= syncs.call_count * MIN_BYTES_PER_SYNC ||
        syncs_large_writes)
        return false;
    finding->dominant_stream = selection_find_dominant_stream(&finding->calls, CALL_SYNC);
    finding->evidence =
        text_intern_format("%s syncs, one for every %s written, took %s each with their writes.",
                           format_count(syncs.call_count).text, format_bytes(writes.bytes / syncs.call_count).text,
                           format_seconds(finding->calls.load.seconds / syncs.call_count).text);
    finding->fix = text_intern_format("Call %s once for a batch of records, or at the end; in a database, put "
                                      "many rows in one transaction.",
                                      idiom_get_terms(finding)->sync_call);
    sqlite_adapt_finding(finding);
    return true;
}

static double sum_file_extents(const struct stream_selection *calls)
{
    double bytes = 0;
    for (const struct file_group *group = calls->streams[0]->analysis->groups.table; group; group = group->hh.next)
        bytes += selection_has_file_group(calls, group) ? group->extent : 0;
    return bytes;
}

// The page cache coalesces the writes between two syncs, so they are replayed as one request.
[[nodiscard]] static bool design_single_sync(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern recorded = experiment->pattern, fixed = recorded;
    if (recorded.sync == SYNC_EACH)
        return experiment_set_variants(experiment, recorded, experiment_make_sequential_pattern(recorded),
                                       "synchronous writes of 1 MiB");
    double sync_count = selection_sum_load(experiment->calls, CALL_SYNC).call_count / recorded.worker_count;
    double writes_per_sync = recorded.request_count / sync_count;
    // One extra final sync must not misalign every request.
    if (fabs(writes_per_sync - round(writes_per_sync)) < 0.05 * writes_per_sync)
        writes_per_sync = round(writes_per_sync);
    recorded = pattern_resize_requests(recorded, llround(writes_per_sync * (double)recorded.size));
    recorded.request_count = sync_count;
    recorded.sync = SYNC_EACH;
    // One transaction writes each page once.
    if (sqlite_has_made_calls(experiment->finding))
        fixed.request_count = fmin(fixed.request_count, ceil(sum_file_extents(experiment->calls) / (double)fixed.size));
    return experiment_set_variants(experiment, recorded, fixed, "one sync, at the end");
}

const struct finding_rule frequent_sync_rule = {"frequent-sync", check_frequent_sync, design_single_sync};
