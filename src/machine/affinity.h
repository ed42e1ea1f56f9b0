// CPU masks, NUMA nodes, and the affinity of worker threads.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

constexpr int MAX_CPUS = 8192;
constexpr int MAX_NUMA_NODES = 1024;

// A bit mask of CPU or NUMA node numbers, in the kernel's layout.
struct cpu_mask {
    uint64_t words[MAX_CPUS / 64];
};

static inline bool cpu_mask_has_bit(const struct cpu_mask *mask, int bit)
{
    return bit >= 0 && bit < MAX_CPUS && mask->words[bit / 64] >> bit % 64 & 1;
}

static inline void cpu_mask_set_bit(struct cpu_mask *mask, int bit)
{
    mask->words[bit / 64] |= UINT64_C(1) << bit % 64;
}

int cpu_mask_count_bits(const struct cpu_mask *mask);

// Convert from and to the kernel's list format, "0-3,8". A null `list` is the empty mask. The caller frees the string.
struct cpu_mask cpu_mask_parse_list(const char *list);
char *cpu_mask_format_list(const struct cpu_mask *mask);

// Returns the affinity mask that this process started with.
struct cpu_mask affinity_get_allowed_cpus();

// Replaces that mask with `mask`, within the cgroup's limits. Call it while no worker threads exist.
void affinity_set_allowed_cpus(struct cpu_mask mask);

// Restricts the calling thread to `mask`.
void affinity_bind_thread(const struct cpu_mask *mask);

// Restricts the calling thread to `cpu`, if that is in the allowed mask.
void affinity_pin_thread(int cpu);

// A kernel without NUMA support has only node 0.
struct cpu_mask numa_get_online_nodes();
struct cpu_mask numa_get_cpus(int node);
struct cpu_mask numa_get_allowed_cpus(int node); // a negative `node` selects all nodes
int numa_find_cpu_node(int cpu);

// Fails unless this process may run on a CPU of `node`. The error for an unknown node lists the online ones.
[[nodiscard]] bool numa_validate_node(int node, struct error *err);

// Fills `cpus` with a CPU of `node` (negative: any) for each worker, using all cores before any SMT sibling. The first
// skip_count choices are reserved for other ranks. A negative skip_count starts at the current CPU, so that concurrent
// runs do not contend for the same CPUs.
void affinity_choose_cpus(int node, int skip_count, int worker_count, int *cpus);
