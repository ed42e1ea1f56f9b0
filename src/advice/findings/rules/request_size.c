// Rules for small and for scattered reads and writes.
#include "advice/findings/removed_time.h"
#include "advice/findings/rules.h"
#include "advice/findings/rules/idioms.h"
#include "advice/findings/rules/sqlite.h"

// A cached page-sized request costs little more than its copy, so stdio's default buffer size is not reported.
static bool check_small_requests(const struct call_stream *seed, struct finding *finding)
{
    enum size_class max_size_class = rule_is_storage_bound(seed) ? SIZE_CLASS_SMALL : SIZE_CLASS_TINY;
    if (!rule_has_many_requests(seed) || seed->size_class > max_size_class || seed->flags & CALL_COLLECTIVE)
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    if (io_load_get_mean_size(&finding->calls.load) > 0.875 * PAGE_BYTES && max_size_class == SIZE_CLASS_TINY)
        return false;
    finding->seconds *= rule_estimate_unblocked_fraction(seed, finding->calls.load);
    finding->evidence = text_intern_format("%s%s.", rule_describe_calls(seed, finding->calls.load),
                                           seed->group->direct ? ", bypassing the cache" : "");
    finding->fix = idiom_get_request_advice(finding);
    sqlite_adapt_finding(finding);
    removed_time_add_to_cost(finding);
    return true;
}

static bool is_same_pattern_or_sync(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream_has_same_pattern(stream, seed) || stream_is_sync_on_same_files(stream, seed);
}

static bool check_random_access(const struct call_stream *seed, struct finding *finding)
{
    if (!rule_has_many_requests(seed) || seed->order == ORDER_CONSECUTIVE || seed->flags & CALL_COLLECTIVE)
        return false;
    // Sparse buffered writes are cheap until the sync, which must submit each one separately.
    const struct file_group *group = seed->group;
    bool storage_bound = rule_is_storage_bound(seed);
    bool is_sparse = seed->call == CALL_WRITE && !storage_bound && seed->load.bytes < group->extent / 2 &&
                     seed->load.bytes > file_group_get_counter(group, COUNTER_BYTES_WRITTEN) / 2;
    bool misses_cache = seed->call == CALL_READ && seed->analysis->cache_miss_bytes >= seed->load.bytes / 4 &&
                        rule_estimate_unblocked_fraction(seed, seed->load) < 0.5;
    double size = io_load_get_mean_size(&seed->load);
    if (size >= (storage_bound ? 256 * KIB : 64 * KIB) ||
        (size < PAGE_BYTES && !storage_bound && !misses_cache && !is_sparse))
        return false;
    rule_attribute_time(finding, is_sparse ? is_same_pattern_or_sync : stream_has_same_pattern);
    finding->evidence = text_intern_format("%s, scattered over %s.",
                                           rule_describe_calls(seed, selection_sum_load(&finding->calls, seed->call)),
                                           format_bytes(group->extent).text);
    finding->fix = idiom_get_request_advice(finding);
    sqlite_adapt_finding(finding);
    return true;
}

[[nodiscard]] static bool design_coalesced_requests(struct whatif_experiment *experiment, struct error *)
{
    return experiment_set_variants(experiment, experiment->pattern,
                                   experiment_make_sequential_pattern(experiment->pattern),
                                   "sequential requests of 1 MiB");
}

const struct finding_rule small_requests_rule = {"small-requests", check_small_requests, design_coalesced_requests};
const struct finding_rule random_access_rule = {"random-access", check_random_access, design_coalesced_requests};
