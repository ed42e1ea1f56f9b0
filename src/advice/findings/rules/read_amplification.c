// The rule for an array library that reads and decompresses much more than the program asks for.
#include "advice/findings/array_advice.h"
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

#include <inttypes.h>

constexpr double MIN_AMPLIFICATION = 3;
constexpr double MIN_RELOAD_FACTOR = 2;
constexpr double MAX_CACHE_BYTES = 2 * GIB - MIB; // netCDF's Fortran interface takes a 32-bit size
constexpr double MIN_SAVED_SECONDS = 0.05;

// Rewriting a file is worth less than a change to its reader.
constexpr double MIN_RECHUNK_GAIN = 8;
constexpr double MIN_RECHUNK_RUN_FRACTION = 0.1;

static bool is_amplified(const struct array_usage *usage)
{
    double needed_bytes = usage->requested_bytes ?: usage->distinct_bytes;
    return (usage->array.direction == DIRECTION_READ || usage->call_count > 0) &&
           usage->processed_bytes >= MIN_AMPLIFICATION * needed_bytes;
}

static const char *describe_amplification(const struct finding *finding, const struct array_usage *usage,
                                          enum array_api api)
{
    const struct array_layout *layout = &usage->array.layout;
    const char *name = array_describe_usage(finding->analysis->profile, usage);
    AUTO_FREE char *text = nullptr;
    if (usage->requested_bytes > 0)
        text_append(
            &text, "", "To %s %s of %s, HDF5 read %s%s.", usage->array.direction == DIRECTION_READ ? "return" : "write",
            format_bytes(usage->requested_bytes).text, name, format_bytes(usage->stored_bytes).text,
            *layout->filters ? text_intern_format(" and decompressed %s", format_bytes(usage->processed_bytes).text)
                             : "");
    else
        text_append(&text, "", "%s were read and decoded from %s of %s: each byte %.3g times.",
                    format_bytes(usage->stored_bytes).text, format_bytes(usage->distinct_bytes).text, name,
                    usage->processed_bytes / usage->distinct_bytes);
    if (api == API_PARQUET)
        text_append(&text, " ", "A row group has %" PRId64 " rows.", *layout->chunk_shape);
    else if (*layout->chunk_shape)
        text_append(&text, " ", "A chunk is %s (%s).", array_format_shape(layout->chunk_shape, layout->rank, api),
                    format_bytes(array_get_chunk_bytes(layout)).text);
    if (usage->requested_bytes > 0 && *layout->chunk_shape)
        text_append(&text, " ", "A call selects up to %" PRId64 " of them, and the chunk cache holds %s.",
                    usage->array.counters.max_selected_chunk_count, format_bytes((double)layout->cache_bytes).text);
    return text_intern(text);
}

// If nearly all reloads directly follow a read of the same chunks, the cache need hold only one selection.
static double count_chunks_to_cache(const struct array_usage *usage)
{
    const struct array_counters *counters = &usage->array.counters;
    double reload_count = (double)(counters->loaded_chunk_count - counters->distinct_chunk_count);
    if ((double)counters->immediate_reload_count >= 0.98 * reload_count)
        return (double)counters->max_selected_chunk_count;
    return fmin(array_count_chunks(&usage->array.layout),
                ceil(usage->distinct_bytes / array_get_chunk_bytes(&usage->array.layout)));
}

static bool advise_chunk_cache(const struct array_usage *usage, enum array_api api, struct finding *finding)
{
    const struct array_layout *layout = &usage->array.layout;
    double chunk_count = count_chunks_to_cache(usage);
    double bytes = fmax(1.25 * chunk_count * array_get_chunk_bytes(layout), (double)layout->cache_bytes);
    if (bytes > MAX_CACHE_BYTES)
        return false;
    int64_t mebibytes = (int64_t)ceil(bytes / MIB);
    bool is_reopened =
        usage->array.counters.open_count > 2 && usage->open_count * MIN_RELOAD_FACTOR >= usage->call_count / 8;
    const char *setting = array_format_cache_setting(mebibytes, chunk_count, api);
    finding->fix_facts.change = text_intern_format("a chunk cache of %" PRId64 " MiB", mebibytes);
    AUTO_FREE char *fix = nullptr;
    if (is_reopened)
        text_append(
            &fix, " ",
            "Open the dataset once, before the loop%s: it was opened %s times, and closing it empties its chunk cache.",
            api == API_H5PY ? " (dataset = file[name])" : "", format_count(usage->open_count).text);
    if (api == API_XARRAY && usage->array.direction == DIRECTION_READ &&
        array_get_total_bytes(layout) <= fmin(2 * usage->distinct_bytes, MAX_CACHE_BYTES))
        text_append(&fix, " ",
                    "Call load() on the variable (%s) before indexing it, or make the chunk cache hold its chunks: %s.",
                    format_bytes(array_get_total_bytes(layout)).text, setting);
    else
        text_append(&fix, " ", "Make the chunk cache hold the chunks that are read again: %s.", setting);
    finding->fix = text_intern(fix);
    return true;
}

