// Aggregates of a profile's I/O by layer, file, directory, rank and call site.
#pragma once

#include "profile/model.h"

struct io_usage {
    int64_t calls[DIRECTION_COUNT], bytes[DIRECTION_COUNT], ns;
};

struct summary_row {
    struct io_usage usage;
    uint32_t index;      // of the file, rank, call site, directory's first file or object's first record
    uint32_t file_count; // directory rows only
    uint8_t layer;       // file and call site rows only
};

// Sorted by descending I/O time. The caller frees `rows`.
struct summary_rows {
    size_t count;
    struct summary_row *rows;
};

struct profile_summary {
    struct layer_summary {
        size_t file_count; // if 0, the layer was not used and all its counters are ABSENT
        struct profile_counters counters;
    } layers[LAYER_COUNT];

    struct io_usage kernel; // POSIX and stdio together
    size_t file_count;      // files with at least one record

    // The process with the most I/O time, counting nested layers and concurrent calls once. A multi-process record
    // contributes the time of its slowest rank to each of its processes.
    uint32_t slowest_process;
    int64_t slowest_ns;

    int64_t unexplained_bytes, cpu_ns, major_faults, device_bytes[DIRECTION_COUNT];
};

struct profile_summary profile_summarize(const struct profile *profile);

// A row for each file and layer.
struct summary_rows profile_summarize_by_file(const struct profile *profile);

// A row for each call site and layer.
struct summary_rows profile_summarize_by_call_site(const struct profile *profile);

// A row for each HDF5 dataset and PnetCDF variable.
struct summary_rows profile_summarize_by_object(const struct profile *profile);

// These two count only the POSIX and stdio layers. Multi-process records go to the rank row with index NO_INDEX.
struct summary_rows profile_summarize_by_directory(const struct profile *profile);
struct summary_rows profile_summarize_by_rank(const struct profile *profile);

// Returns "dump (io.c:88)", or "app+0x1a2b" without debug information. The caller frees it.
char *call_site_format_label(const struct profile_call_site *call_site);

// The length of the directory part of `path`; 0 if it has none.
size_t path_get_directory_length(const char *path);

// Returns the `*count` records of `file` in `layer`, or null if there are none.
const struct profile_record *profile_get_file_records(const struct profile *profile, uint32_t file,
                                                      enum profile_layer layer, size_t *count);

struct profile_counters profile_sum_file_counters(const struct profile *profile, uint32_t file,
                                                  enum profile_layer layer);

// Merges the bins of `kind` from the `records` in `layer`, in ascending order. The caller frees the result.
struct profile_bin *records_build_histogram(const struct profile_record *records, size_t count,
                                            enum profile_layer layer, enum profile_bin_kind kind, size_t *bin_count);

struct io_usage counters_get_usage(const struct profile_counters *counters);
void usage_add(struct io_usage *sum, const struct io_usage *other);

#define USAGE_ABSENT ((struct io_usage){{ABSENT, ABSENT}, {ABSENT, ABSENT}, ABSENT})
