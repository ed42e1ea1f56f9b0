// Exports the profile's timeline as HEATMAP records and its trace as DXT records.
#include "profile/darshan/exporter.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/darshan/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

// As in Darshan, the bin width starts at 0.1 s and doubles until the run fits.
constexpr int MAX_HEATMAP_BINS = 200;
constexpr int MIN_BIN_NS = 100000000;

// Segments processed between two releases of the spool's pages, which bound the resident memory.
constexpr int MAX_RESIDENT_SEGMENTS = 1 << 19;

// Distributes `activity->bytes` over the overlapping bins. Cumulative rounding preserves the total.
static void distribute_bytes_over_bins(const struct profile_activity *activity, int64_t *bins, int64_t bin_count,
                                       int64_t bin_ns)
{
    int64_t duration_ns = activity->end_ns - activity->start_ns, assigned_bytes = 0;
    int64_t last = CLAMP((activity->end_ns - 1) / bin_ns, 0, bin_count - 1);
    for (int64_t bin = CLAMP(activity->start_ns / bin_ns, 0, last); bin <= last; bin++) {
        int64_t cumulative_bytes =
            bin == last
                ? activity->bytes
                : (int64_t)((__int128)activity->bytes * ((bin + 1) * bin_ns - activity->start_ns) / duration_ns);
        bins[bin] = counter_add_values(bins[bin], cumulative_bytes - assigned_bytes);
        assigned_bytes = cumulative_bytes;
    }
}

struct heatmap_activity {
    int64_t heatmap_index; // unique per rank and heat map layer
    const struct profile_activity *activity;
};

static int compare_heatmap_indexes(const void *left, const void *right)
{
    const struct heatmap_activity *a = left, *b = right;
    return COMPARE(a->heatmap_index, b->heatmap_index);
}

void darshan_export_heatmaps(struct darshan_exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    int64_t bin_ns = MIN_BIN_NS;
    while (profile->run_ns / bin_ns >= MAX_HEATMAP_BINS)
        bin_ns *= 2;
    int64_t bin_count = MAX(howmany(profile->run_ns, bin_ns), 1);

    AUTO_FREE struct heatmap_activity *sorted = xcalloc(profile->timeline_count, sizeof *sorted);
    size_t count = 0;
    for (size_t i = 0; i < profile->timeline_count; i++) {
        const struct profile_activity *activity = &profile->timeline[i];
        for (int name_index = 0; darshan_heatmap_names[name_index].name; name_index++)
            if (darshan_heatmap_names[name_index].layer == activity->layer && activity->call <= CALL_WRITE &&
                activity->bytes > 0)
                sorted[count++] = (struct heatmap_activity){
                    (int64_t)profile->processes[activity->process].rank * LAYER_COUNT + name_index, activity};
    }
    SORT_ARRAY(sorted, count, compare_heatmap_indexes);
    for (size_t next = 0; next < count;) {
        int64_t heatmap_index = sorted[next].heatmap_index, bytes[DIRECTION_COUNT][MAX_HEATMAP_BINS] = {};
        for (; next < count && sorted[next].heatmap_index == heatmap_index; next++)
            distribute_bytes_over_bins(sorted[next].activity, bytes[sorted[next].activity->call], bin_count, bin_ns);
        struct darshan_heatmap heatmap = {
            {darshan_heatmap_names[heatmap_index % LAYER_COUNT].id, heatmap_index / LAYER_COUNT},
            (double)bin_ns / NS_PER_S,
            bin_count};
        darshan_write_module_data(exporter, DARSHAN_HEATMAP, &heatmap, sizeof heatmap);
        darshan_write_module_data(exporter, DARSHAN_HEATMAP, bytes[DIRECTION_WRITE], bin_count * sizeof **bytes);
        darshan_write_module_data(exporter, DARSHAN_HEATMAP, bytes[DIRECTION_READ], bin_count * sizeof **bytes);
    }
}

// DXT groups segments by rank and file, writes before reads. A first pass over the trace counts them, and a second
// stores each at its final index in a memory-mapped temporary file.
struct dxt_stream {
    UT_hash_handle hh;
    struct dxt_stream_key {
        uint32_t module, rank, file;
    } key;
    const char *host;
    size_t first_index[DIRECTION_COUNT], count[DIRECTION_COUNT], stored[DIRECTION_COUNT];
};

struct dxt_spool {
    const struct profile *profile;
    struct dxt_stream *streams, *latest;
    struct darshan_segment *segments; // null during the first pass
    size_t segment_count, resident_count;
};

static void release_spool_pages(struct dxt_spool *spool, size_t accessed_count)
{
    spool->resident_count += accessed_count;
    if (spool->resident_count >= MAX_RESIDENT_SEGMENTS) {
        madvise(spool->segments, spool->segment_count * sizeof *spool->segments, MADV_DONTNEED);
        spool->resident_count = 0;
    }
}

