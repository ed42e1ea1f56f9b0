// Internal declarations of the reader that converts an archive into a profile.
#pragma once

#include "base/string_map.h"
#include "profile/model.h"
#include "profile/native/archive.h"

// An upper bound on any time or size in a valid profile, low enough that a few can be added without overflow.
constexpr int64_t MAX_QUANTITY = INT64_C(1) << 58;

static inline bool is_valid_quantity(int64_t value)
{
    return value >= 0 && value < MAX_QUANTITY;
}

struct thread_file {
    uint32_t index; // in profile->files
    uint32_t alignment;
    const char *dataset;
};

// Maps one thread's process, file and call site numbers to indices in the profile.
struct thread_stream {
    const struct archive_block *block; // the first of its entries
    uint32_t process;
    int64_t time_offset_ns; // added to the node's times to obtain profile times
    size_t file_count, call_site_count;
    struct thread_file *files;
    uint32_t *call_sites;
};

bool call_key_is_valid(union call_key key, const struct thread_stream *stream);

// Returns an operation with the layer, call type, flags and call site of `key`.
struct profile_operation call_key_make_operation(union call_key key, const struct thread_stream *stream);

// Adds the records and activities of one file from a thread's calls, transfers and latencies `entries`, which it sorts.
// Their keys must be valid. Returns false if a value is out of range.
[[nodiscard]] bool records_add_for_file(struct profile *profile, const struct thread_stream *stream,
                                        const struct calls_entry **entries, size_t count);

// Returns the component of a lustre.lov `attribute` that holds most of the first `extent` bytes, or null if unknown.
const struct profile_striping *striping_decode_attribute(struct profile *profile, const void *attribute, size_t size,
                                                         int64_t extent);

// The lustre.lov attributes of a profile's files. A zero-initialized value is empty.
struct recorded_layouts {
    size_t count;
    struct recorded_layout *by_file;
};

void striping_add_attribute(struct recorded_layouts *layouts, uint32_t file, const void *attribute, size_t size);

// Call after all records have been added. Sets each file's striping, and frees `layouts`.
void striping_apply_layouts(struct recorded_layouts *layouts, struct profile *profile);

// Sets `profile->trace` if `archive` contains a trace. Takes ownership of `archive` and `streams`.
void trace_attach_to_profile(struct profile *profile, struct profile_archive *archive, struct thread_stream *streams,
                             size_t stream_count);

// Tracks the job's processes and estimates how much of their I/O the profile is missing.
struct process_accounting {
    struct profile *profile;
    const struct profile_archive *archive;
    struct string_map pids; // indexes `processes` by node, pid namespace and pid
    struct accounted_process *processes;
    int64_t explained_bytes[DIRECTION_COUNT], tolerance_bytes[DIRECTION_COUNT], piped_bytes[DIRECTION_COUNT];
    unsigned flags; // of all processes
};

// Sets `stream->process`. Returns false if `entry` is invalid.
[[nodiscard]] bool accounting_add_process(struct process_accounting *accounting, struct thread_stream *stream,
                                          const struct process_entry *entry);
void accounting_add_thread(struct process_accounting *accounting, const struct thread_entry *entry);

// Sets the profile's run time, unexplained bytes, exit status and `incomplete` flag, and adds the related notes.
void accounting_finalize_profile(struct process_accounting *accounting);
