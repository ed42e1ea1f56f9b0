#include "process.h"

#include <sys/resource.h>
#include <unistd.h>

constexpr int SECTOR_SIZE = 512;

static int initial_phase;
struct recorder_process process = {.phase = &initial_phase};
thread_local struct recorder_tls tls;

void process_account_memory(size_t bytes)
{
    __atomic_fetch_add(&process.memory_bytes, bytes, __ATOMIC_RELAXED);
}

bool process_update_vfork_flag()
{
    return tls.vforked = process.entry && getpid() != process.entry->pid;
}

void process_update_usage()
{
    struct process_entry *entry = process.entry;
    struct rusage usage;
    if (process_is_vfork_child() || getrusage(RUSAGE_SELF, &usage))
        return;
    entry->cpu_ns = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * INT64_C(1000000000) +
                    (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
    entry->major_faults = usage.ru_majflt;
    entry->device_bytes[OP_READ] = usage.ru_inblock * SECTOR_SIZE;
    entry->device_bytes[OP_WRITE] = usage.ru_oublock * SECTOR_SIZE;
    entry->end_ns = process_get_time_ns();
}
