// The state of the export of one profile, and the functions that its steps share.
#pragma once

#include "profile/darshan/format.h"
#include "profile/model.h"

#include <stdio.h>
#include <zlib.h>

struct darshan_exporter {
    const struct profile *profile;
    FILE *file;
    struct darshan_header header;
    struct darshan_extent *region; // currently being written, or null
    z_stream zlib;
};

// Finishes the current region and starts `region`, unless it is null.
void darshan_switch_region(struct darshan_exporter *exporter, struct darshan_extent *region);

// Append `data` to `region`, or to the region of `module`. A region must be complete before the next one begins.
void darshan_write_region_data(struct darshan_exporter *exporter, struct darshan_extent *region, const void *data,
                               size_t size);
void darshan_write_module_data(struct darshan_exporter *exporter, enum darshan_module_id module, const void *data,
                               size_t size);

// Returns the id of `path`, or of `object` in it if not null. It depends only on the name, as Darshan's tools expect.
uint64_t darshan_compute_record_id(const char *path, const char *object);

// The steps in export_counters.c and export_traces.c.
void darshan_export_counters(struct darshan_exporter *exporter);
void darshan_export_heatmaps(struct darshan_exporter *exporter);
[[nodiscard]] bool darshan_export_traces(struct darshan_exporter *exporter, struct error *err);

// Writes one "\nTYPE\tPATH" line for each mount that fits in `capacity`, and returns the length.
size_t darshan_format_mount_lines(const struct profile *profile, char *text, size_t capacity);
