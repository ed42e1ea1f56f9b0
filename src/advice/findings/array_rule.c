#include "advice/findings/array_rule.h"

#include "advice/findings/rules.h"

constexpr int MAX_CHECKED_USAGES = 16;

// Parquet files are merged regardless of their row groups, whose sizes vary.
static int compare_chunk_kinds(const void *left, const void *right)
{
    const struct profile_array *a = &((const struct array_usage *)left)->array,
                               *b = &((const struct array_usage *)right)->array;
    size_t shape_size = a->layout.format == ARRAY_PARQUET ? 0 : sizeof a->layout.chunk_shape;
    int by_use = COMPARE(a->layout.format, b->layout.format) ?: COMPARE(a->direction, b->direction);
    return by_use ?: memcmp(a->layout.chunk_shape, b->layout.chunk_shape, shape_size);
}

static int compare_work(const void *left, const void *right)
{
    const struct array_usage *a = left, *b = right;
    return COMPARE(b->max_seconds, a->max_seconds) ?: COMPARE(b->processed_bytes, a->processed_bytes);
}

static int compare_kinds_then_work(const void *left, const void *right)
{
    return compare_chunk_kinds(left, right) ?: compare_work(left, right);
}

// Sums the `count` usages at `parts` into the first, and frees the others.
static void merge_usages(const struct profile *profile, struct array_usage *parts, size_t count)
{
    AUTO_FREE double *process_seconds = xcalloc(profile->process_count + 1, sizeof *process_seconds);
    struct array_usage *sum = parts;
    for (const struct array_usage *part = parts; part < parts + count; part++) {
        if (part->max_seconds > 0) {
            process_seconds[part->array.process] += part->max_seconds;
            sum->max_seconds = fmax(sum->max_seconds, process_seconds[part->array.process]);
        }
        if (part == sum)
            continue;
        for (size_t i = 0; i < part->file_count; i++)
            *APPEND(sum->files, sum->file_count) = part->files[i];
        free(part->files);
        sum->array_count += part->array.file != sum->array.file ||
                            (part->array.name && !text_equals(part->array.name, sum->array.name));
        sum->start_ns = fmin(sum->start_ns, part->start_ns);
        sum->end_ns = fmax(sum->end_ns, part->end_ns);
        sum->stored_bytes += part->stored_bytes;
        sum->processed_bytes += part->processed_bytes;
        sum->distinct_bytes += part->distinct_bytes;
        sum->chunk_count += part->chunk_count;
        sum->requested_bytes += part->requested_bytes;
        sum->call_count += part->call_count;
        sum->open_count += part->open_count;
    }
}

// Returns `*count` merged usages, those with the most work first.
static struct array_usage *collect_usages(const struct profile *profile, const struct array_rule *rule, size_t *count)
{
    size_t scanned_count, matching_count = 0;
    struct array_usage *usages = array_usages_scan_profile(profile, &scanned_count);
    for (size_t i = 0; i < scanned_count; i++)
        if (usages[i].stored_bytes > 0 && rule->matches_array(&usages[i]))
            usages[matching_count++] = usages[i];
        else
            free(usages[i].files);
    SORT_ARRAY(usages, matching_count, compare_kinds_then_work);
    *count = 0;
    for (size_t first = 0, end = 0; first < matching_count; first = end) {
        while (end < matching_count && !compare_chunk_kinds(&usages[first], &usages[end]))
            end++;
        merge_usages(profile, &usages[first], end - first);
        usages[(*count)++] = usages[first];
    }
    SORT_ARRAY(usages, *count, compare_work);
    return usages;
}

struct usage_filter {
    const struct access_analysis *analysis;
    const struct array_usage *usage;
    const bool *has_file;
    uint32_t call_site; // whose samples match at any time, or NO_INDEX
};

static bool is_format_library(enum code_library library, enum array_format format)
{
    return format == ARRAY_HDF5 ? library == LIBRARY_HDF5 || library == LIBRARY_NETCDF
                                : library == (format == ARRAY_ZARR ? LIBRARY_ZARR : LIBRARY_PARQUET);
}

