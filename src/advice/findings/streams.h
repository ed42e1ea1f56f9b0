// Partitions a run's calls into streams by call type, size class, access order, call site and file group, so that
// inefficient requests are not averaged with efficient ones.
#pragma once

#include "advice/findings/groups.h"
#include "advice/findings/timelines.h"
#include "base/units.h"
#include "profile/program.h"
#include "profile/samples.h"

// Below 4 KiB, 64 KiB and 1 MiB, and the remainder.
enum size_class : uint8_t { SIZE_CLASS_TINY, SIZE_CLASS_SMALL, SIZE_CLASS_MEDIUM, SIZE_CLASS_LARGE };
enum access_order : uint8_t { ORDER_CONSECUTIVE, ORDER_STRIDED, ORDER_RANDOM };

constexpr int TIME_SLICE_COUNT = 128;
constexpr int PAGE_BYTES = 4 * KIB;
constexpr int SECTOR_BYTES = 512;

// The file or files that a set of calls accessed.
struct file_scope {
    const struct profile_file *file; // of the costliest calls; null in an empty scope
    uint32_t prefix_length;          // length of the common prefix of all paths
    bool multiple_files;
    double file_seconds;
};

struct io_load {
    double call_count, bytes, seconds;
};

// One timeline's load in a stream. For TIMELINE_ALL_RANKS, the slowest rank's load.
struct timeline_load {
    uint32_t timeline;
    uint32_t process, thread; // one of the timeline's workers
    struct io_load load;
    UT_hash_handle hh;
};

struct call_stream {
    union {
        struct {
            struct file_group *group;
            const struct profile_call_site *call_site; // or null
            enum profile_layer layer;
            enum profile_call_type call;
            enum size_class size_class;
            enum access_order order;
            uint32_t flags; // enum profile_call_flag
        };
        struct {
            uint64_t words[3];
        } key; // the same bytes, for hashing
    };
    const struct access_analysis *analysis;
    struct io_load load; // summed over all workers
    double start, end;
    double aggregated_rank_count; // ranks that TIMELINE_ALL_RANKS represents
    bool estimated;               // from counters
    bool claimed;                 // by a finding
    struct file_scope file_scope;
    struct timeline_load *timeline_loads;
    float slice_seconds[TIME_SLICE_COUNT]; // time in calls per time slice of the run
    UT_hash_handle hh;
};

static_assert(offsetof(struct call_stream, flags) + 4 == sizeof(uint64_t[3]), "the key has no padding");

struct access_analysis {
    const struct profile *profile;
    double run_seconds;
    struct file_groups groups;
    struct worker_timelines timelines;
    struct call_stream *streams; // sorted by decreasing time
    double cache_miss_bytes;     // read by all processes from devices into the page cache; NAN if not recorded

    struct program_description *programs; // by process
    struct sample_state {
        uint32_t file; // of the sample's path, or NO_INDEX
        bool claimed;  // by a finding
    } *sample_states;  // by sample
};

void access_analysis_init(struct access_analysis *analysis, const struct profile *profile);
void access_analysis_free(struct access_analysis *analysis);

#define for_each_stream(analysis, name) \
    for (struct call_stream * (name) = (analysis)->streams; (name); (name) = (name)->hh.next)

// Extends `scope` to include `other`.
void file_scope_merge(struct file_scope *scope, const struct file_scope *other);

// Returns the common directory of the scope's files, or the costliest file's path if that directory is the root.
const char *file_scope_get_directory(const struct file_scope *scope);

// Returns the directory that contains `file`, interned.
const char *file_get_parent_directory(const struct profile_file *file);

// "random writes of 1.00 KiB".
const char *stream_describe_pattern(const struct call_stream *stream);

// Returns null if `timeline` made none of the calls.
struct timeline_load *stream_find_timeline_load(const struct call_stream *stream, uint32_t timeline);

static inline void io_load_add(struct io_load *load, const struct io_load *other)
{
    load->call_count += other->call_count;
    load->bytes += other->bytes;
    load->seconds += other->seconds;
}

static inline double io_load_get_mean_size(const struct io_load *load)
{
    return load->call_count > 0 ? load->bytes / load->call_count : 0;
}

static inline bool stream_transfers_data(const struct call_stream *stream)
{
    return stream->call <= CALL_WRITE && stream->load.bytes > 0;
}

// Imports are reported as a whole, by slow-imports. To a program such as tar, modules are ordinary files.
static inline bool stream_is_import(const struct call_stream *stream)
{
    return stream->group->python_module &&
           stream->analysis->programs[stream->timeline_loads->process].language == LANGUAGE_PYTHON;
}

// Whether the stream's time is also included in a call of a higher layer.
static inline bool stream_is_nested(const struct call_stream *stream)
{
    return stream->flags & CALL_NESTED;
}
