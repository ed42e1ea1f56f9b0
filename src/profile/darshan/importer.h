// The state of the import of one log.
#pragma once

#include "profile/darshan/log.h"
#include "profile/model.h"

#include <inttypes.h>
#include <stdio.h>

// The offsets of a log's ranks and timestamps in the profile.
struct darshan_import_base {
    uint32_t first_process;
    int64_t start_ns;
};

struct darshan_importer {
    struct profile *profile;
    struct darshan_log *log;
    const char *path;
    struct darshan_import_base base;
    struct error *err;
};

// Sets the log's DXT records as the profile's trace source, and aggregates them into the timeline.
[[nodiscard]] bool darshan_import_traces(struct darshan_importer *importer);

// Returns ABSENT unless 0 <= `seconds` < 1e8.
static inline int64_t darshan_convert_to_ns(double seconds)
{
    return seconds >= 0 && seconds < 1e8 ? (int64_t)(seconds * 1e9 + 0.5) : ABSENT;
}

// Returns the profile's index of the file with the record `id`.
static inline uint32_t darshan_import_file(struct darshan_importer *importer, uint64_t id)
{
    char placeholder[64];
    const char *name = darshan_get_record_name(importer->log, id);
    if (!name || !*name) {
        snprintf(placeholder, sizeof placeholder, "<unnamed %" PRIu64 ">", id);
        name = placeholder;
    }
    return profile_add_file(importer->profile, name);
}
