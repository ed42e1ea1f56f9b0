#include "startup.h"

#include "environment.h"
#include "handle_table.h"
#include "kernel.h"
#include "profile/native/command_line.h"
#include "profile/native/job.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_COMMAND_SIZE = 1024;

// Another library's constructor may call a wrapper before handle_library_load() has received argv.
static char *const *get_program_arguments()
{
    extern void *__libc_stack_end; // points to argc, which argv follows
    return process.arguments ?: (char *const *)__libc_stack_end + 1;
}

static bool init_program_state()
{
    environment_save_variables();
    bool attached = spool_attach_process(get_program_arguments());
    environment_export_spool(attached);
    int *phase = attached ? kernel_allocate_pages(sizeof *phase) : nullptr;
    if (!phase)
        return false;
    madvise(phase, sizeof *phase, MADV_WIPEONFORK);
    *phase = PHASE_STARTING;
    __atomic_store_n(&process.phase, phase, __ATOMIC_RELEASE);
    process.origin_ns = spool->origin_ns;
    thread_create_exit_key();
    return true;
}

static bool add_process_entry(struct spool_log *log, const struct process_entry *parent)
{
    char strings[HOST_NAME_MAX + 1 + MAX_COMMAND_SIZE] = "";
    gethostname(strings, HOST_NAME_MAX);
    char *command = strchr(strings, '\0') + 1;
    // Programs overwrite their arguments, so a child takes its parent's copy.
    char *end = parent ? stpcpy(command, strchr(parent->strings, '\0') + 1)
                       : command + command_line_format_redacted(command, MAX_COMMAND_SIZE, get_program_arguments());
    struct process_entry *entry = log_begin_entry(log, ENTRY_PROCESS, sizeof *entry + (end + 1 - strings));
    if (!entry)
        return false;
    struct job_rank rank_info = parent ? (struct job_rank){parent->rank, parent->rank_count} : job_get_rank();
    entry->flags = parent ? PROCESS_FORKED : 0;
    entry->pid = getpid();
    entry->parent_pid = getppid();
    struct stat status;
    entry->pid_namespace = RAW_SYSCALL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0) ? 0 : status.st_ino;
    entry->rank = rank_info.rank;
    entry->rank_count = rank_info.rank_count;
    entry->start_ns = entry->end_ns = process.forked_ns ?: process_get_time_ns();
    entry->spool_bytes = process.initial_spool_bytes;
    memcpy(entry->strings, strings, end + 1 - strings);
    log_commit_entry(log, entry);
    process.entry = entry;
    return true;
}

static bool init_process_state(const struct stdio_functions *hooks)
{
    const struct process_entry *parent = process.entry;
    if (spool ? !parent : !init_program_state())
        return false;
    process.entry = nullptr;
    process.generation++;
    process.number = __atomic_fetch_add(&spool->process_count, 1, __ATOMIC_RELAXED);
    process.memory_bytes = process.initial_spool_bytes = 0;
    tls.vforked = false;
    struct spool_log log = {.kind = BLOCK_ENTRIES};
    if (!add_process_entry(&log, parent) || !thread_init_first_state(&log))
        return false;
    process.forked_ns = 0;
    if (parent)
        handle_table_clear_items();
    else if (!stdio_install_hooks(hooks))
        process.entry->flags |= PROCESS_STDIO_UNHOOKED;
    return true;
}

COLD bool startup_begin_recording(const struct stdio_functions *hooks)
{
    // `environ` is null while the loader runs the program's preinit functions.
    if (tls.starting || (!environ && !spool) || *process.phase == PHASE_OFF)
        return false;
    PRESERVE_ERRNO;
    int cancel_state;
    uint64_t signal_mask = kernel_block_signals();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tls.starting = true;
    if (__sync_bool_compare_and_swap(process.phase, PHASE_NEW, PHASE_STARTING)) {
        enum recorder_phase new_phase = init_process_state(hooks) ? PHASE_RECORDING : PHASE_OFF;
        __atomic_store_n(process.phase, new_phase, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(__atomic_load_n(&process.phase, __ATOMIC_ACQUIRE), __ATOMIC_ACQUIRE) == PHASE_STARTING)
        sched_yield();
    tls.starting = false;
    pthread_setcancelstate(cancel_state, nullptr);
    kernel_restore_signals(signal_mask);
    return *process.phase == PHASE_RECORDING;
}
