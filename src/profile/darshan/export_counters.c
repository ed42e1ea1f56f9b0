// Converts profile records to Darshan records: one per module, name and rank.
#include "profile/darshan/exporter.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/darshan/modules.h"

#include <string.h>

struct darshan_export_entry {
    int module;
    int32_t rank;
    const struct profile_record *record;
};

// The sum of the profile records that map to one Darshan record.
struct darshan_merged_record {
    struct profile_counters counters;
    int64_t series[SERIES_COUNT][DARSHAN_SIZE_BINS];
};

// Returns DARSHAN_NULL for a layer that has no Darshan module.
static int select_record_module(const struct profile_record *record)
{
    bool is_object_record = record->object || record_get_total_bytes(record);
    int found = DARSHAN_NULL;
    for (int i = 0; i < DARSHAN_MODULE_COUNT; i++) {
        const struct darshan_module *module = &darshan_modules[i];
        if (module->columns && module->layer == record->layer && (is_object_record || !module->has_object_names))
            found = i;
    }
    return found;
}

static int compare_export_entries(const void *left, const void *right)
{
    const struct darshan_export_entry *a = left, *b = right;
    int order = COMPARE(a->module, b->module) ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->record->file, b->record->file);
    return order ?: strcmp(a->record->object ?: "", b->record->object ?: "");
}

// Keeps `values` sorted by decreasing count.
static void insert_common_value(int64_t *values, int64_t *counts, int64_t value, int64_t count)
{
    int slot = 0;
    while (slot < DARSHAN_COMMON_VALUES && values[slot] != value)
        slot++;
    if (slot < DARSHAN_COMMON_VALUES)
        count = counter_add_values(count, counts[slot]);
    for (; slot > 0 && counts[slot - 1] < count; slot--) {
        values[slot] = values[slot - 1];
        counts[slot] = counts[slot - 1];
    }
    values[slot] = value;
    counts[slot] = count;
}

// `bin` may span several Darshan bins. Its most frequent size selects one, or the mean size if `bin` contains all
// requests.
static int find_size_bin_index(const struct profile_record *record, const struct profile_bin *bin)
{
    enum profile_direction direction = bin->kind - BIN_READ_SIZE;
    int64_t size = bin->min, frequency = 0;
    for (const struct profile_bin *common = record->bins; common < record->bins + record->bin_count; common++)
        if (common->kind == BIN_COMMON_SIZE && common->count > frequency && common->min >= bin->min &&
            common->min <= bin->max) {
            size = common->min;
            frequency = common->count;
        }
    if (bin->count > 0 && bin->count == record_get_counter(record, COUNTER_READS + direction))
        size = CLAMP(record_get_counter(record, COUNTER_BYTES_READ + direction) / bin->count, bin->min, bin->max);
    int slot = 0;
    while (size > darshan_size_bin_limits[slot])
        slot++;
    return slot;
}

static void merge_record(struct darshan_merged_record *merged, const struct profile_record *record)
{
    record_merge_counters(record, &merged->counters);
    for (int i = 0; i < record->bin_count; i++) {
        const struct profile_bin *bin = &record->bins[i];
        if (bin->kind == BIN_READ_SIZE || bin->kind == BIN_WRITE_SIZE) {
            int64_t *count =
                &merged->series[SERIES_READ_SIZES + bin->kind - BIN_READ_SIZE][find_size_bin_index(record, bin)];
            *count = counter_add_values(*count, bin->count);
        } else if (bin->kind == BIN_COMMON_SIZE) {
            insert_common_value(merged->series[SERIES_COMMON_SIZES], merged->series[SERIES_COMMON_SIZE_COUNTS],
                                bin->min, bin->count);
        } else if (bin->kind == BIN_COMMON_STRIDE) {
            insert_common_value(merged->series[SERIES_COMMON_STRIDES], merged->series[SERIES_COMMON_STRIDE_COUNTS],
                                bin->min, bin->count);
        }
    }
}

// Subtracts the column's count from `counters`, so that no other column counts it again.
static int64_t extract_column_count(struct profile_counters *counters, const struct darshan_column *column)
{
    int64_t *remaining = &counters->values[column->counter];
    if (*remaining == ABSENT)
        return ABSENT;
    int64_t count = *remaining;
    if (column->subset_counter) {
        count = CLAMP(counters->values[column->subset_counter], 0, count);
        counters->values[column->subset_counter] = 0;
    }
    *remaining -= count;
    return count;
}