static bool is_work_on_usage(const struct profile_sample *sample, const void *context)
{
    const struct usage_filter *filter = context;
    const struct array_usage *usage = filter->usage;
    uint32_t file = filter->analysis->sample_states[sample - filter->analysis->profile->samples].file;
    enum array_format format = usage->array.layout.format;
    bool is_in_interval =
        (double)(sample->start_ns + sample->ns) >= usage->start_ns && (double)sample->start_ns <= usage->end_ns;
    return (is_in_interval || (sample->call_site != NO_INDEX && sample->call_site == filter->call_site)) &&
           (is_format_library(sample->library, format) || is_format_library(sample->outer_library, format) ||
            (file != NO_INDEX && filter->has_file[file]));
}

static bool is_call_beneath(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->group == seed->group && (stream->call == seed->call || stream->call > CALL_SYNC) &&
           stream_is_nested(stream) == stream_is_nested(seed);
}

// Returns false if another finding has claimed the work.
static bool attribute_work(struct finding *finding, const struct array_usage *usage)
{
    const struct access_analysis *analysis = finding->analysis;
    AUTO_FREE bool *has_file = xcalloc(analysis->profile->file_count, sizeof *has_file);
    for (size_t i = 0; i < usage->file_count; i++)
        has_file[usage->files[i]] = true;
    for_each_stream(analysis, stream)
        if (!finding->dominant_stream && !stream->claimed && (int)stream->call == usage->array.direction &&
            has_file[stream->file_scope.file - analysis->profile->files])
            finding->dominant_stream = stream;
    if (finding->dominant_stream) {
        rule_attribute_time(finding, is_call_beneath);
        finding->program = analysis->programs[finding->calls.slowest.process];
    }
    if (analysis->profile->sample_count) {
        // A library may decode long after its last read, or encode long before its first write.
        struct usage_filter filter = {analysis, usage, has_file, NO_INDEX};
        if (!rule_attribute_samples(finding, is_work_on_usage, &filter))
            return false;
        filter.call_site = finding->samples.dominant->call_site;
        if (usage->max_seconds == 0)
            rule_attribute_samples(finding, is_work_on_usage, &filter);
    }
    if (usage->max_seconds > 0 && usage->array.direction == DIRECTION_READ) // a write's work is partly in the close
        finding->seconds = fmin(finding->seconds, usage->max_seconds);
    finding->path = finding->path ?: analysis->profile->files[usage->array.file].path;
    return finding->seconds > 0;
}

static enum array_api identify_api(const struct finding *finding, enum array_format format)
{
    struct program_description program = finding->program;
    if (format != ARRAY_HDF5)
        return format == ARRAY_ZARR ? API_ZARR : API_PARQUET;
    bool uses_netcdf = program.packages & PACKAGE_NETCDF, uses_xarray = program.packages & PACKAGE_XARRAY;
    const struct profile_sample *sample = finding->samples.dominant;
    if (sample && sample->native_stack) {
        uses_netcdf = sample->outer_library == LIBRARY_NETCDF;
        uses_xarray = false;
        for (const struct profile_stack *stack = sample->python_stack; stack; stack = stack->caller)
            uses_xarray |= strstr(stack->frame.file ?: "", "/xarray/") != nullptr;
    }
    if (program.language == LANGUAGE_PYTHON)
        return uses_xarray ? API_XARRAY : uses_netcdf ? API_NETCDF_PYTHON : API_H5PY;
    if (program.language == LANGUAGE_FORTRAN)
        return uses_netcdf ? API_NETCDF_FORTRAN : API_HDF5_FORTRAN;
    return uses_netcdf ? API_NETCDF_C : API_HDF5_C;
}

bool array_rule_check_usages(const struct array_rule *rule, struct finding *finding)
{
    const struct finding initial = *finding;
    size_t count;
    AUTO_FREE struct array_usage *usages = collect_usages(finding->analysis->profile, rule, &count);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        if (!found && i < MAX_CHECKED_USAGES) {
            selection_free(&finding->calls);
            samples_free_selection(&finding->samples);
            *finding = initial;
            found = attribute_work(finding, &usages[i]) &&
                    rule->fill_finding(&usages[i], identify_api(finding, usages[i].array.layout.format), finding);
        }
        free(usages[i].files);
    }
    return found;
}
