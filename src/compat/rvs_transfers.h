// The transfers that an RVS action selects, named as RVS names them.
#pragma once

#include "compat/rvs_config.h"
#include "copy/pairs.h"

// The totals for one size in one direction, over all repeats.
struct rvs_counters {
    double bytes, seconds;
};

struct rvs_transfer {
    struct copy_flow flow;
    struct device_path path;
    const char *label; // "[CPU:: 0] [GPU:: 2 - 50599 - 0000:03:00.0]"

    struct rvs_counters (*counters)[2]; // for each size, the flow and its reverse
    double wall_seconds;
    const char *failure; // an error message, or null
};

struct rvs_transfers {
    LIST_MEMBERS(struct rvs_transfer);
};

// `indexes` further restricts the action's device filter. Fails if nothing matches. Free `transfers` even on failure.
[[nodiscard]] bool rvs_select_transfers(const struct rvs_action *action, const struct device_list *devices,
                                        const struct rvs_list *indexes, struct rvs_transfers *transfers,
                                        struct error *err);
void rvs_free_transfers(struct rvs_transfers *transfers);

// The id that AMD's driver (KFD) assigns to a GPU; for any other device, its index.
int64_t rvs_get_gpu_id(const struct device *device);

// "[GPU:: 2 - 50599 - 0000:03:00.0]". Interned.
const char *rvs_format_gpu_name(const struct device *device);
