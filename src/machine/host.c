#include "machine/host.h"

#include "base/memory.h"
#include "base/units.h"
#include "machine/affinity.h"
#include "machine/sysfs.h"

#include <errno.h>
#include <math.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <utmpx.h>

#ifdef HAVE_HWLOC
#include <hwloc.h>
#endif

const char *host_get_name()
{
    static struct utsname system;
    if (!*system.nodename)
        uname(&system);
    return system.nodename;
}

char *host_read_cpu_model()
{
    return sysfs_read_field("model name", "/proc/cpuinfo");
}

struct processor_counts host_count_processors()
{
    struct processor_counts counts = {};
#ifdef HAVE_HWLOC
    if (*sysfs_get_root())
        setenv("HWLOC_FSROOT", sysfs_get_root(), 1);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return counts;
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
    if (hwloc_topology_load(topology) == 0)
        counts = (struct processor_counts){hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PACKAGE),
                                           hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE)};
    hwloc_topology_destroy(topology);
    if (*sysfs_get_root())
        unsetenv("HWLOC_FSROOT"); // drivers that use hwloc must see the real topology
#endif
    return counts;
}

// Converts a field such as "16384 kB" to bytes. Returns 0 if it is null or out of range.
static int64_t parse_meminfo_field(const char *text)
{
    int64_t kibibytes = strtoll(text ?: "", nullptr, 10);
    return kibibytes > 0 && kibibytes < 1024 * TIB ? kibibytes * KIB : 0;
}

int64_t host_get_total_memory()
{
    AUTO_FREE char *total = sysfs_read_field("MemTotal", "/proc/meminfo");
    return parse_meminfo_field(total);
}

int64_t numa_get_memory_size(int node)
{
    AUTO_FREE char *total = sysfs_read_field("MemTotal", "/sys/devices/system/node/node%d/meminfo", node);
    return !total && node == 0 ? host_get_total_memory() : parse_meminfo_field(total);
}

// Returns the minimum of read_limit over this process's cgroup and its ancestors. cgroup v1 has one hierarchy per
// controller; v2 has a unified hierarchy.
static double find_min_cgroup_limit(const char *controller, const char *v1_label,
                                    double (*read_limit)(const char *directory))
{
    AUTO_FREE char *v1 = sysfs_read_field(v1_label, "/proc/self/cgroup");
    AUTO_FREE char *v2 = v1 ? nullptr : sysfs_read_field("0::", "/proc/self/cgroup");
    const char *path = v1 ? strchrnul(v1, '/') : v2 ?: "";
    AUTO_FREE char *directory = xasprintf("/sys/fs/cgroup/%s%s", v1 ? controller : ".", path);
    const char *relative_path = directory + strlen(directory) - strlen(path);
    double min_limit = read_limit(directory);
    for (char *slash; (slash = strrchr(relative_path, '/'));) {
        *slash = '\0';
        min_limit = fmin(min_limit, read_limit(directory));
    }
    return min_limit;
}

static double read_memory_statistic(const char *directory, const char *label)
{
    AUTO_FREE char *text = sysfs_read_field(label, "%s/memory.stat", directory);
    return strtod(text ?: "", nullptr);
}

// Returns the cgroup's limit minus the usage that the kernel cannot reclaim. tmpfs pages cannot be reclaimed: v2 counts
// them in "file", and v1 on the anonymous lists. Above memory.high, the kernel throttles allocations.
static double read_cgroup_memory_headroom(const char *directory)
{
    int64_t v1_limit = sysfs_read_integer(INT64_MAX, "%s/memory.limit_in_bytes", directory),
            v2_limit = MIN(sysfs_read_integer(INT64_MAX, "%s/memory.max", directory),
                           sysfs_read_integer(INT64_MAX, "%s/memory.high", directory));
    if (MIN(v1_limit, v2_limit) > 1024 * TIB)
        return INFINITY;
    double usage = v1_limit < v2_limit
                       ? (double)sysfs_read_integer(0, "%s/memory.usage_in_bytes", directory) -
                             (double)sysfs_read_integer(0, "%s/memory.kmem.usage_in_bytes", directory) -
                             read_memory_statistic(directory, "total_inactive_file ") -
                             read_memory_statistic(directory, "total_active_file ")
                       : (double)sysfs_read_integer(0, "%s/memory.current", directory) -
                             read_memory_statistic(directory, "slab_reclaimable ") -
                             read_memory_statistic(directory, "file ") + read_memory_statistic(directory, "shmem ");
    return fmax((double)MIN(v1_limit, v2_limit) - fmax(usage, 0), 0);
}

