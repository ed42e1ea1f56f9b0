// The source-independent model of one program run's I/O. Readers fill it; reports, findings and what-if consume it.
//
// Any int64_t may be ABSENT and any pointer null, unless its comment says otherwise. Timestamps are nanoseconds since
// `profile.start_time`, on all hosts. Cross-references are indices into the profile's arrays, or NO_INDEX.
#pragma once

#include "base/error.h"
#include "profile/counters.h"

#include <stddef.h>
#include <time.h>

constexpr uint32_t NO_INDEX = UINT32_MAX;

// POSIX and stdio call the kernel directly and are disjoint. The other layers are built on them, so their bytes and
// time are counted again in the lower layer.
enum profile_layer : uint8_t {
    LAYER_POSIX,
    LAYER_STDIO,
    LAYER_MPIIO,
    LAYER_HDF5,
    LAYER_PNETCDF,
    LAYER_CUFILE,
    LAYER_COUNT,
};

enum profile_call_type : uint8_t {
    CALL_READ = DIRECTION_READ,
    CALL_WRITE = DIRECTION_WRITE,
    CALL_SYNC,
    CALL_OPEN,
    CALL_CLOSE,
    CALL_SEEK,
    CALL_STAT,
    CALL_TRUNCATE,
    CALL_ALLOCATE,
    CALL_MKDIR,
    CALL_LIST,
    CALL_RENAME,
    CALL_UNLINK,
    CALL_MAP,
    CALL_LOCK,
    CALL_OTHER, // any other call, or metadata calls that the source does not distinguish
    CALL_TYPE_COUNT,
};

enum profile_call_flag : uint8_t { CALL_COLLECTIVE = 1, CALL_ASYNC = 2, CALL_FAILED = 4, CALL_NESTED = 8 };

const char *layer_get_name(enum profile_layer layer);        // "posix"
const char *call_type_get_name(enum profile_call_type call); // "read"

static inline bool layer_is_kernel_level(enum profile_layer layer)
{
    return layer <= LAYER_STDIO;
}

// Treats stdio as POSIX.
static inline enum profile_layer layer_get_group(enum profile_layer layer)
{
    return layer_is_kernel_level(layer) ? LAYER_POSIX : layer;
}

struct profile_mount {
    const char *path, *type; // never null
};

// A child process inherits the rank of its parent. In a non-parallel program, every process has rank 0.
struct profile_process {
    int32_t rank;
    uint32_t parent;
    const char *host, *command;
    int64_t pid, thread_count, start_ns, end_ns;
    int64_t cpu_ns, major_faults;
    int64_t device_bytes[DIRECTION_COUNT];
    int64_t unexplained_bytes[DIRECTION_COUNT]; // counted by the kernel but not by any recorded call
    bool is_python;
    bool unfinished; // killed, or still running
};

struct profile_striping {
    int64_t stripe_size;
    size_t stripe_count;
    const int64_t *targets; // `stripe_count` Lustre OST indices
};

struct profile_file {
    const char *path;  // never null
    const char *hints; // MPI-IO hints, as "key=value,key=value"
    const struct profile_striping *striping;
    uint32_t mount;
    uint32_t first_record, record_count;
    bool is_system;  // a library, terminal or similar, which summaries collapse
    bool is_sampled; // some of its time and bytes are estimates, for processes whose calls were not recorded
    bool rolled_up;  // a directory that aggregates its files that were not recorded individually
};

struct profile_call_site {
    const char *function, *file; // in the source code
    int line;                    // 0 if unknown
    const char *module;          // the executable or library
    uint64_t offset;             // in the module
};

// One histogram bin. Each source chooses its own edges; bins of the same kind do not overlap.
struct profile_bin {
    enum profile_bin_kind : uint8_t {
        BIN_READ_SIZE, // + direction
        BIN_WRITE_SIZE,
        BIN_READ_NS, // + direction
        BIN_WRITE_NS,
        BIN_COMMON_SIZE,   // one of the most frequent exact sizes
        BIN_COMMON_STRIDE, // one of the most frequent gaps between a request and the next
    } kind;
    int64_t min, max, count; // never absent; both bounds are inclusive
};

// The I/O of one process on one file through one layer. The triple (file, process, layer) need not be unique.
struct profile_record {
    uint32_t file, process;
    uint32_t process_count; // if > 1, the record sums that many processes, starting at index `process`
    enum profile_layer layer;
    uint16_t bin_count;
    const struct profile_bin *bins;
    const char *object; // the HDF5 dataset or PnetCDF variable; null for the file as a whole

    // Packed counters: only nonzero values are stored. Use record_get_counter() and record_merge_counters().
    uint64_t present_mask[2], nonzero_mask[2];
    const int64_t *values;
};

// Calls of one type by one thread within a time interval. `file` and `call_site` may be NO_INDEX.
struct profile_activity {
    uint32_t process, thread, file, call_site;
    enum profile_layer layer;
    enum profile_call_type call;
    uint8_t flags;                       // enum profile_call_flag
    int64_t start_ns, end_ns;            // never absent
    int64_t count, bytes, ns;            // `ns` is the time inside the calls
    int64_t strided_count, random_count; // subsets of `count`; the remainder were consecutive
};

