// The memory hop of a check: copies by one core, by all cores of a NUMA node, and by those to the farthest NUMA node.
#include "check/hop.h"

#include "copy/pairs.h"
#include "machine/affinity.h"

struct check_numa_endpoints {
    int64_t local, farthest;
};

[[nodiscard]] static bool find_numa_endpoints(struct check_numa_endpoints *endpoints, struct error *err)
{
    struct device_list nodes;
    if (!device_list_for_backend(BACKEND_HOST, &nodes, err))
        return false;
    endpoints->local = endpoints->farthest = pairs_find_nearest_node(nodes.entries);
    int max_distance = 0;
    for (const struct device *node = nodes.entries; node < nodes.entries + nodes.count; node++) {
        int distance = device_find_path_from_node(node, (int)endpoints->local).distance;
        struct cpu_mask cpus = numa_get_cpus(node->index);
        // Skip NUMA nodes without CPUs: they may be GPU memory, which this hop must not allocate.
        if (distance > max_distance && cpu_mask_count_bits(&cpus) > 0) {
            max_distance = distance;
            endpoints->farthest = node->index;
        }
    }
    return true;
}

[[nodiscard]] static bool measure_memory_copy(struct check_context *check, int64_t source_node,
                                              int64_t destination_node, bool one_thread, struct error *err)
{
    return sweep_run_with_options(check->session, registry_find_benchmark(TEST_COPY),
                                  SETTINGS("backend", "host", "numa", format_exact_size(source_node).text, "gpu",
                                           format_exact_size(destination_node).text, "time-limit", "0.8",
                                           one_thread ? "threads" : nullptr, "1"),
                                  err);
}

[[nodiscard]] static bool check_memory(struct check_context *check, const char *, struct error *err)
{
    const struct group *world = check->session->world;
    struct check_numa_endpoints endpoints = {};
    if (!group_reduce_status(world, find_numa_endpoints(&endpoints, err), err))
        return false;
    group_broadcast_bytes(world, &endpoints, sizeof endpoints, 0);

    check_begin_step(check, check->low_load ? STEP_ON_PATH : STEP_PLAIN, "copy, one core");
    bool ok = measure_memory_copy(check, endpoints.local, endpoints.local, true, err);
    if (ok && !check->low_load) {
        check_begin_step(check, STEP_ON_PATH, "copy, a node's cores");
        ok = measure_memory_copy(check, endpoints.local, endpoints.local, false, err);
    }
    if (ok && endpoints.farthest != endpoints.local) {
        check_begin_step(check, STEP_PLAIN, "copy to the farthest node");
        ok = measure_memory_copy(check, endpoints.local, endpoints.farthest, check->low_load, err);
    }
    return ok;
}

const struct check_hop memory_hop = {HOP_MEMORY, .step_count = 2, .run = check_memory};