// For an array without a chunk cache, or whose chunks are unknown.
static bool advise_single_read(const struct array_usage *usage, enum array_api api, struct finding *finding)
{
    const struct array_layout *layout = &usage->array.layout;
    double bytes = layout->rank ? array_get_total_bytes(layout) : usage->distinct_bytes;
    const char *size = text_intern(format_bytes(bytes).text);
    finding->fix_facts.change = "each chunk read once";
    if (api == API_ZARR && usage->is_rewritten)
        finding->fix = text_intern_format("Collect the values in memory and assign whole chunks of %s: a write to a "
                                          "part of a chunk reads and rewrites all of it.",
                                          array_format_shape(layout->chunk_shape, layout->rank, api));
    else if (usage->is_rewritten || usage->array.direction == DIRECTION_WRITE ||
             (bytes > MAX_CACHE_BYTES && api != API_ZARR))
        return false;
    else if (api == API_ZARR && bytes > fmin(2 * usage->chunk_count * array_get_chunk_bytes(layout) *
                                                 usage->distinct_bytes / usage->processed_bytes,
                                             MAX_CACHE_BYTES))
        finding->fix = text_intern_format("Read whole chunks of %s once, as with array.blocks[...], and slice them in "
                                          "memory: Zarr keeps no chunk between reads.",
                                          array_format_shape(layout->chunk_shape, layout->rank, api));
    else if (api == API_ZARR)
        finding->fix = text_intern_format("Load the array once with array[:] (%s), or one block of whole chunks at a "
                                          "time, and slice it in memory: Zarr keeps no chunk between reads.",
                                          size);
    else if (api == API_PARQUET)
        finding->fix = "Read the file once with read_table and filter it in memory. Or sort it by the filtered column "
                       "and write it with a smaller row_group_size, so that a filter skips most row groups.";
    else if (layout->rank)
        finding->fix = text_intern_format("Read the dataset once (%s) and slice it in memory: it is contiguous, so "
                                          "each slice reads the bytes between its elements too.",
                                          size);
    else
        finding->fix = text_intern_format(
            "Read each dataset once and slice it in memory, or make the chunk cache hold the decompressed chunks that "
            "one read selects, for example: %s.",
            array_format_cache_setting((int64_t)ceil(fmin(fmax(8 * bytes, 256 * MIB), MAX_CACHE_BYTES) / MIB), 1000,
                                       api));
    return true;
}

// Proposes chunks with the shape of the selections.
static bool advise_rechunking(const struct array_usage *usage, enum array_api api, struct finding *finding)
{
    constexpr double MIN_CHUNK_BYTES = 16 * KIB;
    struct array_layout fixed = usage->array.layout;
    int64_t *chunk = fixed.chunk_shape;
    for (int i = 0; i < fixed.rank; i++)
        chunk[i] = MAX(usage->array.counters.selection_shape[i], 1);
    array_grow_chunks(&fixed, fixed.shape,
                      fmin(MIN_CHUNK_BYTES, usage->processed_bytes / usage->call_count / (4 * MIN_RECHUNK_GAIN)));
    finding->fix_facts.fixed_bytes = usage->call_count * array_get_chunk_bytes(&fixed);
    while (array_get_chunk_bytes(&fixed) > fmax(MIB, fixed.element_size)) {
        int64_t *longest = chunk;
        for (int i = 1; i < fixed.rank; i++)
            longest = chunk[i] > *longest ? &chunk[i] : longest;
        *longest = (*longest + 1) / 2;
    }
    finding->fix_facts.change = text_intern_format("chunks of %s", array_format_shape(chunk, fixed.rank, api));
    finding->fix = text_intern_format("Store the dataset in chunks that match the selections: %s.",
                                      array_format_chunk_setting(&fixed, api));
    return usage->processed_bytes >= MIN_RECHUNK_GAIN * finding->fix_facts.fixed_bytes &&
           finding->seconds >= MIN_RECHUNK_RUN_FRACTION * finding->analysis->run_seconds;
}

static bool fill_amplification_finding(const struct array_usage *usage, enum array_api api, struct finding *finding)
{
    constexpr double MIN_CALL_SECONDS = 5e-6; // of a read that hits the cache
    bool has_calls = usage->call_count > 0, has_cache = has_calls && *usage->array.layout.chunk_shape;
    struct fix_facts *facts = &finding->fix_facts;
    *facts = (struct fix_facts){.recorded_bytes = usage->processed_bytes, .fixed_bytes = usage->distinct_bytes};
    bool has_fix = usage->processed_bytes >= MIN_RELOAD_FACTOR * usage->distinct_bytes &&
                   (has_cache ? advise_chunk_cache : advise_single_read)(usage, api, finding);
    if (!has_fix && !(has_calls && advise_rechunking(usage, api, finding)))
        return false;
    facts->work_seconds = fmax(finding->seconds - MIN_CALL_SECONDS * (double)usage->array.counters.call_count, 0);
    finding->seconds = facts->work_seconds * (1 - facts->fixed_bytes / facts->recorded_bytes);
    finding->evidence = describe_amplification(finding, usage, api);
    return finding->seconds >= MIN_SAVED_SECONDS;
}

static bool check_read_amplification(const struct call_stream *, struct finding *finding)
{
    return array_rule_check_usages(&(struct array_rule){is_amplified, fill_amplification_finding}, finding);
}

const struct finding_rule read_amplification_rule = {"read-amplification", check_read_amplification,
                                                     design_reduced_amplification, .replays_without_transfers = true,
                                                     .untraced = true};
