#include "profile/summary.h"

#include "base/memory.h"
#include "base/string_map.h"
#include "profile/busy_time.h"

#include <inttypes.h>
#include <string.h>

struct io_usage counters_get_usage(const struct profile_counters *counters)
{
    const int64_t *values = counters->values;
    return (struct io_usage){{values[COUNTER_READS], values[COUNTER_WRITES]},
                             {values[COUNTER_BYTES_READ], values[COUNTER_BYTES_WRITTEN]},
                             counters_get_total_ns(counters)};
}

void usage_add(struct io_usage *sum, const struct io_usage *other)
{
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        sum->calls[direction] = counter_add_values(sum->calls[direction], other->calls[direction]);
        sum->bytes[direction] = counter_add_values(sum->bytes[direction], other->bytes[direction]);
    }
    sum->ns = counter_add_values(sum->ns, other->ns);
}

static void add_record_usage(struct io_usage *sum, const struct profile_record *record)
{
    struct io_usage usage = {
        {record_get_counter(record, COUNTER_READS), record_get_counter(record, COUNTER_WRITES)},
        {record_get_counter(record, COUNTER_BYTES_READ), record_get_counter(record, COUNTER_BYTES_WRITTEN)},
        record_get_total_ns(record),
    };
    usage_add(sum, &usage);
}

// Uses binary search: a shared file has one record per rank, and callers may look it up once per record.
static size_t find_first_layer_record(const struct profile *profile, uint32_t file, unsigned layer)
{
    size_t low = profile->files[file].first_record, high = low + profile->files[file].record_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (profile->records[middle].layer < layer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct profile_record *profile_get_file_records(const struct profile *profile, uint32_t file,
                                                      enum profile_layer layer, size_t *count)
{
    size_t first = find_first_layer_record(profile, file, layer);
    *count = find_first_layer_record(profile, file, layer + 1) - first;
    return *count ? &profile->records[first] : nullptr;
}

struct profile_counters profile_sum_file_counters(const struct profile *profile, uint32_t file,
                                                  enum profile_layer layer)
{
    size_t count;
    const struct profile_record *records = profile_get_file_records(profile, file, layer, &count);
    struct profile_counters counters = counters_create_absent();
    for (size_t i = 0; i < count; i++)
        record_merge_counters(&records[i], &counters);
    return counters;
}

// If the source does not record nested time, the layer group with the most time on a file represents all layers.
static enum profile_layer find_slowest_layer_group(const struct profile_record *records, size_t count)
{
    int64_t ns[LAYER_COUNT] = {};
    enum profile_layer slowest = LAYER_POSIX;
    for (size_t i = 0; i < count; i++) {
        enum profile_layer group = layer_get_group(records[i].layer);
        ns[group] = counter_add_values(ns[group], record_get_total_ns(&records[i]));
        slowest = ns[group] > ns[slowest] ? group : slowest;
    }
    return slowest;
}

struct process_time {
    int64_t own_ns, shared_ns; // shared_ns applies to `sharing_process_count` processes from this index
    uint32_t sharing_process_count;
};

static void attribute_file_time(const struct profile_record *records, size_t count, struct process_time *times)
{
    bool nesting_known = false;
    for (size_t i = 0; i < count; i++)
        nesting_known |= record_get_counter(&records[i], COUNTER_NESTED_NS) != ABSENT;
    enum profile_layer slowest_group = nesting_known ? LAYER_COUNT : find_slowest_layer_group(records, count);
    for (const struct profile_record *record = records; record < records + count; record++) {
        if (!nesting_known && layer_get_group(record->layer) != slowest_group)
            continue;
        struct process_time *time = &times[record->process];
        int64_t ns =
            counter_clamp_to_zero(record_get_total_ns(record) - record_get_counter_or_zero(record, COUNTER_NESTED_NS));
        if (record->process_count == 1) {
            time->own_ns = counter_add_values(time->own_ns, ns);
        } else {
            ns = MAX(record_get_counter(record, COUNTER_SLOWEST_RANK_NS), ns / record->process_count);
            time->shared_ns = counter_add_values(time->shared_ns, ns);
            time->sharing_process_count = record->process_count;
        }
    }
}

// Converts the summed time of concurrent calls to elapsed time.
static int64_t get_elapsed_ns(const struct profile *profile, int64_t summed_ns, double busy_fraction)
{
    int64_t ns = busy_fraction < 1 ? (int64_t)((double)summed_ns * busy_fraction) : summed_ns;
    return MIN(ns, profile->run_ns);
}

static void find_slowest_process(const struct profile *profile, struct profile_summary *summary)
{
    AUTO_FREE struct process_time *times = xcalloc(profile->process_count, sizeof *times);
    for (size_t i = 0; i < profile->file_count; i++)
        if (profile->files[i].record_count)
            attribute_file_time(&profile->records[profile->files[i].first_record], profile->files[i].record_count,
                                times);
    AUTO_FREE double *busy_fractions = busy_time_compute_fractions(profile, BUSY_PER_PROCESS);
    for (size_t i = 0, group = 0; i < profile->process_count; i++) {
        group = times[i].sharing_process_count ? i : group;
        int64_t ns = counter_add_values(times[i].own_ns,
                                        i - group < times[group].sharing_process_count ? times[group].shared_ns : 0);
        ns = get_elapsed_ns(profile, ns, busy_fractions[i]);
        if (ns > summary->slowest_ns) {
            summary->slowest_ns = ns;
            summary->slowest_process = i;
        }
    }
}

static void add_process_totals(struct profile_summary *summary, const struct profile_process *process)
{
    summary->cpu_ns = counter_add_values(summary->cpu_ns, process->cpu_ns);
    summary->major_faults = counter_add_values(summary->major_faults, process->major_faults);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        summary->unexplained_bytes =
            counter_add_values(summary->unexplained_bytes, process->unexplained_bytes[direction]);
        summary->device_bytes[direction] =
            counter_add_values(summary->device_bytes[direction], process->device_bytes[direction]);
    }
}

struct profile_summary profile_summarize(const struct profile *profile)
{
    struct profile_summary summary = {
        .kernel = USAGE_ABSENT,
        .slowest_process = NO_INDEX,
        .unexplained_bytes = ABSENT,
        .cpu_ns = ABSENT,
        .major_faults = ABSENT,
        .device_bytes = {ABSENT, ABSENT},
    };
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        summary.layers[layer].counters = counters_create_absent();
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        bool new_file = !i || record[-1].file != record->file;
        summary.file_count += new_file;
        summary.layers[record->layer].file_count += new_file || record[-1].layer != record->layer;
        record_merge_counters(record, &summary.layers[record->layer].counters);
    }
    for (enum profile_layer layer = 0; layer_is_kernel_level(layer); layer++) {
        struct io_usage usage = counters_get_usage(&summary.layers[layer].counters);
        if (summary.layers[layer].file_count)
            usage_add(&summary.kernel, &usage);
    }
    for (size_t i = 0; i < profile->process_count; i++)
        add_process_totals(&summary, &profile->processes[i]);
    find_slowest_process(profile, &summary);
    return summary;
}

