// Properties of this host, and the resources available to this process.
#pragma once

#include <stdint.h>

const char *host_get_name();

// Returns null if unknown. The caller frees the result.
char *host_read_cpu_model();

// Both counts are 0 in a build without hwloc.
struct processor_counts {
    int package_count, core_count;
} host_count_processors(void);

int64_t host_get_total_memory();
int64_t numa_get_memory_size(int node);

// Returns the bytes that can be allocated without swapping or exceeding a cgroup limit.
int64_t host_get_available_memory();

// Returns the bytes that each of `rank_count` ranks on this host may spend on buffers of a default size: a fraction of
// the available memory, and of what RLIMIT_AS and RLIMIT_DATA leave.
int64_t host_get_buffer_budget(int rank_count);

// Divides that budget among `host_count` containers that measure concurrently on this machine.
void host_set_colocated_count(int host_count);

// Returns the number of CPUs that the affinity mask and the cgroup CPU quota permit, at least 1.
int host_count_usable_cpus();

// Returns the size of CPU 0's largest cache, or 0 if unknown.
int64_t host_get_cpu_cache_size();

// Whether other users are logged in. Always false inside a batch allocation.
bool host_has_other_users();