static union darshan_value compute_column_value(const struct darshan_column *column,
                                                struct darshan_merged_record *merged)
{
    if (column->series)
        return (union darshan_value){merged->series[column->series][column->slot]};
    int64_t value = column->counter == COUNTER_COUNT ? ABSENT : extract_column_count(&merged->counters, column);
    if (value == ABSENT) {
        bool zero_is_none = column->total == TOTAL_CUSTOM || column->type == COLUMN_TIMESTAMP;
        return zero_is_none ? (union darshan_value){} : column_get_absent_value(column);
    }
    if (column_is_real(column))
        return (union darshan_value){.real = (double)value / NS_PER_S};
    return (union darshan_value){column->type == COLUMN_LAST_BYTE ? MAX(value - 1, 0) : value};
}

// Darshan counts dup and fileno as opens, and a sync as time spent writing.
static void apply_darshan_conventions(struct profile_counters *counters, const struct darshan_module *module)
{
    if (module->layer == LAYER_POSIX)
        counters_merge_value(counters, COUNTER_OPENS,
                             counter_add_values(counters->values[COUNTER_DUPS], counters->values[COUNTER_FILENOS]));
    counters_merge_value(counters, COUNTER_WRITE_NS, counters->values[COUNTER_SYNC_NS]);
}

static void export_record(struct darshan_exporter *exporter, const struct darshan_export_entry *entry,
                          struct darshan_merged_record *merged)
{
    const struct darshan_module *module = &darshan_modules[entry->module];
    const char *path = exporter->profile->files[entry->record->file].path;
    struct darshan_record record = {{darshan_compute_record_id(path, entry->record->object), entry->rank}};
    apply_darshan_conventions(&merged->counters, module);

    // Columns with a `subset_counter` are extracted first; the other columns get the remainder.
    for (int is_subset = 1; is_subset >= 0; is_subset--)
        for (int i = 0; i < module->column_count; i++)
            if ((module->columns[i].subset_counter != 0) == is_subset)
                record.values[i] = compute_column_value(&module->columns[i], merged);
    if (module->has_object_names)
        record.values[0].integer = darshan_compute_record_id(path, nullptr);
    int stored_count = 0;
    for (int i = 0; i < module->column_count; i++)
        if (column_is_stored(&module->columns[i], module->version))
            record.values[stored_count++] = record.values[i];
    darshan_write_module_data(exporter, entry->module, &record,
                              sizeof record.key + stored_count * sizeof *record.values);
}

static const enum profile_counter time_counters[] = {COUNTER_READ_NS, COUNTER_WRITE_NS, COUNTER_SYNC_NS,
                                                     COUNTER_META_NS};

// Darshan's tools take the sum of a rank's times in a module as its I/O time, which concurrent threads or processes
// would make longer than the run. Returns the factor that prevents it for the module and rank of `first`.
static double compute_time_scale(const struct profile *profile, const struct darshan_export_entry *first,
                                 const struct darshan_export_entry *end)
{
    double total_ns = 0;
    for (auto entry = first; entry < end && entry->module == first->module && entry->rank == first->rank; entry++)
        for (size_t i = 0; i < COUNT_OF(time_counters); i++)
            total_ns += (double)counter_clamp_to_zero(record_get_counter(entry->record, time_counters[i]));
    bool exceeds_run = first->rank != DARSHAN_SHARED_RANK && profile->run_ns > 0 && total_ns > (double)profile->run_ns;
    return exceeds_run ? (double)profile->run_ns / total_ns : 1;
}

static void scale_times(struct profile_counters *counters, double scale)
{
    for (size_t i = 0; scale < 1 && i < COUNT_OF(time_counters); i++) {
        int64_t *ns = &counters->values[time_counters[i]];
        if (*ns > 0)
            *ns = (int64_t)((double)*ns * scale);
    }
}

void darshan_export_counters(struct darshan_exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    AUTO_FREE struct darshan_export_entry *entries = xcalloc(profile->record_count, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        int32_t rank = record->process_count > 1 ? DARSHAN_SHARED_RANK : profile->processes[record->process].rank;
        entries[count] = (struct darshan_export_entry){select_record_module(record), rank, record};
        count += entries[count].module != DARSHAN_NULL;
    }
    SORT_ARRAY(entries, count, compare_export_entries);
    double time_scale = 1;
    for (size_t first = 0, next = 0; first < count; first = next) {
        if (!first || entries[first].module != entries[first - 1].module ||
            entries[first].rank != entries[first - 1].rank)
            time_scale = compute_time_scale(profile, &entries[first], entries + count);
        struct darshan_merged_record merged = {counters_create_absent()};
        while (next < count && !compare_export_entries(&entries[first], &entries[next]))
            merge_record(&merged, entries[next++].record);
        scale_times(&merged.counters, time_scale);
        export_record(exporter, &entries[first], &merged);
    }
}
