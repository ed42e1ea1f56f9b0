#include "copy/params.h"

#include "machine/device_path.h"

#define FIELD(name) offsetof(struct copy_params, name)

const char *const copy_direction_names[] = {"h2d", "d2h", "both", "peer", nullptr};

// Options that require new buffers come first, so they vary slowest in a sweep.
static const struct option_spec endpoint_options[] = {
    DEVICE_OPTION_ROWS(FIELD(device)),
    {"peer", OPTION_COUNT, FIELD(peer), "The peer GPU (default: each other GPU)", .sweepable = true, .max = 1023},
    {"direction", OPTION_CHOICE, FIELD(direction),
     "Host to device, device to host, both at once, or GPU to GPU (default: the first two)", .sweepable = true,
     .choices = copy_direction_names},
    {"duplex", OPTION_FLAG, FIELD(duplex), "Also copy in the opposite direction at the same time", .sweepable = true},
    {"parallel", OPTION_FLAG, FIELD(parallel), "Run all pairs concurrently, not sequentially", .sweepable = true},
    {"pageable", OPTION_FLAG, FIELD(pageable), "Use pageable instead of pinned host memory", .sweepable = true},
    {"threads", OPTION_COUNT, FIELD(threads),
     "Threads for each direction, each with its own buffers (default 1; for host, every CPU)", .sweepable = true,
     .min = 1, .max = 1024},
    {},
};

static const struct option_spec size_options[] = {
    {"volume", OPTION_BYTES, FIELD(volume),
     "The size of the buffer that a thread's copies cycle through (default: --size; for host, much larger than the "
     "CPU caches)",
     .sweepable = true, .min = 1, .max = 16 * TIB},
    {"size", OPTION_BYTES, FIELD(size), "The size of one copy (default 1K..512M; for host, 64M if memory allows)",
     .sweepable = true, .min = 1, .max = 16 * TIB},
    {},
};

static const struct option_spec filter_and_repeat_options[] = {
    {"pci", OPTION_TEXT, FIELD(pci), "Only the GPUs at these PCI addresses", .unrecorded = true,
     .value_name = "ADDRESS,..."},
    {"device-id", OPTION_TEXT, FIELD(device_id), "Only GPUs with these PCI device ids, such as 0x74a1",
     .unrecorded = true, .value_name = "ID,..."},
    {"link", OPTION_CHOICE, FIELD(link), "Only pairs whose every hop is of this type", .unrecorded = true,
     .choices = link_type_names},
    {"nearest", OPTION_FLAG, FIELD(nearest), "Pair each GPU only with its own NUMA node", .unrecorded = true},
    {"count", OPTION_COUNT, FIELD(round_count), "Run the whole sweep this many times", .unrecorded = true,
     .default_text = "1", .min = 1, .max = 100000},
    {"wait", OPTION_SECONDS, FIELD(wait_seconds), "The delay between the rounds of --count", .unrecorded = true,
     .max = 86400},
    {"interval", OPTION_SECONDS, FIELD(interval), "Print a running average this often", .unrecorded = true,
     .min = 0.001, .max = 86400},
    {},
};

const option_table copy_option_tables[] = {endpoint_options, measure_option_table, size_options,
                                           filter_and_repeat_options, nullptr};