// One traced call. `thread` is numbered from 0 in each process, and `call_site` may be NO_INDEX.
struct profile_operation {
    uint32_t process, thread, file, call_site;
    enum profile_layer layer;
    enum profile_call_type call;
    uint8_t flags;            // enum profile_call_flag
    int64_t start_ns, end_ns; // never absent
    int64_t offset, size;
};

// Receives the next `count` operations. The array is valid only during the call.
typedef void trace_visitor(const struct profile_operation *operations, size_t count, void *context);

// A trace stays in its file, and is decoded again for each visit.
struct trace_source {
    void *state;
    bool (*visit)(void *state, trace_visitor *visitor, void *context, struct error *err);
    void (*close)(void *state);
};

struct profile {
    const char *path;   // as it was opened; never null
    const char *origin; // such as "Darshan log 3.41"; never null
    const char *command;
    int64_t job_id, uid, exit_status;
    struct timespec start_time; // by the wall clock
    int64_t run_ns;             // never absent
    int32_t rank_count;         // greater than the rank of every process

    bool incomplete;          // `notes` gives the reason
    bool stdio_library_calls; // stdio counts fread and fwrite calls, not the resulting system calls

    size_t note_count, mount_count, process_count, file_count, call_site_count, record_count;
    const char **notes; // sentences on lost, skipped or unobservable I/O
    struct profile_mount *mounts;
    struct profile_process *processes;
    struct profile_file *files;
    struct profile_call_site *call_sites;
    struct profile_record *records; // sorted by file, layer and process

    // Two unordered views of the same calls: summed over the run per call site, and per time bucket. Either is empty
    // if the source lacks it.
    size_t by_call_site_count, timeline_count;
    struct profile_activity *by_call_site, *timeline;

    uint32_t sampled_thread_count;
    size_t sample_count;
    struct profile_sample *samples; // see samples.h

    size_t array_count;
    struct profile_array *arrays; // see arrays.h

    // Zeroed unless profile_narrow() has selected a part of the run.
    struct profile_part {
        const char *description;
        int64_t start_ns;    // of the window in the whole run; the timestamps are relative to it
        bool is_approximate; // `notes` gives the reason
        bool omits_ranks;    // ranks that seem idle transferred data that is not selected
    } part;

    struct trace_source trace; // zeroed if there is none

    struct profile_store *store; // owns the strings, values and bins
};

int64_t record_get_counter(const struct profile_record *record, enum profile_counter counter);
void record_merge_counters(const struct profile_record *record, struct profile_counters *sum);

// These count an absent counter as 0.
int64_t record_get_counter_or_zero(const struct profile_record *record, enum profile_counter counter);
int64_t record_sum_counters(const struct profile_record *record, enum profile_counter a, enum profile_counter b);
int64_t record_get_total_ns(const struct profile_record *record); // in all calls
int64_t record_get_total_bytes(const struct profile_record *record);

// Passes every traced operation to `visitor`. Operations with the same thread, call type and file are in time order;
// the order is otherwise unspecified.
[[nodiscard]] bool profile_visit_trace(const struct profile *profile, trace_visitor *visitor, void *context,
                                       struct error *err);

void profile_free(struct profile *profile);

// The interface for readers. They set fields and APPEND to arrays directly, except where a function below exists.

// One profile format. To add a format, implement this and list it in detect.c.
struct profile_reader {
    // Reads only the first bytes of a file, or the entry names of a directory.
    bool (*matches_format)(const char *path, bool is_directory);
    // Fills the empty `profile`. `err` gives the cause; the caller prefixes `path`.
    bool (*read_profile)(struct profile *profile, const char *path, struct error *err);
};

struct profile *profile_create(const char *path);

// Return copies that are owned by `profile`.
void *profile_copy_bytes(struct profile *profile, const void *data, size_t size);
const char *profile_copy_string(struct profile *profile, const char *text);

// Appends a formatted note, unless an identical one exists.
PRINTF_LIKE(2) void profile_add_note(struct profile *profile, const char *format, ...);

// Appends a process whose values are all ABSENT. The pointer is valid until the next call.
struct profile_process *profile_add_process(struct profile *profile, int32_t rank);

// Return the index of the entry with `path`, adding one if none exists.
uint32_t profile_add_mount(struct profile *profile, const char *path, const char *type);
uint32_t profile_add_file(struct profile *profile, const char *path);

// Appends a copy of `record` and its bins, with `counters` packed. A `process_count` of 0 means 1.
void profile_add_record(struct profile *profile, struct profile_record record, const struct profile_counters *counters);

bool profile_is_system_path(const char *path);

// Call after reading: sorts the records, and sets each file's record range, `mount` and `is_system`.
void profile_finalize_records(struct profile *profile);
