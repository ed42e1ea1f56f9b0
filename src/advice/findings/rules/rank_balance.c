// Rules for the distribution of I/O across ranks.
#include "advice/findings/rules.h"

constexpr int MIN_PARALLEL_BYTES = 4 * MIB;

static bool has_same_direction(const struct call_stream *stream, const struct call_stream *seed)
{
    return !stream_is_nested(stream) &&
           (stream->call == seed->call || (seed->call == CALL_WRITE && stream->call == CALL_SYNC));
}

// The load of the slowest rank and of the other ranks, in one direction.
struct rank_distribution {
    int rank;                       // ABSENT if the source does not record it
    struct io_load slowest, others; // `others` has their mean bytes and seconds
};

// Ranks are compared on all their calls, since each may have its own files and call sites.
static struct rank_distribution compute_rank_distribution(const struct call_stream *seed,
                                                          const struct stream_selection *calls)
{
    AUTO_SELECTION all = selection_collect_all(seed, has_same_direction);
    struct io_load slowest = all.slowest.load;
    double other_rank_count = seed->analysis->profile->rank_count - 1;
    int rank = seed->analysis->timelines.ranks[all.slowest.timeline];
    if (rank != ABSENT && seed->aggregated_rank_count == 0) {
        AUTO_FREE struct io_load *rank_loads = selection_sum_by_rank(seed->analysis, &all);
        rank = MAX(seed->analysis->timelines.ranks[calls->slowest.timeline], 0);
        // On a shared device, the sync of a rank with little data may wait for another rank's data and finish last.
        for (int other = 0; other < seed->analysis->profile->rank_count; other++)
            if (rank_loads[other].bytes > 1.5 * rank_loads[rank].bytes &&
                rank_loads[other].seconds > rank_loads[rank].seconds / 2)
                rank = other;
        slowest = rank_loads[rank];
    }
    struct io_load others = {.bytes = fmax(0, all.load.bytes - slowest.bytes) / other_rank_count,
                             .seconds = fmax(0, all.load.seconds - slowest.seconds) / other_rank_count};
    return (struct rank_distribution){rank, slowest, others};
}

static const char *format_rank_name(int rank)
{
    return rank == ABSENT ? "One rank" : text_intern_format("Rank %d", rank);
}

static bool is_large_multirank_transfer(const struct call_stream *seed)
{
    const struct profile *profile = seed->analysis->profile;
    return profile->rank_count > 1 && !profile->part.omits_ranks && stream_transfers_data(seed) &&
           !stream_is_nested(seed) && seed->load.bytes >= MIN_PARALLEL_BYTES;
}

static bool check_single_writer(const struct call_stream *seed, struct finding *finding)
{
    int rank_count = seed->analysis->profile->rank_count;
    if (!is_large_multirank_transfer(seed) || seed->call != CALL_WRITE)
        return false;
    rule_attribute_time(finding, has_same_direction);
    struct rank_distribution distribution = compute_rank_distribution(seed, &finding->calls);
    if (distribution.others.bytes * (rank_count - 1) > distribution.slowest.bytes / 100)
        return false;
    finding->seconds *= 1 - 1.0 / rank_count;
    finding->evidence =
        text_intern_format("%s wrote %s in %s, and the other %d next to nothing.", format_rank_name(distribution.rank),
                           format_bytes(distribution.slowest.bytes).text,
                           format_seconds(distribution.slowest.seconds).text, rank_count - 1);
    finding->fix = finding->program.packages & PACKAGE_TORCH
                       ? "Let every rank write its own shard, with torch.distributed.checkpoint.save."
                   : finding->program.packages & PACKAGE_MPI
                       ? "Let every rank write its own part, to its own file or with MPI_File_write_at_all."
                       : "Let every rank write its own part, to its own file.";
    return true;
}

static bool is_kernel_transfer_on_same_files(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->group == seed->group && stream_is_nested(stream) && layer_is_kernel_level(stream->layer) &&
           stream->call <= CALL_WRITE;
}

static const char *describe_transfers(const struct stream_selection *calls)
{
    double read = selection_sum_load(calls, CALL_READ).bytes, written = selection_sum_load(calls, CALL_WRITE).bytes;
    if (fmin(read, written) < calls->load.bytes / 1000)
        return text_intern(format_bytes(calls->load.bytes).text);
    return text_intern_format("%s read and %s written", format_bytes(read).text, format_bytes(written).text);
}