// Returns null for an operation that DXT cannot represent.
static struct dxt_stream *find_or_add_stream(struct dxt_spool *spool, const struct profile_operation *operation)
{
    if (operation->call > CALL_WRITE || operation->flags & CALL_FAILED || operation->file == NO_INDEX ||
        (operation->layer != LAYER_POSIX && operation->layer != LAYER_MPIIO))
        return nullptr;
    const struct profile_process *process = &spool->profile->processes[operation->process];
    struct dxt_stream_key key = {operation->layer == LAYER_POSIX ? DARSHAN_DXT_POSIX : DARSHAN_DXT_MPIIO, process->rank,
                                 operation->file};
    if (!spool->latest || memcmp(&spool->latest->key, &key, sizeof key) != 0)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `key` has no padding
        spool->latest = HASH_FIND_OR_ADD(spool->streams, key, .host = process->host ?: "unknown");
    return spool->latest;
}

static void count_operations(const struct profile_operation *operations, size_t count, void *context)
{
    for (size_t i = 0; i < count; i++) {
        struct dxt_stream *stream = find_or_add_stream(context, &operations[i]);
        if (stream)
            stream->count[operations[i].call]++;
    }
}

// A trace that is still being recorded may have grown since it was counted.
static void store_operations(const struct profile_operation *operations, size_t count, void *context)
{
    struct dxt_spool *spool = context;
    release_spool_pages(spool, count);
    for (const struct profile_operation *operation = operations; count--; operation++) {
        struct dxt_stream *stream = find_or_add_stream(spool, operation);
        int call = operation->call;
        if (stream && stream->stored[call] < stream->count[call])
            spool->segments[stream->first_index[call] + stream->stored[call]++] = (struct darshan_segment){
                operation->offset, operation->size, (double)operation->start_ns / NS_PER_S,
                (double)operation->end_ns / NS_PER_S, (uint64_t)operation->process << 32 | operation->thread};
    }
}

static int compare_streams(const struct dxt_stream *a, const struct dxt_stream *b)
{
    return COMPARE(a->key.module, b->key.module) ?: COMPARE(a->key.rank, b->key.rank);
}

static int compare_segments(const void *left, const void *right)
{
    const struct darshan_segment *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

// Each thread's segments are already chronological, so sorting is often unnecessary.
static void sort_segments_by_start(struct dxt_spool *spool, struct darshan_segment *segments, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        release_spool_pages(spool, 1);
        if (segments[i].start < segments[i - 1].start) {
            SORT_ARRAY(segments, count, compare_segments);
            return;
        }
    }
}

static void write_dxt_record(struct darshan_exporter *exporter, struct dxt_spool *spool,
                             const struct dxt_stream *stream)
{
    struct darshan_trace trace = {
        {darshan_compute_record_id(spool->profile->files[stream->key.file].path, nullptr), stream->key.rank},
        .write_count = stream->stored[DIRECTION_WRITE],
        .read_count = stream->stored[DIRECTION_READ],
    };
    snprintf(trace.host, sizeof trace.host, "%s", stream->host);
    darshan_write_module_data(exporter, stream->key.module, &trace, sizeof trace);
    for (int direction = DIRECTION_WRITE; direction >= DIRECTION_READ; direction--) {
        struct darshan_segment *segments = spool->segments + stream->first_index[direction];
        size_t count = stream->stored[direction];
        sort_segments_by_start(spool, segments, count);
        for (size_t first = 0; first < count; first += MAX_RESIDENT_SEGMENTS) {
            size_t chunk_count = MIN(count - first, MAX_RESIDENT_SEGMENTS);
            darshan_write_module_data(exporter, stream->key.module, segments + first, chunk_count * sizeof *segments);
            release_spool_pages(spool, chunk_count);
        }
    }
}

// The file is preallocated, since a store to a page that cannot be allocated would raise SIGBUS.
[[nodiscard]] static bool map_spool_file(struct dxt_spool *spool, struct error *err)
{
    size_t size = spool->segment_count * sizeof *spool->segments;
    FILE *file = tmpfile();
    void *memory = file && !(errno = posix_fallocate(fileno(file), 0, size))
                       ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0)
                       : MAP_FAILED;
    bool mapped = memory != MAP_FAILED || raise_error(err, "cannot sort the trace in " P_tmpdir ": %m");
    if (file)
        fclose(file);
    spool->segments = memory;
    return mapped;
}

[[nodiscard]] static bool export_streams(struct darshan_exporter *exporter, struct dxt_spool *spool, struct error *err)
{
    for (struct dxt_stream *stream = spool->streams; stream; stream = stream->hh.next)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            stream->first_index[direction] = spool->segment_count;
            spool->segment_count += stream->count[direction];
        }
    if (!map_spool_file(spool, err))
        return false;
    bool stored = profile_visit_trace(spool->profile, store_operations, spool, err);
    HASH_SORT(spool->streams, compare_streams);
    for (const struct dxt_stream *stream = spool->streams; stored && stream; stream = stream->hh.next)
        write_dxt_record(exporter, spool, stream);
    munmap(spool->segments, spool->segment_count * sizeof *spool->segments);
    return stored;
}

bool darshan_export_traces(struct darshan_exporter *exporter, struct error *err)
{
    struct dxt_spool spool = {exporter->profile};
    bool written = profile_visit_trace(spool.profile, count_operations, &spool, err) &&
                   (!spool.streams || export_streams(exporter, &spool, err));
    HASH_FREE_ALL(spool.streams);
    return written;
}
