#include "storage/io_params.h"

#include "base/units.h"
#include "storage/rank_subset.h"

#define FIELD(name) offsetof(struct io_params, name)

const char *const io_api_names[API_COUNT + 1] = {
    [API_POSIX] = "posix", [API_URING] = "uring", [API_AIO] = "aio",       [API_MMAP] = "mmap",
    [API_MPIIO] = "mpiio", [API_HDF5] = "hdf5",   [API_CUFILE] = "cufile", [API_NULL] = "null",
};

const char *const io_layout_names[] = {"private", "shared", nullptr};

const struct option_spec io_option_table[] = {
    {"op", OPTION_CHOICE, FIELD(op), "The operation to measure", .sweepable = true, .default_text = "write,read",
     .choices = CHOICES("write", "read", "mixed")},
    {"api", OPTION_CHOICE, FIELD(api), "The I/O interface; posix by default, or uring or aio for a --depth above 1",
     .sweepable = true, .choices = io_api_names},
    {"pattern", OPTION_CHOICE, FIELD(pattern), "The order of the requests", .sweepable = true, .default_text = "seq",
     .choices = CHOICES("seq", "random", "strided")},
    {"layout", OPTION_CHOICE, FIELD(layout),
     "A file for each worker, or one for all, which is the default with mpiio and hdf5", .sweepable = true,
     .default_text = "private", .choices = io_layout_names},
    {"size", OPTION_BYTES, FIELD(size), "The size of one request", .sweepable = true, .default_text = "1M", .min = 1,
     .max = 64.0 * GIB, .too_large_hint = "That is one request; did you mean --volume?"},
    {"volume", OPTION_BYTES, FIELD(volume),
     "The bytes that each worker accesses per pass; by default, 1 to 2 s of writing in total", .sweepable = true,
     .min = 1, .max = 1024.0 * TIB},
    {"threads", OPTION_COUNT, FIELD(threads), "Workers in each process", .sweepable = true, .default_text = "1",
     .min = 1, .max = MAX_IO_THREADS},
    RANKS_OPTION(FIELD(ranks)),
    {"depth", OPTION_COUNT, FIELD(depth), "Queue depth: requests that each worker keeps in flight", .sweepable = true,
     .default_text = "1", .min = 1, .max = MAX_QUEUE_DEPTH},
    {"cache", OPTION_CHOICE, FIELD(cache),
     "Evict the page cache before each pass, bypass it with O_DIRECT, or fill it; cold by default, but direct for a "
     "--depth above 1, a request smaller than a page, a GPU, and file systems with their own client cache",
     .sweepable = true, .choices = CHOICES("cold", "direct", "warm")},
    {"sync", OPTION_CHOICE, FIELD(sync), "When writes are synced to the device", .sweepable = true,
     .default_text = "end", .choices = CHOICES("end", "each", "none")},
    {"writes", OPTION_CHOICE, FIELD(writes),
     "Overwrite preallocated files, or append to empty ones; by default, whichever has less overhead",
     .sweepable = true, .choices = CHOICES("overwrite", "append")},
    {"stride", OPTION_COUNT, FIELD(stride),
     "The stride in a private file, in requests; in a shared file, the workers' requests are interleaved",
     .sweepable = true, .default_text = "16", .min = 2, .max = 1e9},
    {"read-percent", OPTION_COUNT, FIELD(read_percent), "The percentage of reads in --op mixed", .sweepable = true,
     .default_text = "50", .min = 1, .max = 99},
    {"memory", OPTION_CHOICE, FIELD(memory),
     "The location of the buffers; GPU I/O uses cufile, or else a pinned bounce buffer", .sweepable = true,
     .choices = CHOICES("host", "gpu")},
    {"route", OPTION_CHOICE, FIELD(route),
     "For a GPU: synchronous requests, I/O overlapped with copies, or cuFile's batches or streams", .sweepable = true,
     .choices = CHOICES("sync", "overlap", "batch", "stream")},
    DEVICE_OPTION_ROWS(FIELD(device)),
    {"unregistered", OPTION_FLAG, FIELD(unregistered), "Do not register GPU buffers with cuFile", .sweepable = true},
    {"offset", OPTION_BYTES, FIELD(offset), "The file offset of the first request, as after a header",
     .sweepable = true, .max = GIB},
    {"gap", OPTION_BYTES, FIELD(gap), "The bytes to skip after each request", .sweepable = true, .max = GIB},
    {"sync-call", OPTION_CHOICE, FIELD(sync_call), "The system call that syncs; fdatasync by default",
     .sweepable = true, .choices = CHOICES("fdatasync", "fsync")},
    {"writeback", OPTION_CHOICE, FIELD(writeback),
     "Before the final sync, flush dirty pages in windows (the default), or leave writeback to the kernel",
     .sweepable = true, .choices = CHOICES("windows", "kernel")},
    {"reopen", OPTION_FLAG, FIELD(reopen), "Close and reopen the file for each request", .sweepable = true},
    {"keep", OPTION_FLAG, FIELD(keep),
     "Leave the files in DIR/iohop-data, where a later --op read --keep verifies them", .unrecorded = true},
    {"file", OPTION_TEXT, FIELD(file), "Read this file or block device; nothing is written to it", .unrecorded = true,
     .value_name = "PATH"},
    {"dir", OPTION_TEXT, FIELD(dir), "The directory, as an alternative to the operand", .unrecorded = true,
     .value_name = "DIR"},
    {},
};