static struct summary_row *append_row(struct summary_rows *rows, uint32_t index, enum profile_layer layer)
{
    struct summary_row *row = APPEND(rows->rows, rows->count);
    *row = (struct summary_row){USAGE_ABSENT, index, .layer = layer};
    return row;
}

// `*slot` is a row index plus 1, or 0 to append a row and store its index there.
static struct summary_row *find_or_append_row(struct summary_rows *rows, uint32_t *slot, uint32_t index,
                                              enum profile_layer layer)
{
    if (*slot)
        return &rows->rows[*slot - 1];
    *slot = rows->count + 1;
    return append_row(rows, index, layer);
}

static int compare_rows_by_time(const void *left, const void *right)
{
    const struct summary_row *a = left, *b = right;
    return COMPARE(b->usage.ns, a->usage.ns) ?: COMPARE(a->index, b->index) ?: COMPARE(a->layer, b->layer);
}

static struct summary_rows sort_rows_by_time(struct summary_rows rows)
{
    SORT_ARRAY(rows.rows, rows.count, compare_rows_by_time);
    return rows;
}

struct summary_rows profile_summarize_by_file(const struct profile *profile)
{
    struct summary_rows rows = {};
    struct summary_row *row = nullptr;
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        if (!row || row->index != record->file || row->layer != record->layer)
            row = append_row(&rows, record->file, record->layer);
        add_record_usage(&row->usage, record);
    }
    return sort_rows_by_time(rows);
}

struct summary_rows profile_summarize_by_call_site(const struct profile *profile)
{
    struct summary_rows rows = {};
    AUTO_FREE uint32_t (*slots)[LAYER_COUNT] = xcalloc(profile->call_site_count, sizeof *slots);
    for (size_t i = 0; i < profile->by_call_site_count; i++) {
        const struct profile_activity *activity = &profile->by_call_site[i];
        if (activity->call_site == NO_INDEX)
            continue;
        struct io_usage usage = {.ns = activity->ns};
        if (activity->call <= CALL_WRITE) {
            usage.calls[activity->call] = activity->count;
            usage.bytes[activity->call] = activity->bytes;
        }
        uint32_t *slot = &slots[activity->call_site][activity->layer];
        usage_add(&find_or_append_row(&rows, slot, activity->call_site, activity->layer)->usage, &usage);
    }
    return sort_rows_by_time(rows);
}

