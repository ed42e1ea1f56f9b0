// The rule for chunks or row groups so small that their fixed cost exceeds that of their data.
#include "advice/findings/array_advice.h"
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

constexpr double MIN_CHUNK_COUNT = 200;
constexpr double MIN_GROWTH = 8; // of a chunk, by the fix
constexpr double MIN_OVERHEAD_FRACTION = 0.5;
constexpr double MIN_OVERHEAD_SECONDS = 0.05;

// A chunk costs HDF5 microseconds, and Zarr a file and a Python task. A row group's size is the stored one.
static const struct {
    double max_small_bytes, advised_bytes;
    double bytes_per_s; // that the library copies or encodes with large chunks, apart from compression
} formats[ARRAY_FORMAT_COUNT] = {
    [ARRAY_HDF5] = {8 * KIB, MIB, 1e9},
    [ARRAY_ZARR] = {128 * KIB, 4 * MIB, 5e8},
    [ARRAY_PARQUET] = {64 * KIB, 64 * MIB, 1e8},
};

// Larger chunks would only add amplification to selections that use a part of each.
static bool has_small_chunks(const struct array_usage *usage)
{
    const struct array_layout *layout = &usage->array.layout;
    double chunk_bytes = array_get_chunk_bytes(layout);
    return *layout->chunk_shape && chunk_bytes <= formats[layout->format].max_small_bytes &&
           (layout->format != ARRAY_HDF5 || (usage->chunk_count >= MIN_GROWTH * usage->call_count &&
                                             usage->requested_bytes >= usage->chunk_count * chunk_bytes / 2));
}

// Compression and system calls have a cost per chunk too, so their measured time is limited by slow rates.
static double estimate_data_seconds(const struct finding *finding, const struct array_usage *usage)
{
    static const double compression_rates[DIRECTION_COUNT] = {1e8, 2e7};
    constexpr double STORAGE_BYTES_PER_S = 2e8;
    const struct sample_selection *samples = &finding->samples;
    const struct array_layout *layout = &usage->array.layout;
    double rank_count = fmax(1, fmin(finding->analysis->profile->rank_count, finding->calls.timeline_count));
    double bytes = usage->chunk_count * array_get_chunk_bytes(layout) / rank_count, compression_seconds = 0;
    for (enum code_library library = LIBRARY_ZLIB; library <= LIBRARY_COMPRESSION; library++)
        compression_seconds += samples->library_seconds[library];
    if (!samples->count && *layout->filters)
        compression_seconds = finding->seconds;
    return bytes / formats[layout->format].bytes_per_s +
           fmin(compression_seconds, bytes / compression_rates[usage->array.direction]) +
           fmin(samples->activity_seconds[TIME_IO], usage->stored_bytes / rank_count / STORAGE_BYTES_PER_S);
}

static const char *describe_chunks(const struct finding *finding, const struct array_usage *usage, enum array_api api)
{
    const struct array_layout *layout = &usage->array.layout;
    return text_intern_format(
        "%s %s of %s%s (%s) were %s %s in %s: %s each.", format_count(usage->chunk_count).text,
        api == API_PARQUET ? "row groups" : "chunks", array_format_shape(layout->chunk_shape, layout->rank, api),
        api == API_PARQUET ? " rows" : "", format_bytes(array_get_chunk_bytes(layout)).text,
        usage->array.direction == DIRECTION_READ ? "read from" : "written to",
        array_describe_usage(finding->analysis->profile, usage), format_seconds(finding->seconds).text,
        format_seconds(finding->seconds / usage->chunk_count).text);
}

static bool fill_small_chunks_finding(const struct array_usage *usage, enum array_api api, struct finding *finding)
{
    constexpr int64_t MAX_GROUP_ROWS = 1 << 20; // pyarrow's default
    const struct array_layout *layout = &usage->array.layout;
    struct array_layout fixed = *layout;
    array_grow_chunks(&fixed,
                      api == API_PARQUET      ? &(int64_t){MIN(*layout->shape, MAX_GROUP_ROWS)}
                      : usage->call_count > 0 ? usage->array.counters.selection_shape
                                              : layout->shape,
                      formats[layout->format].advised_bytes);
    double growth = array_get_chunk_bytes(&fixed) / array_get_chunk_bytes(layout), work_seconds = finding->seconds;
    double overhead_seconds = work_seconds - estimate_data_seconds(finding, usage);
    if (usage->chunk_count < MIN_CHUNK_COUNT || growth < MIN_GROWTH ||
        overhead_seconds < fmax(MIN_OVERHEAD_FRACTION * work_seconds, MIN_OVERHEAD_SECONDS))
        return false;
    const char *shape = array_format_shape(fixed.chunk_shape, fixed.rank, api);
    finding->evidence = describe_chunks(finding, usage, api);
    finding->seconds = overhead_seconds * (1 - 1 / growth);
    finding->fix_facts = (struct fix_facts){
        text_intern_format(api == API_PARQUET ? "row groups of %s rows" : "chunks of %s", shape), overhead_seconds,
        usage->stored_bytes, .recorded_count = usage->chunk_count, .fixed_count = usage->chunk_count / growth};
    finding->fix = text_intern_format(
        "%s with %s of %s: %s.%s", usage->array.direction == DIRECTION_READ ? "Rewrite it" : "Write it",
        api == API_PARQUET ? "row groups" : "chunks", format_bytes(array_get_chunk_bytes(&fixed)).text,
        array_format_chunk_setting(&fixed, api),
        api == API_PARQUET ? " Each call of a ParquetWriter starts a row group, so pass it that many rows at once."
        : api == API_ZARR  ? " Read and write whole chunks in each call."
                           : "");
    return true;
}

static bool check_small_chunks(const struct call_stream *, struct finding *finding)
{
    return array_rule_check_usages(&(struct array_rule){has_small_chunks, fill_small_chunks_finding}, finding);
}

const struct finding_rule small_chunks_rule = {"small-chunks", check_small_chunks, design_larger_chunks,
                                               .replays_without_transfers = true, .untraced = true};
