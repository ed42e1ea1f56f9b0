#include "lifecycle.h"

#include "async.h"
#include "cpu_timer.h"
#include "environment.h"
#include "profile/native/job.h"

#include <link.h>
#include <pthread.h>
#include <string.h>

static int store_library_count(struct dl_phdr_info *object, size_t, void *)
{
    process.entry->library_count = object->dlpi_adds;
    return 1;
}

// A pthread_atfork() handler. MADV_WIPEONFORK covers forks that bypass it, but requires Linux 4.14.
static void reset_phase_after_fork()
{
    *process.phase = PHASE_NEW;
    process.forked_ns = process_get_time_ns();
    cpu_timer_restart_after_fork();
}

[[gnu::constructor]] static void handle_library_load(int, char **argv)
{
    process.arguments = argv;
    if (call_ensure_recording()) {
        dl_iterate_phdr(store_library_count, nullptr);
        pthread_atfork(descriptor_share_all, nullptr, reset_phase_after_fork);
        cpu_timer_start_process();
    }
    environment_remove_added_variables();
}

void lifecycle_set_process_state(enum process_state state, const char *exec_path)
{
    if (process_is_vfork_child() || !call_ensure_recording())
        return;
    PRESERVE_ERRNO;
    struct process_entry *entry = process.entry;
    if (state == PROCESS_EXITED && entry->state != PROCESS_EXITED) {
        async_complete_pending_requests();
        descriptor_reload_all_layouts();
        // Without an iohop supervisor, the root process reads the kernel's I/O counters for itself and its children.
        uint64_t bytes[2];
        if (environment_root_pid == entry->pid && job_read_io_counters("/proc/self/io", bytes))
            spool_add_kernel_bytes(spool, bytes);
    }
    if (state == PROCESS_REPLACED)
        spool_check_access();
    process_update_usage();
    size_t length = strlen(exec_path), suffix_length = MIN(length, sizeof entry->exec_path - 1);
    memcpy(entry->exec_path, exec_path + length - suffix_length, suffix_length + 1);
    entry->state = state;
}

// Recording continues afterwards, for later destructors and the final stdio flush.
[[gnu::destructor]] static void handle_library_unload()
{
    // After a fork, the loader's lock may be held by a thread that does not exist in the child.
    if (call_ensure_recording() && !(process.entry->flags & PROCESS_FORKED))
        dl_iterate_phdr(store_library_count, nullptr);
    lifecycle_set_process_state(PROCESS_EXITED, "");
}

// Without this option, a program built with AddressSanitizer aborts when another library is preloaded.
WRAP(const char *, __asan_default_options, void)
{
    return "verify_asan_link_order=0";
}