struct summary_rows profile_summarize_by_rank(const struct profile *profile)
{
    struct summary_rows rows = {};
    AUTO_FREE uint32_t *slots = xcalloc(profile->rank_count, sizeof *slots);
    uint32_t shared_slot = 0;
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        uint32_t rank = record->process_count > 1 ? NO_INDEX : (uint32_t)profile->processes[record->process].rank;
        if (layer_is_kernel_level(record->layer))
            add_record_usage(&find_or_append_row(&rows, rank == NO_INDEX ? &shared_slot : &slots[rank], rank, 0)->usage,
                             record);
    }
    AUTO_FREE double *busy_fractions = busy_time_compute_fractions(profile, BUSY_PER_RANK);
    for (size_t i = 0; i < rows.count; i++) {
        struct summary_row *row = &rows.rows[i];
        if (row->index != NO_INDEX)
            row->usage.ns = get_elapsed_ns(profile, row->usage.ns, busy_fractions[row->index]);
    }
    return sort_rows_by_time(rows);
}

struct summary_rows profile_summarize_by_object(const struct profile *profile)
{
    struct summary_rows rows = {};
    AUTO_STRING_MAP(objects); // of the current file and layer, which have the last rows
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        if (i && (record[-1].file != record->file || record[-1].layer != record->layer))
            string_map_clear(&objects);
        if (record->object) {
            size_t first_row = rows.count - objects.count;
            size_t index = first_row + string_map_add_key(&objects, record->object);
            struct summary_row *row = index < rows.count ? &rows.rows[index] : append_row(&rows, i, record->layer);
            add_record_usage(&row->usage, record);
        }
    }
    return sort_rows_by_time(rows);
}

size_t path_get_directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? MAX(slash - path, 1) : 0;
}

struct summary_rows profile_summarize_by_directory(const struct profile *profile)
{
    struct summary_rows rows = {};
    AUTO_STRING_MAP(directories);
    AUTO_FREE char *directory = nullptr; // reused, to avoid an allocation per record
    size_t capacity = 0;
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        if (!layer_is_kernel_level(record->layer))
            continue;
        const char *path = profile->files[record->file].path;
        size_t length = path_get_directory_length(path);
        if (length >= capacity)
            directory = xreallocarray(directory, capacity = length + 1, 1);
        *(char *)mempcpy(directory, path, length) = '\0';
        size_t index = string_map_add_key(&directories, directory);
        struct summary_row *row = index < rows.count ? &rows.rows[index] : append_row(&rows, record->file, 0);
        row->file_count += !i || record[-1].file != record->file;
        add_record_usage(&row->usage, record);
    }
    return sort_rows_by_time(rows);
}

static int compare_bins(const void *left, const void *right)
{
    const struct profile_bin *a = left, *b = right;
    return COMPARE(a->min, b->min);
}

// Sorts `bins`, merges those with the same `min`, and returns the new count.
static size_t merge_equal_bins(struct profile_bin *bins, size_t count)
{
    size_t merged_count = 0;
    SORT_ARRAY(bins, count, compare_bins);
    for (size_t i = 0; i < count; i++) {
        if (merged_count && bins[merged_count - 1].min == bins[i].min)
            bins[merged_count - 1].count = counter_add_values(bins[merged_count - 1].count, bins[i].count);
        else
            bins[merged_count++] = bins[i];
    }
    return merged_count;
}

struct profile_bin *records_build_histogram(const struct profile_record *records, size_t count,
                                            enum profile_layer layer, enum profile_bin_kind kind, size_t *bin_count)
{
    struct profile_bin *bins = nullptr;
    size_t total_count = 0, sorted_count = 0; // the first `sorted_count` bins are sorted, for bsearch()
    for (size_t i = 0; i < count; i++)
        for (int j = 0; records[i].layer == layer && j < records[i].bin_count; j++) {
            const struct profile_bin *bin = &records[i].bins[j];
            if (bin->kind != kind)
                continue;
            struct profile_bin *match =
                sorted_count ? bsearch(bin, bins, sorted_count, sizeof *bins, compare_bins) : nullptr;
            if (match)
                match->count = counter_add_values(match->count, bin->count);
            else
                *APPEND(bins, total_count) = *bin;
            if (total_count > 2 * sorted_count)
                total_count = sorted_count = merge_equal_bins(bins, total_count);
        }
    *bin_count = merge_equal_bins(bins, total_count);
    return bins;
}

char *call_site_format_label(const struct profile_call_site *call_site)
{
    AUTO_FREE char *location = call_site->file && call_site->line
                                   ? xasprintf("%s:%d", basename(call_site->file), call_site->line)
                                   : xasprintf("%s+0x%" PRIx64, basename(call_site->module ?: "?"), call_site->offset);
    return call_site->function ? xasprintf("%s (%s)", call_site->function, location) : xstrdup(location);
}
