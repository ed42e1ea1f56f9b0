#include "machine/affinity.h"

#include "base/text.h"
#include "machine/sysfs.h"

#include <sched.h>

int cpu_mask_count_bits(const struct cpu_mask *mask)
{
    return CPU_COUNT_S(sizeof *mask, (const cpu_set_t *)mask);
}

struct cpu_mask cpu_mask_parse_list(const char *list)
{
    struct cpu_mask mask = {};
    for (char *end; list && *list; list = *end == ',' ? end + 1 : nullptr) {
        long first = strtol(list, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = MAX(first, 0); cpu <= last && cpu < MAX_CPUS; cpu++)
            cpu_mask_set_bit(&mask, (int)cpu);
    }
    return mask;
}

char *cpu_mask_format_list(const struct cpu_mask *mask)
{
    char *list = xstrdup("");
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (cpu_mask_has_bit(mask, cpu) && !cpu_mask_has_bit(mask, cpu - 1))
            text_append(&list, ",", "%d", cpu);
        else if (cpu_mask_has_bit(mask, cpu) && !cpu_mask_has_bit(mask, cpu + 1))
            text_append(&list, "-", "%d", cpu);
    }
    return list;
}

static struct cpu_mask process_mask;

struct cpu_mask affinity_get_allowed_cpus()
{
    if (cpu_mask_count_bits(&process_mask) == 0)
        sched_getaffinity(0, sizeof process_mask, (cpu_set_t *)&process_mask);
    return process_mask;
}

void affinity_set_allowed_cpus(struct cpu_mask mask)
{
    affinity_bind_thread(&mask);
    sched_getaffinity(0, sizeof process_mask, (cpu_set_t *)&process_mask);
}

void affinity_bind_thread(const struct cpu_mask *mask)
{
    sched_setaffinity(0, sizeof *mask, (const cpu_set_t *)mask);
}

void affinity_pin_thread(int cpu)
{
    struct cpu_mask allowed = affinity_get_allowed_cpus(), mask = {};
    if (cpu_mask_has_bit(&allowed, cpu)) {
        cpu_mask_set_bit(&mask, cpu);
        affinity_bind_thread(&mask);
    }
}

struct cpu_mask numa_get_online_nodes()
{
    AUTO_FREE char *list = sysfs_read_line("/sys/devices/system/node/online");
    return cpu_mask_parse_list(list ?: "0");
}

struct cpu_mask numa_get_cpus(int node)
{
    AUTO_FREE char *list = sysfs_read_line("/sys/devices/system/node/node%d/cpulist", node);
    if (!list && node == 0)
        list = sysfs_read_line("/sys/devices/system/cpu/online");
    return cpu_mask_parse_list(list);
}

struct cpu_mask numa_get_allowed_cpus(int node)
{
    struct cpu_mask allowed = affinity_get_allowed_cpus();
    if (node >= 0) {
        struct cpu_mask local = numa_get_cpus(node);
        for (size_t i = 0; i < COUNT_OF(allowed.words); i++)
            allowed.words[i] &= local.words[i];
    }
    return allowed;
}

int numa_find_cpu_node(int cpu)
{
    struct cpu_mask nodes = numa_get_online_nodes();
    for (int node = 0; node < MAX_NUMA_NODES; node++) {
        if (cpu_mask_has_bit(&nodes, node)) {
            struct cpu_mask local = numa_get_cpus(node);
            if (cpu_mask_has_bit(&local, cpu))
                return node;
        }
    }
    return 0;
}

bool numa_validate_node(int node, struct error *err)
{
    struct cpu_mask allowed = numa_get_allowed_cpus(node);
    if (cpu_mask_count_bits(&allowed) > 0)
        return true;
    struct cpu_mask nodes = numa_get_online_nodes();
    AUTO_FREE char *list = cpu_mask_format_list(&nodes);
    if (!cpu_mask_has_bit(&nodes, node))
        return raise_usage_error(err, "there is no NUMA node %d; the online nodes are %s", node, list);
    return raise_usage_error(err, "NUMA node %d has no CPU in this process's affinity mask; see 'iohop topo'", node);
}

static bool is_first_core_sibling(int cpu, const struct cpu_mask *allowed)
{
    AUTO_FREE char *list = sysfs_read_line("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    struct cpu_mask siblings = cpu_mask_parse_list(list);
    for (int other = 0; other < cpu; other++)
        if (cpu_mask_has_bit(&siblings, other) && cpu_mask_has_bit(allowed, other))
            return false;
    return true;
}

void affinity_choose_cpus(int node, int skip_count, int worker_count, int *cpus)
{
    struct cpu_mask allowed = numa_get_allowed_cpus(node);
    int first_cpu = skip_count < 0 ? MAX(sched_getcpu(), 0) : 0, needed_count = MAX(skip_count, 0) + worker_count;
    int allowed_count = cpu_mask_count_bits(&allowed), core_count = 0, sibling_count = 0;
    AUTO_FREE int *core_cpus = xcalloc(2 * allowed_count, sizeof *core_cpus);
    int *sibling_cpus = core_cpus + allowed_count;
    for (int step = 0; step < MAX_CPUS && core_count < needed_count; step++) {
        int cpu = (first_cpu + step) % MAX_CPUS;
        if (cpu_mask_has_bit(&allowed, cpu) && is_first_core_sibling(cpu, &allowed))
            core_cpus[core_count++] = cpu;
        else if (cpu_mask_has_bit(&allowed, cpu))
            sibling_cpus[sibling_count++] = cpu;
    }
    for (int i = 0; i < worker_count; i++) {
        int index = (MAX(skip_count, 0) + i) % MAX(allowed_count, 1);
        cpus[i] = index < core_count ? core_cpus[index] : sibling_cpus[index - core_count];
    }
}
