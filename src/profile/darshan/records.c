#include "profile/darshan/records.h"

#include "base/memory.h"
#include "profile/darshan/region.h"

#include <inttypes.h>
#include <string.h>

struct darshan_cursor darshan_open_cursor(const struct darshan_log *log, enum darshan_module_id module,
                                          struct error *err)
{
    struct darshan_cursor cursor = {log, &darshan_modules[module], log->header.versions[module]};
    cursor.region = region_open(log, log->header.modules[module], cursor.module->name, err);
    for (int i = 0; i < cursor.module->column_count; i++) {
        cursor.absent.values[i] = column_get_absent_value(&cursor.module->columns[i]);
        if (column_is_stored(&cursor.module->columns[i], cursor.version))
            cursor.column_indexes[cursor.stored_column_count++] = i;
    }
    return cursor;
}

bool darshan_close_cursor(struct darshan_cursor *cursor)
{
    free(cursor->array_buffer);
    return region_close(cursor->region);
}

static bool read_record_key(struct darshan_cursor *cursor, struct darshan_key *key, int64_t min_rank)
{
    int64_t rank_count = cursor->log->job.rank_count;
    if (!region_has_more_data(cursor->region) || !region_read_words(cursor->region, key, 2))
        return false;
    return (key->rank >= min_rank && key->rank < rank_count) ||
           region_raise_corruption_error(cursor->region, "a record has rank %" PRId64 " in a job of %" PRId64,
                                         key->rank, rank_count);
}

static bool validate_count(struct darshan_cursor *cursor, int64_t count, int64_t limit, const char *item_name)
{
    return (count >= 0 && count <= limit) ||
           region_raise_corruption_error(cursor->region, "a record has an invalid count of %" PRId64 " %s", count,
                                         item_name);
}

// Copies `stored` to the columns of the newest version. Returns false if the record must be skipped.
static bool upgrade_record(const struct darshan_cursor *cursor, const union darshan_value *stored,
                           struct darshan_record *record)
{
    const struct darshan_module *module = cursor->module;
    union darshan_value *values = record->values;
    memcpy(values, cursor->absent.values, module->column_count * sizeof *values);
    for (int i = 0, count = cursor->stored_column_count; i < count; i++)
        values[cursor->column_indexes[i]] = stored[i];
    for (int i = 0; cursor->version < module->version && i < module->column_count; i++) {
        const struct darshan_column *column = &module->columns[i];
        if (cursor->version > column->last_version)
            continue;
        if (column->invalidates_record && values[i].integer > 0)
            return false;
        if (column->merges_into_next)
            values[i + 1].integer = counter_add_values(values[i + 1].integer, values[i].integer);
    }
    return true;
}

bool darshan_read_record(struct darshan_cursor *cursor, struct darshan_record *record)
{
    union darshan_value stored[DARSHAN_MAX_COLUMNS];
    while (read_record_key(cursor, &record->key, DARSHAN_SHARED_RANK) &&
           region_read_words(cursor->region, stored, cursor->stored_column_count)) {
        if (upgrade_record(cursor, stored, record))
            return true;
        cursor->skipped_count++;
    }
    return false;
}

static bool allocate_layout(struct darshan_cursor *cursor, struct darshan_layout *layout, int64_t component_count,
                            int64_t target_count)
{
    if (!validate_count(cursor, component_count, DARSHAN_MAX_LIST_LENGTH, "components") ||
        !validate_count(cursor, target_count, DARSHAN_MAX_LIST_LENGTH, "stripes"))
        return false;
    size_t size = component_count * sizeof *layout->components + target_count * sizeof *layout->targets;
    layout->components = cursor->array_buffer = xreallocarray(cursor->array_buffer, size, 1);
    layout->targets = (int64_t *)(layout->components + component_count);
    layout->component_count = component_count;
    layout->target_count = target_count;
    return true;
}

// Version 1 stores a single component, which covers the entire file.
static bool read_version1_layout(struct darshan_cursor *cursor, struct darshan_layout *layout)
{
    struct {
        int64_t ost_count, mdt_count, first_ost, stripe_size, stripe_count;
    } old;
    if (!region_read_words(cursor->region, &old, 5) || !allocate_layout(cursor, layout, 1, old.stripe_count))
        return false;
    layout->components[0] = (struct darshan_component){old.stripe_size, old.stripe_count, .pattern = -1,
                                                       .flags = -1,     .end = -1,        .mirror = -1};
    return region_read_words(cursor->region, layout->targets, layout->target_count);
}

