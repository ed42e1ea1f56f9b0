#include "advice/whatif/experiment.h"

#include <fcntl.h>
#include <math.h>

constexpr int MAX_REQUEST_SIZE = 64 * MIB;

void variant_add_pattern(struct experiment_variant *variant, struct replay_pattern pattern)
{
    if (pattern.request_count > 0)
        variant->patterns[variant->pattern_count++] = pattern;
}

void variant_add_cache_split(struct experiment_variant *variant, struct replay_pattern pattern, double cache_miss_bytes)
{
    if (pattern.op != OP_READ || pattern.cache == CACHE_DIRECT) {
        variant_add_pattern(variant, pattern);
        return;
    }
    bool page_granular = pattern.meta_op || pattern.order != PATTERN_SEQ;
    double bytes_per_request = (double)(page_granular ? roundup(MAX(pattern.size, 1), PAGE_BYTES) : pattern.size);
    double miss_ratio = cache_miss_bytes / bytes_per_request / pattern.worker_count / pattern.request_count;
    miss_ratio = miss_ratio > 0.95 ? 1 : miss_ratio < 0.02 ? 0 : miss_ratio;
    struct replay_pattern hits = pattern;
    hits.cache = CACHE_WARM;
    hits.request_count *= 1 - miss_ratio;
    pattern.request_count *= miss_ratio;
    variant_add_pattern(variant, pattern);
    variant_add_pattern(variant, hits);
}

bool experiment_set_variants(struct whatif_experiment *experiment, struct replay_pattern recorded,
                             struct replay_pattern fixed, const char *change)
{
    variant_add_cache_split(&experiment->recorded, recorded, experiment->cache_miss_bytes);
    variant_add_cache_split(&experiment->fixed, fixed, experiment->cache_miss_bytes);
    experiment->change = change;
    return true;
}

bool experiment_set_model(struct whatif_experiment *experiment, experiment_model *model, const char *default_change)
{
    const struct finding *finding = experiment->finding;
    experiment->recorded_seconds = fmax(finding->seconds, finding->fix_facts.work_seconds);
    experiment->change = finding->fix_facts.change ?: default_change;
    experiment->model = model;
    return true;
}

struct replay_pattern experiment_make_sequential_pattern(struct replay_pattern pattern)
{
    pattern.order = PATTERN_SEQ;
    pattern.gap = pattern.block = 0;
    pattern.collective = false;
    return pattern_resize_requests(pattern, MAX(pattern.size, COALESCED_REQUEST_SIZE));
}

struct replay_pattern experiment_make_metadata_pattern(const struct whatif_experiment *experiment, const char *op,
                                                       double count)
{
    double worker_count = fmax(1, experiment->calls->timeline_count);
    return (struct replay_pattern){op,
                                   .worker_count = worker_count,
                                   .request_count = count / worker_count,
                                   .op = OP_READ,
                                   .api = API_POSIX,
                                   .order = PATTERN_SEQ,
                                   .layout = LAYOUT_SHARED,
                                   .cache = CACHE_WARM,
                                   .sync = SYNC_NONE};
}

struct replay_pattern experiment_make_file_pattern(const struct whatif_experiment *experiment)
{
    const struct file_group *group = experiment->transfers->group;
    double size = fmax(1, group->extent / group->file_count);
    double access_count = selection_sum_load(experiment->calls, experiment->transfers->call).bytes / size;
    bool is_read = experiment->pattern.op == OP_READ;
    struct replay_pattern pattern =
        experiment_make_metadata_pattern(experiment, is_read ? "read" : "create", access_count);
    pattern.op = experiment->pattern.op;
    pattern.size = llround(fmin(size, COALESCED_REQUEST_SIZE));
    pattern.cache = is_read ? CACHE_COLD : CACHE_WARM;
    return pattern;
}

void experiment_add_packed_files(struct whatif_experiment *experiment, double worker_count)
{
    struct replay_pattern pattern = experiment->pattern;
    pattern.request_count *= pattern.worker_count / worker_count;
    pattern.worker_count = worker_count;
    pattern.api = API_POSIX;
    pattern.layout = LAYOUT_PRIVATE;
    pattern.sync = pattern.sync == SYNC_NONE ? SYNC_NONE : SYNC_END;
    pattern.overwrites = false;
    variant_add_cache_split(&experiment->fixed, experiment_make_sequential_pattern(pattern),
                            experiment->cache_miss_bytes);
}

static const struct call_stream *find_dominant_transfer_stream(const struct stream_selection *calls)
{
    for (size_t i = 0; i < calls->stream_count; i++)
        if (stream_transfers_data(calls->streams[i]))
            return calls->streams[i];
    return nullptr;
}

// Returns the sync time of the files that `calls` wrote, in proportion to their bytes; 0 if `calls` has the syncs.
static double estimate_sync_seconds(const struct stream_selection *calls, const struct call_stream *dominant)
{
    if (dominant->call != CALL_WRITE || selection_find_dominant_stream(calls, CALL_SYNC))
        return 0;
    AUTO_SELECTION syncs = selection_collect_all(dominant, stream_is_sync_on_same_files);
    double written = fmax(calls->load.bytes, file_group_get_counter(dominant->group, COUNTER_BYTES_WRITTEN));
    return syncs.slowest.load.seconds * calls->load.bytes / written;
}

