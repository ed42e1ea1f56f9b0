// The parameters of one point of `iohop io`.
#pragma once

#include "machine/device.h"
#include "measure/benchmark.h"
#include "storage/engine.h"

// The values of --api. BUILT_IN(api, name) is `name_engine`; PLUG_IN(api, name, plugin) exports `iohop_name_engine`.
#define IO_ENGINE_ROWS(BUILT_IN, PLUG_IN) \
    BUILT_IN(API_POSIX, posix)            \
    BUILT_IN(API_URING, uring)            \
    BUILT_IN(API_AIO, aio)                \
    BUILT_IN(API_MMAP, mmap)              \
    PLUG_IN(API_MPIIO, mpiio, "mpi")      \
    PLUG_IN(API_HDF5, hdf5, "hdf5")       \
    BUILT_IN(API_CUFILE, cufile)          \
    BUILT_IN(API_NULL, null)

#define IO_API_ENUMERATOR(api, ...) api,
enum io_api : int { API_UNSET = UNSET, IO_ENGINE_ROWS(IO_API_ENUMERATOR, IO_API_ENUMERATOR) };
enum io_op : int { OP_UNSET = UNSET, OP_WRITE, OP_READ, OP_MIXED };
enum io_pattern : int { PATTERN_UNSET = UNSET, PATTERN_SEQ, PATTERN_RANDOM, PATTERN_STRIDED };
enum io_layout : int { LAYOUT_UNSET = UNSET, LAYOUT_PRIVATE, LAYOUT_SHARED };
enum io_cache : int { CACHE_UNSET = UNSET, CACHE_COLD, CACHE_DIRECT, CACHE_WARM };
enum io_sync : int { SYNC_UNSET = UNSET, SYNC_END, SYNC_EACH, SYNC_NONE };
enum io_writes : int { WRITES_UNSET = UNSET, WRITES_OVERWRITE, WRITES_APPEND };
enum io_memory : int { IO_MEMORY_UNSET = UNSET, IO_MEMORY_HOST, IO_MEMORY_GPU };
enum io_route : int { ROUTE_UNSET = UNSET, ROUTE_SYNC, ROUTE_OVERLAP, ROUTE_BATCH, ROUTE_STREAM };
enum io_sync_call : int { SYNC_CALL_UNSET = UNSET, SYNC_CALL_FDATASYNC, SYNC_CALL_FSYNC };
enum io_writeback : int { WRITEBACK_UNSET = UNSET, WRITEBACK_WINDOWS, WRITEBACK_KERNEL };

constexpr int MAX_QUEUE_DEPTH = 4096;
constexpr int MAX_IO_THREADS = 4096;

struct io_params {
    struct measure_params measure;
    enum io_api api;
    enum io_op op;
    enum io_pattern pattern;
    enum io_layout layout;
    enum io_cache cache;
    enum io_sync sync;
    enum io_writes writes;
    int64_t size, volume, threads, ranks, depth, stride, read_percent;
    const char *dir, *file;
    bool keep;

    enum io_memory memory;
    enum io_route route;
    struct device_params device;
    struct device *gpu; // what `device` selects; set by gpu_plan_resolve_params()
    bool unregistered;

    // For reproducing an application's access pattern.
    int64_t offset, gap;
    enum io_sync_call sync_call;
    enum io_writeback writeback;
    bool reopen;

    // See parallel.c.
    bool collective, collective_metadata;
    const char *const *hints;
    int64_t files, datasets, width, block;
    int64_t chunk, align, threshold;
    enum io_fill fill;
    int64_t stripe_count, stripe_size;
};

// Counts the workers of all ranks.
static inline int64_t io_count_workers(const struct io_params *params)
{
    return params->ranks * params->threads;
}

static inline int io_count_files_per_worker(const struct io_params *params)
{
    return (int)MAX(params->files, 1);
}

// Whether --offset or --gap makes a pass skip parts of the file.
static inline bool io_has_gaps(const struct io_params *params)
{
    return params->offset > 0 || params->gap > 0;
}

static inline int64_t io_count_workers_per_file(const struct io_params *params)
{
    return params->layout == LAYOUT_SHARED ? io_count_workers(params) : 1;
}

extern const struct option_spec io_option_table[];
extern const char *const io_api_names[], *const io_layout_names[];
