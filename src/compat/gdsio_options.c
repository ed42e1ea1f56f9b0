#include "compat/gdsio_options.h"

#include "compat/binary_size.h"
#include "machine/affinity.h"
#include "storage/io_params.h"

#include <string.h>

#define JOB_FIELD(name) offsetof(struct gdsio_job, name)
#define RUN_FIELD(name) offsetof(struct gdsio_config, name)

const struct option_spec gdsio_job_options[] = {
    {"filename", OPTION_TEXT, JOB_FIELD(file), "Start a job on this file, which its threads share", 'f',
     .value_name = "FILE"},
    {"directory", OPTION_TEXT, JOB_FIELD(directory), "Start a job on gdsio.0, gdsio.1 ... in this directory", 'D',
     .value_name = "DIR"},
    {"rdma_url", OPTION_TEXT, JOB_FIELD(rdma_url), .short_name = 'P'},
    {"gpu_dev_id", OPTION_COUNT, JOB_FIELD(gpu), "The job's GPU", 'd', .max = 1023},
    {"numa_node", OPTION_COUNT, JOB_FIELD(numa), "The job's NUMA node (default: the GPU's)", 'n',
     .max = MAX_NUMA_NODES - 1},
    {"num_threads", OPTION_COUNT, JOB_FIELD(threads), "The job's threads; for -x 6 and 7, its queue depth", 'w',
     .min = 1, .max = MAX_IO_THREADS},
    {"size", OPTION_BYTES, JOB_FIELD(size), "The bytes to access in each file (default: the whole file)", 's', .min = 1,
     .max = 1024.0 * TIB},
    {"start_offset", OPTION_BYTES, JOB_FIELD(offset), "The start offset in each file", 'o', .max = 1024.0 * TIB},
    {},
};

const struct option_spec gdsio_run_options[] = {
    {"xfer_type", OPTION_COUNT, RUN_FIELD(transfer),
     "0 cuFile, 1 to the host only, 2 through the host, 3 the same overlapped, 4 through the page "
     "cache, 5 cuFile on streams, 6 cuFile batches, 7 a queue of streams",
     'x', .max = GDSIO_BATCH_STREAM},
    {"rw", OPTION_TEXT, RUN_FIELD(io_type_text), "0 read, 1 write, 2 random read, 3 random write", 'I',
     .value_name = "N"},
    {"bs", OPTION_TEXT, RUN_FIELD(io_size_text), "The size of a request, or MIN:MAX:STEP (default 1M)", 'i',
     .value_name = "BYTES"},
    {"runtime", OPTION_SECONDS, RUN_FIELD(seconds), "Run this long, instead of one pass", 'T', .max = 30 * 86400},
    {"do_verify", OPTION_FLAG, RUN_FIELD(verify), "Verify every byte; written data is then read back", 'V'},
    {"skip_bufregister", OPTION_FLAG, RUN_FIELD(unregistered), "Do not register the buffers", 'b'},
    {"random_seed", OPTION_COUNT, RUN_FIELD(seed), "The seed of random offsets", 'k'},
    {"alignment_size", OPTION_BYTES, RUN_FIELD(alignment), "Random offsets are multiples of this", 'a', .max = TIB},
    {"unaligned_random", OPTION_FLAG, RUN_FIELD(unaligned), "Do not align random offsets", 'U'},
    {"fill_random", OPTION_FLAG, RUN_FIELD(random_data), "Accepted; the data is always random", 'R'},
    {"refill_buffer", OPTION_FLAG, RUN_FIELD(refill), "Refill the GPU buffer before every write", 'F'},
    {"mem_type", OPTION_COUNT, RUN_FIELD(memory_type), "0 or 1 GPU memory; 2 to 4 host memory, for -x 1", 'm',
     .max = 4},
    {"batch_size", OPTION_COUNT, RUN_FIELD(batch_size), "The queue depth of each thread, for -x 6 and 7", 'B', .min = 1,
     .max = MAX_QUEUE_DEPTH},
    {"mixed_rd_wr_percentage", OPTION_COUNT, RUN_FIELD(read_percent),
     "Mix reads and writes, with this percentage of reads", 'M', .max = 100},
    {"enable_nvlinks", OPTION_FLAG, RUN_FIELD(nvlinks), "Accepted; cufile.json decides the routing", 'p'},
    {"per_job_stats", OPTION_FLAG, RUN_FIELD(per_job), "Also print per-job statistics", 'J'},
    {"name", OPTION_TEXT, RUN_FIELD(name)},
    {},
};

[[nodiscard]] static bool parse_io_type(struct gdsio_config *config, struct error *err)
{
    const struct option_spec names = {.type = OPTION_CHOICE,
                                      .choices = CHOICES("0", "1", "2", "3", "read", "write", "randread", "randwrite")};
    union option_value value;
    if (!option_parse_value(&names, config->io_type_text, &value, err))
        return false;
    config->io_type = value.choice % 4;
    return true;
}

[[nodiscard]] static bool parse_io_size(struct gdsio_config *config, struct error *err)
{
    const struct option_spec size = {.type = OPTION_BYTES, .min = 1, .max = 64.0 * GIB};
    AUTO_FREE char *copy = xstrdup(config->io_size_text);
    union option_value parts[3] = {};
    size_t count = 0;
    char *rest = copy;
    while (rest && count < COUNT_OF(parts))
        if (!option_parse_value(&size, compat_make_size_binary(strsep(&rest, ":")), &parts[count++], err))
            return false;
    if (rest || count == 2 || (count == 3 && parts[0].integer > parts[1].integer))
        return raise_usage_error(err, "'%s' is neither a size nor MIN:MAX:STEP", config->io_size_text);
    config->min_size = parts[0].integer;
    config->max_size = parts[count > 1].integer;
    config->size_step = count > 1 ? parts[2].integer : 0;
    return !config->size_step || (config->max_size - config->min_size) / config->size_step < MIB ||
           raise_usage_error(err, "'%s' has more than a million sizes", config->io_size_text);
}

bool gdsio_set_option(const struct option_spec *option, const char *text, void *object, struct error *err)
{
    union option_value value;
    if (!option_parse_value(option, option->type == OPTION_BYTES ? compat_make_size_binary(text) : text, &value, err))
        return false;
    option_store_value(option, value, object);
    return option->short_name == 'I'   ? parse_io_type(object, err)
           : option->short_name == 'i' ? parse_io_size(object, err)
                                       : true;
}

struct gdsio_job *gdsio_add_job(struct gdsio_config *config)
{
    struct gdsio_job *job = APPEND(config->jobs, config->job_count);
    for (const struct option_spec *option = gdsio_job_options; option->name; option++)
        option_store_value(option, option_get_unset_value(option), job);
    return job;
}
