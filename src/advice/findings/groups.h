// Groups files with the same access characteristics, such as a million samples or the files of one checkpoint.
#pragma once

#include "advice/findings/slow_ost.h"
#include "base/hash.h"

// The dominant characteristic of the accesses to a file.
enum access_class : uint8_t {
    ACCESS_CLASS_REGULAR,
    ACCESS_CLASS_MISSING,  // looked up, but does not exist
    ACCESS_CLASS_NO_DATA,  // no data is transferred
    ACCESS_CLASS_SMALL,    // little data is transferred, in few opens
    ACCESS_CLASS_REOPENED, // opened many times, with little data per open
    ACCESS_CLASS_SYNCED,   // synced many times
    ACCESS_CLASS_REREAD,   // the bytes read are a multiple of the file size
    ACCESS_CLASS_PARTIAL,  // the profile lost most of the kernel calls beneath a library's
};

struct file_group {
    union {
        struct {
            uint32_t mount;
            uint32_t first_call_site; // separates the files of different parts of a program
            enum access_class access_class;
            enum profile_layer top_layer;
            bool direct : 1, write_through : 1;
            uint8_t unused_bits : 6;
            bool small_output;    // small files that are written, which a copy keeps apart from those that it reads
            bool shared;          // several processes transfer its data
            bool narrow_striping; // too few stripes for those processes
            bool on_slow_ost;     // it has a stripe on the slow OST
            bool python_module;   // see path_is_python_module()
        };
        unsigned __int128 key; // the same bytes, for hashing
    };
    uint32_t index;
    const struct profile_file *sample_file;
    const struct profile_call_site *dominant_call_site; // of the group's costliest stream
    double file_count;
    double extent;                           // sum of the files' accessed extents, in bytes
    double view_count;                       // MPI-IO file views
    struct profile_counters kernel_counters; // POSIX and stdio; only `summed_counters` of groups.c

    // Upper bound of the median read and write latency; 0 if the source records no latencies.
    double median_seconds[DIRECTION_COUNT];
    double latencies[DIRECTION_COUNT][64]; // histogram indexed by log2 of nanoseconds
    UT_hash_handle hh;
};

static_assert(offsetof(struct file_group, python_module) + 1 == sizeof(__int128), "the key has no padding");

struct file_groups {
    struct file_group *table;
    struct file_group **by_file; // null for a system file
    struct slow_ost slow_ost;
};

struct file_groups file_groups_create(const struct profile *profile);
void file_groups_free(struct file_groups *groups);

// Whether `path` is a module or a part of a Python installation.
bool path_is_python_module(const char *path);

// Returns `counter` summed over the group's files; 0 if it is absent.
static inline double file_group_get_counter(const struct file_group *group, enum profile_counter counter)
{
    return (double)counter_clamp_to_zero(group->kernel_counters.values[counter]);
}
