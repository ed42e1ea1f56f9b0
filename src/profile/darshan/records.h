// Streams the records of one module, converted to the newest version and host byte order.
#pragma once

#include "profile/darshan/log.h"
#include "profile/darshan/modules.h"

struct darshan_cursor {
    const struct darshan_log *log;
    const struct darshan_module *module;
    uint32_t version;
    struct darshan_region *region;
    int stored_column_count;
    uint8_t column_indexes[DARSHAN_MAX_COLUMNS]; // table index of each stored column
    struct darshan_record absent;
    int64_t remaining_segments; // of the current DXT record
    int64_t skipped_count;      // records skipped because they mix two layers
    void *array_buffer;         // backs the arrays that the current record points to
};

// A LUSTRE record. Each component takes the next `stripe_count` targets.
struct darshan_layout {
    struct darshan_key key;
    int64_t component_count, target_count;
    struct darshan_component *components;
    int64_t *targets;
};

// Each darshan_read_*() returns false at the end and on error; darshan_close_cursor() returns false after an error.
struct darshan_cursor darshan_open_cursor(const struct darshan_log *log, enum darshan_module_id module,
                                          struct error *err);
[[nodiscard]] bool darshan_close_cursor(struct darshan_cursor *cursor);

[[nodiscard]] bool darshan_read_record(struct darshan_cursor *cursor, struct darshan_record *record);
[[nodiscard]] bool darshan_read_layout(struct darshan_cursor *cursor, struct darshan_layout *layout);
[[nodiscard]] bool darshan_read_heatmap(struct darshan_cursor *cursor, struct darshan_heatmap *heatmap,
                                        const int64_t *bytes[DIRECTION_COUNT]);

// All segments of a trace must be read before the next trace.
[[nodiscard]] bool darshan_read_trace(struct darshan_cursor *cursor, struct darshan_trace *trace);
[[nodiscard]] bool darshan_read_segment(struct darshan_cursor *cursor, struct darshan_segment *segment);

static inline bool darshan_has_thread_ids(const struct darshan_cursor *cursor)
{
    return cursor->version >= cursor->module->threads_since;
}