static double read_cgroup_cpu_quota(const char *directory)
{
    AUTO_FREE char *v2 = sysfs_read_line("%s/cpu.max", directory); // "QUOTA PERIOD" or "max PERIOD"
    char *rest;
    double quota = v2 ? strtod(v2, &rest) : (double)sysfs_read_integer(0, "%s/cpu.cfs_quota_us", directory);
    if (quota <= 0)
        return INFINITY;
    return quota / (v2 ? strtod(rest, nullptr) : (double)sysfs_read_integer(100000, "%s/cpu.cfs_period_us", directory));
}

int64_t host_get_available_memory()
{
    double limit = find_min_cgroup_limit("memory", ":memory:", read_cgroup_memory_headroom);
    AUTO_FREE char *available = sysfs_read_field("MemAvailable", "/proc/meminfo");
    return (int64_t)fmin((double)parse_meminfo_field(available), limit);
}

// Returns the soft limit on `resource` minus the usage in field `label` of /proc/self/status.
static double read_rlimit_headroom(int resource, const char *label)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    AUTO_FREE char *usage = sysfs_read_field(label, "/proc/self/status");
    return fmax((double)limit.rlim_cur - (double)parse_meminfo_field(usage), 0);
}

static int colocated_host_count = 1;

void host_set_colocated_count(int host_count)
{
    colocated_host_count = host_count;
}

// Address space has the wider margin because each thread also reserves a stack and a malloc arena.
int64_t host_get_buffer_budget(int rank_count)
{
    double address_space = fmin(read_rlimit_headroom(RLIMIT_AS, "VmSize"), read_rlimit_headroom(RLIMIT_DATA, "VmData"));
    return (int64_t)fmin((double)host_get_available_memory() / 2 / colocated_host_count / rank_count,
                         address_space / 4);
}

int host_count_usable_cpus()
{
    struct cpu_mask allowed = affinity_get_allowed_cpus();
    double quota = fmin(find_min_cgroup_limit("cpu", ":cpu,cpuacct:", read_cgroup_cpu_quota),
                        find_min_cgroup_limit("cpu", ":cpu:", read_cgroup_cpu_quota));
    return (int)fmax(1, fmin(cpu_mask_count_bits(&allowed), floor(quota)));
}

int64_t host_get_cpu_cache_size()
{
    int64_t max_size = 0;
    for (int index = 0; index < 5; index++) {
        int64_t size = sysfs_read_integer(0, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
        max_size = MAX(max_size, size * KIB);
    }
    return max_size;
}

bool host_has_other_users()
{
    static const char *const job_variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"};
    for (size_t i = 0; i < COUNT_OF(job_variables); i++)
        if (getenv(job_variables[i]))
            return false;

    const struct passwd *user = getpwuid(getuid());
    const char *user_name = getenv("SUDO_USER") ?: user ? user->pw_name : "";
    AUTO_FREE char *utmp_path = xasprintf("%s/var/run/utmp", sysfs_get_root());
    bool has_other_user = false;
    utmpxname(utmp_path);
    for (const struct utmpx *login; !has_other_user && (login = getutxent());)
        has_other_user = login->ut_type == USER_PROCESS &&
                         strncmp(login->ut_user, user_name, sizeof login->ut_user) != 0 &&
                         (kill(login->ut_pid, 0) == 0 || errno == EPERM);
    endutxent();
    return has_other_user;
}