// Uninstantiated components come last, with a `stripe_size` of -1.
static bool drop_unused_components(struct darshan_cursor *cursor, struct darshan_layout *layout)
{
    int64_t used_count = 0, target_count = 0;
    for (; used_count < layout->component_count && layout->components[used_count].stripe_size != -1; used_count++) {
        int64_t count = layout->components[used_count].stripe_count;
        if (!validate_count(cursor, count, layout->target_count - target_count, "stripes in a component"))
            return false;
        target_count += count;
    }
    layout->component_count = used_count;
    layout->target_count = target_count;
    return true;
}

bool darshan_read_layout(struct darshan_cursor *cursor, struct darshan_layout *layout)
{
    if (!read_record_key(cursor, &layout->key, DARSHAN_SHARED_RANK))
        return false;
    if (cursor->version == 1)
        return read_version1_layout(cursor, layout);
    int64_t counts[2];
    if (!region_read_words(cursor->region, counts, 2) ||
        !allocate_layout(cursor, layout, counts[0], counts[0] ? counts[1] : 0))
        return false;
    for (int64_t i = 0; i < layout->component_count; i++) {
        struct darshan_component *component = &layout->components[i];
        if (!region_read_words(cursor->region, component, offsetof(struct darshan_component, pool) / sizeof(int64_t)) ||
            !region_read_exact(cursor->region, component->pool, sizeof component->pool))
            return false;
        component->pool[sizeof component->pool - 1] = '\0';
    }
    return region_read_words(cursor->region, layout->targets, layout->target_count) &&
           drop_unused_components(cursor, layout);
}

bool darshan_read_heatmap(struct darshan_cursor *cursor, struct darshan_heatmap *heatmap,
                          const int64_t *bytes[DIRECTION_COUNT])
{
    if (!read_record_key(cursor, &heatmap->key, DARSHAN_SHARED_RANK) ||
        !region_read_words(cursor->region, &heatmap->bin_seconds, 1) ||
        !region_read_words(cursor->region, &heatmap->bin_count, 1) ||
        !region_read_exact(cursor->region, heatmap->unused, sizeof heatmap->unused) ||
        !validate_count(cursor, heatmap->bin_count, DARSHAN_MAX_LIST_LENGTH, "bins"))
        return false;
    int64_t *bins = cursor->array_buffer = xreallocarray(cursor->array_buffer, 2 * heatmap->bin_count, sizeof *bins);
    bytes[DIRECTION_WRITE] = bins;
    bytes[DIRECTION_READ] = bins + heatmap->bin_count;
    return region_read_words(cursor->region, bins, 2 * heatmap->bin_count);
}

bool darshan_read_trace(struct darshan_cursor *cursor, struct darshan_trace *trace)
{
    int64_t limit = cursor->log->memory_limit / offsetof(struct darshan_segment, thread);
    if (!read_record_key(cursor, &trace->key, 0) || !region_read_words(cursor->region, &trace->shared, 1) ||
        !region_read_exact(cursor->region, trace->host, sizeof trace->host) ||
        !region_read_words(cursor->region, &trace->write_count, 1) ||
        !region_read_words(cursor->region, &trace->read_count, 1) ||
        !validate_count(cursor, trace->write_count, limit, "writes") ||
        !validate_count(cursor, trace->read_count, limit, "reads"))
        return false;
    trace->host[sizeof trace->host - 1] = '\0';
    cursor->remaining_segments = trace->write_count + trace->read_count;
    return true;
}

bool darshan_read_segment(struct darshan_cursor *cursor, struct darshan_segment *segment)
{
    segment->thread = 0;
    if (!cursor->remaining_segments ||
        !region_read_words(cursor->region, segment, darshan_has_thread_ids(cursor) ? 5 : 4))
        return false;
    cursor->remaining_segments--;
    if (cursor->version < cursor->module->offsets_since)
        segment->offset = -1;
    return true;
}
