// On-disk structures of a Darshan 3 log, in the writer's byte order. The header is followed by separately compressed
// regions: the job, the names and the modules.
#pragma once

#include <stdint.h>

constexpr int DARSHAN_MAGIC = 6567223;
constexpr int DARSHAN_NEWEST_FORMAT = 341;
constexpr int DARSHAN_SLOT_COUNT = 64;     // module slots in the header of format 3.41
constexpr int DARSHAN_OLD_SLOT_COUNT = 16; // in earlier formats
constexpr int DARSHAN_JOB_REGION_SIZE = 4096;
constexpr int DARSHAN_SHARED_RANK = -1; // the rank of a record that sums all ranks

enum darshan_compression : int { DARSHAN_ZLIB, DARSHAN_BZIP2, DARSHAN_RAW };

// The slots of format 3.41.
enum darshan_module_id : int {
    DARSHAN_NULL,
    DARSHAN_POSIX,
    DARSHAN_MPIIO,
    DARSHAN_H5F,
    DARSHAN_H5D, // inserted by format 3.20
    DARSHAN_PNETCDF_FILE,
    DARSHAN_PNETCDF_VAR, // inserted by format 3.41
    DARSHAN_BGQ,
    DARSHAN_LUSTRE,
    DARSHAN_STDIO,
    DARSHAN_DXT_POSIX,
    DARSHAN_DXT_MPIIO,
    DARSHAN_MDHIM,
    DARSHAN_APXC,
    DARSHAN_APMPI,
    DARSHAN_HEATMAP,
    DARSHAN_DFS,
    DARSHAN_DAOS,
    DARSHAN_MODULE_COUNT,
};

struct darshan_extent {
    uint64_t offset, length;
};

struct darshan_header {
    char version[8];
    uint64_t magic;
    uint8_t compression;
    uint64_t partial_flags; // a bit for each module that ran out of memory
    struct darshan_extent names, modules[DARSHAN_SLOT_COUNT];
    uint32_t versions[DARSHAN_SLOT_COUNT];
};

struct darshan_old_header {
    char version[8];
    uint64_t magic;
    uint8_t compression;
    uint32_t partial_flags;
    struct darshan_extent names, modules[DARSHAN_OLD_SLOT_COUNT];
    uint32_t versions[DARSHAN_OLD_SLOT_COUNT];
};

// The command line follows, then "\nTYPE\tPATH" for each mount. Formats before 3.41 have no *_ns.
struct darshan_job {
    int64_t uid, start, start_ns, end, end_ns, rank_count, id;
    char metadata[1024]; // lines of KEY=VALUE
};

// The prefix of every module's record. `id` refers to a name record.
struct darshan_key {
    uint64_t id;
    int64_t rank;
};

// One extent of a Lustre file's layout.
struct darshan_component {
    int64_t stripe_size, stripe_count, pattern, flags, start, end, mirror;
    char pool[16];
};

// A DXT record. The segments of its writes follow, then those of its reads.
struct darshan_trace {
    struct darshan_key key;
    int64_t shared;
    char host[64];
    int64_t write_count, read_count;
};

struct darshan_segment {
    int64_t offset, length;
    double start, end;
    uint64_t thread; // not in older versions
};

// A HEATMAP record. The bytes written in each bin follow, then the bytes read.
struct darshan_heatmap {
    struct darshan_key key;
    double bin_seconds;
    int64_t bin_count;
    uint64_t unused[2]; // the writer's pointers
};

static_assert(sizeof(struct darshan_header) == 1328 && sizeof(struct darshan_old_header) == 360,
              "the headers have Darshan's padding");
