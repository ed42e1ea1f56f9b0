// The sampled part of the profile model: what each thread was doing, and how much of that the run waited for.
#pragma once

#include "profile/model.h"

#define FOR_EACH_TIME_CATEGORY(X)                    \
    X(TIME_COMPUTE, "compute")                       \
    X(TIME_IO, "io")                                 \
    X(TIME_IO_LIBRARY, "io_library")                 \
    X(TIME_PAGE_FAULT, "page_fault")                 \
    X(TIME_DATA_LOADER_WAIT, "data_loader_wait")     \
    X(TIME_GPU_WAIT, "gpu_wait")                     \
    X(TIME_COMMUNICATION_WAIT, "communication_wait") \
    X(TIME_OTHER_WAIT, "other_wait")

#define FOR_EACH_CODE_LIBRARY(X)                \
    X(LIBRARY_NONE, nullptr)                    \
    X(LIBRARY_TEXT, "text conversion")          \
    X(LIBRARY_STREAM, "stream buffering")       \
    X(LIBRARY_FORTRAN_IO, "Fortran I/O")        \
    X(LIBRARY_ZLIB, "zlib")                     \
    X(LIBRARY_ZSTD, "zstd")                     \
    X(LIBRARY_BLOSC, "blosc")                   \
    X(LIBRARY_COMPRESSION, "other compression") \
    X(LIBRARY_HDF5, "HDF5")                     \
    X(LIBRARY_NETCDF, "netCDF")                 \
    X(LIBRARY_ZARR, "Zarr")                     \
    X(LIBRARY_PARQUET, "Parquet")               \
    X(LIBRARY_PICKLE, "pickle")                 \
    X(LIBRARY_MPIIO, "MPI-IO")                  \
    X(LIBRARY_CUFILE, "cuFile")                 \
    X(LIBRARY_GPU, "GPU runtime")               \
    X(LIBRARY_COMMUNICATION, "communication library")

#define DECLARE_ENUMERATOR(enumerator, name) enumerator,
enum time_category : uint8_t { FOR_EACH_TIME_CATEGORY(DECLARE_ENUMERATOR) TIME_CATEGORY_COUNT };
enum code_library : uint8_t { FOR_EACH_CODE_LIBRARY(DECLARE_ENUMERATOR) CODE_LIBRARY_COUNT };

// What the callers on the stack, up to the user's code, were doing.
enum sample_context : uint8_t {
    CONTEXT_LOADER = 1, // fetching a batch from a data loader
    CONTEXT_LOADER_WORKER = 2,
    CONTEXT_IMPORT = 4,
    CONTEXT_CHECKPOINT = 8,
};

// One frame of a stack, whose `caller` is null at the outermost known frame.
struct profile_stack {
    struct profile_call_site frame;
    const struct profile_stack *caller;
};

// A stretch of one thread's time. Samples are in no particular order.
struct profile_sample {
    int64_t start_ns, ns;
    int64_t critical_ns; // the part of its rank's run time that it accounts for; these add up to at most the run
    uint32_t process;
    uint32_t thread;    // unique in the profile
    uint32_t call_site; // in the user's code, or that of the thread that waited for it; or NO_INDEX
    const char *path;   // of a file call or a page fault, or null
    const struct profile_stack *native_stack, *python_stack;
    enum time_category activity;              // never TIME_DATA_LOADER_WAIT; see sample_get_category()
    enum profile_call_type call;              // if the activity is TIME_IO
    enum code_library library, outer_library; // the innermost, such as zlib, and the one that the user called
    uint8_t contexts;
    bool is_on_cpu, is_main_thread;
    bool is_recorded; // the recorder has counted this call too
};

static inline enum time_category sample_get_category(const struct profile_sample *sample)
{
    return sample->contexts & CONTEXT_LOADER ? TIME_DATA_LOADER_WAIT : sample->activity;
}

const char *time_category_get_name(enum time_category category);
const char *code_library_get_name(enum code_library library);

// Returns the innermost frame whose function matches the shell pattern, or null.
const struct profile_call_site *stack_find_function(const struct profile_stack *stack, const char *pattern);
