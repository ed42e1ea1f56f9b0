// The rule for requests that start inside a block.
#include "advice/findings/rules.h"

// Returns the fraction of the seed's time caused by partial blocks, and sets `*reason` to the mechanism.
static double estimate_misalignment_fraction(const struct call_stream *seed, const char **reason)
{
    const struct file_group *group = seed->group;
    double size = io_load_get_mean_size(&seed->load), block_size = file_group_get_counter(group, COUNTER_ALIGNMENT);
    double write_count = file_group_get_counter(group, COUNTER_WRITES);
    if (size < block_size * 3 / 4)
        return 0;
    *reason = "so each touches one block more than it fills";
    if (group->direct)
        return fmin(1, block_size / size);
    if (seed->call != CALL_WRITE)
        return 0;
    *reason = "so neighbouring ranks compete for the locks of a stripe";
    if (group->shared && group->sample_file->striping)
        return block_size / size / 2;

    double requested_bytes = 0;
    for (const struct file_group *other = seed->analysis->groups.table; other; other = other->hh.next)
        requested_bytes += other->direct ? 0 : file_group_get_counter(other, COUNTER_BYTES_READ);
    bool overwrites = group->kernel_counters.values[COUNTER_APPENDS] != ABSENT &&
                      file_group_get_counter(group, COUNTER_APPENDS) < write_count / 2;
    *reason = "so the kernel first reads the blocks that they fill in part";
    return overwrites && seed->analysis->cache_miss_bytes - requested_bytes >= seed->load.call_count * block_size / 4;
}

// Misalignment is counted per file, and includes requests smaller than a block, which are subtracted here.
static double count_large_misaligned_requests(const struct call_stream *seed)
{
    const struct file_group *group = seed->group;
    double count = file_group_get_counter(group, COUNTER_MISALIGNED),
           block_size = file_group_get_counter(group, COUNTER_ALIGNMENT);
    for_each_stream(seed->analysis, other)
        if (other->group == group && other->call <= CALL_WRITE && layer_is_kernel_level(other->layer) &&
            io_load_get_mean_size(&other->load) < block_size * 3 / 4)
            count -= other->load.call_count;
    return count;
}

static bool check_misalignment(const struct call_stream *seed, struct finding *finding)
{
    const struct file_group *group = seed->group;
    double block_size = file_group_get_counter(group, COUNTER_ALIGNMENT);
    if (!rule_has_many_requests(seed) || seed->flags & CALL_COLLECTIVE || block_size == 0)
        return false;
    double misaligned_count = count_large_misaligned_requests(seed);
    if (misaligned_count < seed->load.call_count / 2)
        return false;
    const char *reason = "";
    double cost_fraction = estimate_misalignment_fraction(seed, &reason);
    if (cost_fraction < 0.1 || (group->direct && io_load_get_mean_size(&seed->load) < 64 * KIB && cost_fraction < 1))
        return false;
    rule_attribute_time(finding, stream_has_same_pattern);
    finding->seconds *= cost_fraction;
    finding->evidence = text_intern_format(
        "%s; %.0f%% start inside a block of %s, %s.", rule_describe_calls(seed, finding->calls.load),
        100 * fmin(1, misaligned_count / finding->calls.load.call_count), format_bytes(block_size).text, reason);
    finding->fix = text_intern_format("Pad the header and the records, so that offsets and sizes are multiples of %s.",
                                      format_bytes(block_size).text);
    return true;
}

[[nodiscard]] static bool design_aligned_requests(struct whatif_experiment *experiment, struct error *)
{
    constexpr int UNALIGNED_OFFSET = 100;
    struct replay_pattern recorded = experiment->pattern;
    int64_t block_size =
        (int64_t)fmin(file_group_get_counter(experiment->transfers->group, COUNTER_ALIGNMENT), 64 * MIB);
    struct replay_pattern fixed =
        pattern_resize_requests(recorded, MAX((recorded.size + block_size / 2) / block_size, 1) * block_size);
    fixed.gap = roundup(fixed.gap, block_size);
    if ((recorded.size + recorded.gap) % block_size == 0)
        recorded.offset = recorded.cache == CACHE_DIRECT ? SECTOR_BYTES : UNALIGNED_OFFSET;
    return experiment_set_variants(experiment, recorded, fixed, "requests of whole, aligned blocks");
}

const struct finding_rule misaligned_rule = {"misaligned", check_misalignment, design_aligned_requests};