// Random writes rarely extend a file, so a file is assumed to have existed only if it had no appends and was not
// preallocated.
static bool is_overwrite(const struct call_stream *dominant, double bytes)
{
    const struct file_group *group = dominant->group;
    if (file_group_get_counter(group, COUNTER_BYTES_WRITTEN) - group->extent >= 0.9 * bytes)
        return !(counter_clamp_to_zero(group->kernel_counters.values[COUNTER_OPEN_FLAGS]) & O_TRUNC &&
                 file_group_get_counter(group, COUNTER_APPENDS) >= dominant->load.call_count / 2);
    bool preallocated = false;
    for_each_stream(dominant->analysis, stream)
        preallocated |= stream->group == group && (stream->call == CALL_TRUNCATE || stream->call == CALL_ALLOCATE);
    return group->kernel_counters.values[COUNTER_APPENDS] == 0 && (!preallocated || group->direct);
}

static void set_write_semantics(const struct call_stream *dominant, double bytes, struct replay_pattern *pattern)
{
    const struct file_group *group = dominant->group;
    double sync_count = file_group_get_counter(group, COUNTER_SYNCS);
    pattern->sync = group->write_through ? SYNC_EACH : sync_count > 0 ? SYNC_END : SYNC_NONE;
    pattern->full_syncs = group->write_through ? (group->kernel_counters.values[COUNTER_OPEN_FLAGS] & O_SYNC) == O_SYNC
                                               : file_group_get_counter(group, COUNTER_DATA_SYNCS) < sync_count / 2;
    pattern->overwrites = is_overwrite(dominant, bytes);
    // A partial overwrite of an uncached page requires a read-modify-write.
    if (pattern->cache != CACHE_DIRECT)
        pattern->cache =
            pattern->overwrites && dominant->analysis->cache_miss_bytes >= dominant->load.call_count * PAGE_BYTES / 4
                ? CACHE_COLD
                : CACHE_WARM;
}

static int64_t round_request_size(double mean, bool direct)
{
    double unit = !direct ? 1 : mean < PAGE_BYTES ? SECTOR_BYTES : PAGE_BYTES;
    return (int64_t)CLAMP(round(mean / unit) * unit, unit, MAX_REQUEST_SIZE);
}

static struct replay_pattern derive_replay_pattern(const struct stream_selection *calls,
                                                   const struct call_stream *dominant, bool multiple_ranks)
{
    const struct file_group *group = dominant->group;
    static const enum io_pattern orders[] = {PATTERN_SEQ, PATTERN_STRIDED, PATTERN_RANDOM};
    struct io_load load = selection_sum_load(calls, dominant->call);
    bool uses_mpiio =
        multiple_ranks && dominant->layer > LAYER_STDIO && dominant->layer != LAYER_CUFILE && calls->timeline_count > 1;
    struct replay_pattern pattern = {
        .worker_count =
            fmax(1, round(fmin(calls->timeline_count, calls->load.bytes / fmax(1, calls->max_timeline_bytes) + 0.49))),
        .size = round_request_size(io_load_get_mean_size(&load), group->direct),
        .op = dominant->call == CALL_READ ? OP_READ : OP_WRITE,
        .api = uses_mpiio ? API_MPIIO : API_POSIX,
        .order = orders[dominant->order],
        .layout = group->shared || calls->file_count == 1 ? LAYOUT_SHARED : LAYOUT_PRIVATE,
        .cache = group->direct ? CACHE_DIRECT : CACHE_COLD,
        .sync = SYNC_NONE,
        .collective = uses_mpiio && dominant->flags & CALL_COLLECTIVE,
        .hints = dominant->file_scope.file->hints,
    };
    pattern.request_count = load.bytes / (double)pattern.size / pattern.worker_count;
    if (pattern.worker_count == 1)
        pattern.layout = LAYOUT_PRIVATE;
    if (pattern.op == OP_WRITE)
        set_write_semantics(dominant, load.bytes, &pattern);
    // Sparse requests must stay non-adjacent in the replay, or the kernel would merge them.
    if (pattern.order != PATTERN_SEQ && !group->direct && !uses_mpiio &&
        file_group_get_counter(group, COUNTER_BYTES_READ + dominant->call) < group->extent / 2)
        pattern.gap = roundup(pattern.size, PAGE_BYTES) - pattern.size + (pattern.op == OP_WRITE ? PAGE_BYTES : 0);
    return pattern;
}

// The kernel counts cache misses per process, not per file. They are attributed in proportion to read time, which is
// mostly device wait. Without that counter, all reads are assumed to miss.
static double estimate_cache_miss_bytes(const struct access_analysis *analysis, const struct stream_selection *calls)
{
    double miss_bytes = analysis->cache_miss_bytes, total_read_seconds = 0;
    for_each_stream(analysis, stream)
        if (stream->call == CALL_READ && !stream_is_nested(stream) && !stream->group->direct)
            total_read_seconds += stream->load.seconds;
    return isnan(miss_bytes)
               ? INFINITY
               : miss_bytes * fmin(1, selection_sum_load(calls, CALL_READ).seconds / fmax(total_read_seconds, 1e-9));
}

void experiment_init(struct whatif_experiment *experiment, const struct finding *finding, bool multiple_ranks)
{
    const struct stream_selection *calls = &finding->calls;
    const struct call_stream *transfers = find_dominant_transfer_stream(calls);
    *experiment = (struct whatif_experiment){finding, calls, transfers};
    experiment->cache_miss_bytes = estimate_cache_miss_bytes(finding->analysis, calls);
    experiment->recorded_seconds = finding->dominant_stream ? calls->slowest.load.seconds : finding->seconds;
    if (transfers) {
        experiment->pattern = derive_replay_pattern(calls, transfers, multiple_ranks);
        experiment->recorded_seconds += estimate_sync_seconds(calls, transfers);
    }
}