// One aggregator per host is normal for collective I/O; one for several hosts is a bottleneck.
static bool check_single_aggregator(const struct call_stream *seed, struct finding *finding)
{
    AUTO_SELECTION kernel_calls = selection_collect_all(seed, stream_is_kernel_transfer_of);
    const struct io_load *busiest = &kernel_calls.slowest.load;
    if (!rule_has_multiple_hosts(seed->analysis->profile) ||
        busiest->bytes < fmax(0.9 * kernel_calls.load.bytes, seed->load.bytes / 2))
        return false;
    rule_attribute_time(finding, stream_is_transfer_on_same_files);
    AUTO_SELECTION both_directions = selection_collect_all(seed, is_kernel_transfer_on_same_files);
    const struct profile_striping *striping = seed->file_scope.file->striping;
    bool one_stripe = striping && striping->stripe_count == 1;
    finding->evidence = text_intern_format(
        "Beneath the collective calls one rank moved %.0f%% of %s, while the other %d waited%s.",
        100 * both_directions.slowest.load.bytes / both_directions.load.bytes, describe_transfers(&both_directions),
        seed->analysis->profile->rank_count - 1, one_stripe ? "; the file has one stripe, and so one aggregator" : "");
    finding->fix = one_stripe ? "Stripe the file wider before it is created (lfs setstripe -c 16 DIRECTORY), and set "
                                "the hint cb_nodes to match."
                              : "Set the hint cb_nodes to the number of nodes.";
    return true;
}

static bool check_rank_imbalance(const struct call_stream *seed, struct finding *finding)
{
    constexpr int MIN_STRAGGLER_RANK_COUNT = 16;
    int rank_count = seed->analysis->profile->rank_count;
    if (!is_large_multirank_transfer(seed))
        return false;
    if (seed->flags & CALL_COLLECTIVE)
        return check_single_aggregator(seed, finding);
    rule_attribute_time(finding, has_same_direction);
    struct rank_distribution distribution = compute_rank_distribution(seed, &finding->calls);
    struct io_load slowest = distribution.slowest, others = distribution.others;
    // With few ranks, equal loads take unequal times by chance. A single reader for all ranks is not reported.
    bool has_more_data = slowest.bytes >= 1.9 * others.bytes && others.bytes * (rank_count - 1) > slowest.bytes / 100;
    bool is_straggler = rank_count >= MIN_STRAGGLER_RANK_COUNT && slowest.seconds >= 3 * others.seconds &&
                        others.bytes > slowest.bytes / 2;
    if (!has_more_data && !is_straggler)
        return false;
    double balanced_fraction = has_more_data
                                   ? (slowest.bytes + others.bytes * (rank_count - 1)) / rank_count / slowest.bytes
                                   : others.seconds / slowest.seconds;
    finding->seconds *= 1 - balanced_fraction;
    finding->evidence = text_intern_format(
        "%s %s %s in %s; the others, %s in %s on average.", format_rank_name(distribution.rank),
        seed->call == CALL_READ ? "read" : "wrote", format_bytes(slowest.bytes).text,
        format_seconds(slowest.seconds).text, format_bytes(others.bytes).text, format_seconds(others.seconds).text);
    finding->fix = has_more_data ? "Divide the data evenly among the ranks before the I/O."
                                 : "Its share is no larger, so look at its node and its path to the storage: run "
                                   "'iohop check' on this job's nodes.";
    return true;
}

[[nodiscard]] static bool design_balanced_ranks(struct whatif_experiment *experiment, struct error *err)
{
    if (experiment->transfers->flags & CALL_COLLECTIVE)
        return raise_usage_error(
            err, "aggregator placement depends on the job's nodes and the file's stripes; "
                 "run 'iohop io --api mpiio --collective' on those nodes with several --stripe-count values");
    double rank_count = experiment->finding->analysis->profile->rank_count, size = (double)experiment->pattern.size;
    const struct stream_selection *calls = experiment->calls;
    double total_requests = calls->load.bytes / size, max_requests = calls->max_timeline_bytes / size;
    struct replay_pattern common = experiment->pattern;
    common.api = API_POSIX;
    common.layout = LAYOUT_PRIVATE;
    common.worker_count = rank_count;
    struct replay_pattern balanced = common, excess = common;
    common.request_count = (total_requests - max_requests) / (rank_count - 1);
    excess.worker_count = 1;
    excess.request_count = max_requests - common.request_count;
    balanced.request_count = total_requests / rank_count;
    if (balanced.op == OP_READ && balanced.cache != CACHE_DIRECT &&
        experiment->cache_miss_bytes < calls->load.bytes / 2)
        common.cache = excess.cache = balanced.cache = CACHE_WARM;
    variant_add_pattern(&experiment->recorded, common);
    variant_add_pattern(&experiment->recorded, excess);
    variant_add_pattern(&experiment->fixed, balanced);
    experiment->change = "equal data and one file per rank";
    return true;
}

const struct finding_rule single_writer_rule = {"single-writer", check_single_writer, design_balanced_ranks};
const struct finding_rule rank_imbalance_rule = {"rank-imbalance", check_rank_imbalance, design_balanced_ranks};
