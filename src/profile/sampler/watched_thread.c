#include "profile/sampler/watched_thread.h"

#include "base/memory.h"
#include "profile/model.h"
#include "profile/sampler/procfs.h"
#include "profile/sampler/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_KEPT_DESCRIPTOR = 512; // well below the usual limit of 1,024
constexpr int64_t MAX_CPU_SAMPLE_DELAY_NS = 2000000000;

// Blocked time in which the thread is never seen blocked is a hypervisor's or a CPU quota's.
constexpr int MAX_UNSEEN_BLOCKED_POLLS = 6;

// Adds the time since the last poll to the unassigned totals. Returns false if the thread has exited.
static bool read_scheduler_times(struct sampling_context *context, pid_t pid, struct watched_thread *thread,
                                 bool *has_run)
{
    char text[96] = {}, *next = text;
    if ((thread->schedstat_fd >= 0
             ? pread(thread->schedstat_fd, text, sizeof text - 1, 0)
             : procfs_read_file(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, thread->tid)) <= 0)
        return false;
    int64_t cpu_ns = strtoll(next, &next, 10), runnable_ns = cpu_ns + strtoll(next, &next, 10); // plus the run queue's
    context->observed_cpu_ns += thread->slice_count ? cpu_ns - thread->cpu_ns : 0;
    thread->cpu_ns = cpu_ns;
    int64_t slice_count = strtoll(next, &next, 10), increase_ns = MAX(runnable_ns - thread->runnable_ns, 0);
    *has_run = increase_ns || slice_count != thread->slice_count;
    thread->unassigned_runnable_ns += increase_ns;
    thread->unassigned_blocked_ns += context->now_ns - thread->polled_ns - increase_ns;
    thread->runnable_ns = runnable_ns;
    thread->slice_count = slice_count;
    thread->polled_ns = context->now_ns;
    thread->active_ns = *has_run ? context->now_ns : thread->active_ns;
    return true;
}

// Moves as much of `*unassigned_ns` as has elapsed into a sample.
static void assign_time(struct sample_set *set, struct watched_thread *thread, struct thread_sample sample,
                        int64_t *unassigned_ns)
{
    sample.thread = thread->index;
    sample.start_ns = thread->assigned_until_ns;
    sample.ns = MIN(*unassigned_ns, thread->polled_ns - thread->assigned_until_ns);
    if (sample.ns <= 0)
        return;
    *unassigned_ns -= sample.ns;
    thread->assigned_until_ns += sample.ns;
    struct thread_sample *last = thread->last_sample_index ? &set->samples[thread->last_sample_index - 1] : nullptr;
    constexpr size_t KEY_OFFSET = offsetof(struct thread_sample, thread);
    if (last && !memcmp((char *)last + KEY_OFFSET, (char *)&sample + KEY_OFFSET, sizeof sample - KEY_OFFSET)) {
        last->ns += sample.ns;
    } else {
        *APPEND(set->samples, set->sample_count) = sample;
        thread->last_sample_index = set->sample_count;
    }
}

static void assign_part_of_time(struct sample_set *set, struct watched_thread *thread, struct thread_sample sample,
                                int64_t *unassigned_ns, int64_t part_ns)
{
    *unassigned_ns -= part_ns;
    assign_time(set, thread, sample, &part_ns);
    *unassigned_ns += part_ns;
}

struct watched_thread thread_begin_watch(struct sampling_context *context, const struct watched_process *process,
                                         pid_t tid, int64_t earliest_start_ns)
{
    struct sample_set *set = context->set;
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/schedstat", process->pid, tid);
    struct watched_thread thread = {tid,
                                    set->thread_count,
                                    open(path, O_RDONLY | O_CLOEXEC),
                                    .first_seen_ns = context->now_ns,
                                    .active_ns = context->now_ns,
                                    .last_running.is_on_cpu = true};
    if (thread.schedstat_fd > MAX_KEPT_DESCRIPTOR) {
        close(thread.schedstat_fd);
        thread.schedstat_fd = -1;
    }
    *APPEND(set->threads, set->thread_count) = (struct sampled_thread){process->index, .tid = tid};
    read_scheduler_times(context, process->pid, &thread, &(bool){});
    thread.unassigned_runnable_ns = CLAMP(context->now_ns - earliest_start_ns, 0, thread.runnable_ns);
    thread.unassigned_blocked_ns = 0;
    thread.assigned_until_ns = context->now_ns - thread.unassigned_runnable_ns;
    thread.polled_ns = context->now_ns;
    return thread;
}

void thread_end_watch(struct sampling_context *context, struct watched_thread *thread)
{
    assign_time(context->set, thread, thread->last_running, &thread->unassigned_runnable_ns);
    if (thread->last_blocked.state != THREAD_RUNNING)
        assign_time(context->set, thread, thread->last_blocked, &thread->unassigned_blocked_ns);
    if (thread->schedstat_fd >= 0)
        close(thread->schedstat_fd);
}

static uint32_t read_python_stack(struct sampling_context *context, struct watched_process *process,
                                  struct watched_thread *thread)
{
    if (!process->python.layout.minor_version)
        return EMPTY_STACK;
    uint32_t stack = thread->python_state ? python_read_stack(&process->python, thread->python_state, context->set) : 0;
    if (stack == EMPTY_STACK && context->now_ns >= thread->next_python_search_ns) {
        // Most threads without a state never get one, so they are looked up at growing intervals.
        thread->next_python_search_ns = context->now_ns + (context->now_ns - thread->first_seen_ns) / 4;
        thread->python_state = python_find_thread_state(&process->python, thread->tid);
        stack = thread->python_state ? python_read_stack(&process->python, thread->python_state, context->set) : 0;
    }
    return stack;
}

// Returns the letter that ps shows, and stores the thread's name.
static char read_state_letter(struct sampling_context *context, pid_t pid, const struct watched_thread *thread)
{
    char text[512];
    procfs_read_file(text, sizeof text, "/proc/%d/task/%d/stat", pid, thread->tid);
    char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end)
        return 'X';
    *name_end = '\0';
    context->set->threads[thread->index].name = sample_set_add_string(context->set, name + 1);
    return name_end[2];
}

// Returns whether the thread is blocked, and if so describes it. The kernel shows "running", "-1 SP PC" outside a
// system call, or the call's number, arguments, SP and PC.
static bool observe_blocked_state(struct sampling_context *context, struct watched_process *process,
                                  struct watched_thread *thread, struct thread_sample *sample)
{
    char text[256], *next = text;
    if (procfs_read_file(text, sizeof text, "/proc/%d/task/%d/syscall", process->pid, thread->tid) < 0) {
        bool is_refused = errno == EACCES || errno == EPERM;
        char letter = read_state_letter(context, process->pid, thread);
        *process_get_flags(context, process) |= is_refused && !strchr("XZ", letter) ? SAMPLED_NO_PERMISSION : 0;
        *sample = (struct thread_sample){.state = letter == 'D' ? THREAD_IN_FILE_CALL : THREAD_WAITING_FOR_OTHER,
                                         .call = CALL_OTHER};
        return letter != 'R';
    }
    if (*text == 'r')
        return false;
    long number = strtol(next, &next, 10);
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT] = {};
    for (int i = 0; number >= 0 && i < SYSCALL_ARGUMENT_COUNT; i++)
        arguments[i] = strtoull(next, &next, 16);
    struct stack_copy stack = {
        .registers.sp = strtoull(next, &next, 16), .bytes = context->stack_bytes, .pid = process->pid};
    stack.registers.pc = strtoull(next, &next, 16);
    *sample = (struct thread_sample){.state = THREAD_WAITING_FOR_OTHER};
    if (number >= 0)
        syscall_describe_blocked(process->pid, number, arguments, context->set, sample);
    else if (stack.registers.pc && strchr("DR", read_state_letter(context, process->pid, thread)))
        sample->state = THREAD_IN_PAGE_FAULT;
    sample->python_stack = read_python_stack(context, process, thread);
    sample->native_stack = process_read_native_stack(context, process, stack);
    if (sample->state == THREAD_IN_FILE_CALL && sample->call < DIRECTION_COUNT)
        process->transfers.last_paths[sample->call] = sample->path;
    return true;
}

// A runtime's other threads, such as Go's scheduler, use kernel time too. A call's bytes are counted when it returns.
static bool is_transferring_bytes(pid_t pid, struct watched_thread *thread)
{
    constexpr int64_t MAX_CALL_NS = 50000000;
    char text[512];
    procfs_read_file(text, sizeof text, "/proc/%d/task/%d/io", pid, thread->tid);
    int64_t bytes = procfs_parse_field(text, "rchar:") + procfs_parse_field(text, "wchar:");
    thread->transferred_ns = bytes != thread->transferred_bytes ? thread->polled_ns : thread->transferred_ns;
    thread->transferred_bytes = bytes;
    return bytes && thread->polled_ns - thread->transferred_ns <= MAX_CALL_NS;
}

// Without CPU samples, the kernel's share of the CPU time of a thread that is moving a file's bytes counts as calls on
// that file, such as reads from the page cache.
static void assign_kernel_time(struct sample_set *set, const struct watched_process *process,
                               struct watched_thread *thread)
{
    constexpr int FIELDS_BEFORE_USER_TIME = 12; // counted from the end of the name
    char text[512];
    procfs_read_file(text, sizeof text, "/proc/%d/task/%d/stat", process->pid, thread->tid);
    char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_BEFORE_USER_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return;
    int64_t user_ticks = strtoll(field, &field, 10), kernel_ticks = strtoll(field, &field, 10);
    int64_t kernel_increase = kernel_ticks - thread->kernel_ticks;
    int64_t total_increase = kernel_increase + user_ticks - thread->user_ticks;
    if (total_increase > 0)
        thread->kernel_fraction = (double)kernel_increase / (double)total_increase;
    thread->user_ticks = user_ticks;
    thread->kernel_ticks = kernel_ticks;
    struct thread_sample sample = {.python_stack = thread->last_running.python_stack,
                                   .path = process->transfers.largest.path,
                                   .state = THREAD_IN_FILE_CALL,
                                   .call = process->transfers.largest.direction,
                                   .is_on_cpu = true};
    assign_part_of_time(set, thread, sample, &thread->unassigned_runnable_ns,
                        (int64_t)(thread->kernel_fraction * (double)thread->unassigned_runnable_ns));
}

bool thread_poll_state(struct sampling_context *context, struct watched_process *process, struct watched_thread *thread)
{
    struct sample_set *set = context->set;
    int64_t interval_ns = context->now_ns - thread->polled_ns;
    bool has_run;
    if (!read_scheduler_times(context, process->pid, thread, &has_run))
        return false;
    if (has_run && !set->threads[thread->index].name) // a thread names itself once it runs
        read_state_letter(context, process->pid, thread);
    struct thread_sample sample = thread->last_blocked;
    bool is_blocked = (thread->was_blocked && !has_run) || observe_blocked_state(context, process, thread, &sample);
    if (*process_get_flags(context, process) & SAMPLED_NO_CPU_STACKS) {
        if (!is_blocked)
            thread->last_running.python_stack = read_python_stack(context, process, thread);
        if (has_run && process->transfers.largest.path && is_transferring_bytes(process->pid, thread))
            assign_kernel_time(set, process, thread);
        assign_time(set, thread, thread->last_running, &thread->unassigned_runnable_ns);
    } else if (thread->unassigned_runnable_ns > MAX_CPU_SAMPLE_DELAY_NS) {
        assign_time(set, thread, thread->last_running, &thread->unassigned_runnable_ns);
    }
    if (is_blocked && thread->was_blocked && has_run) // the earlier wait ended at some time since the last poll
        assign_part_of_time(set, thread, thread->last_blocked, &thread->unassigned_blocked_ns,
                            MIN(thread->unassigned_blocked_ns, interval_ns) / 2);
    if (is_blocked)
        thread->last_blocked = sample;
    if (is_blocked || thread->was_blocked) {
        assign_time(set, thread, thread->last_blocked, &thread->unassigned_blocked_ns);
        process->has_unassigned_faults |= thread->last_blocked.state == THREAD_IN_PAGE_FAULT;
    } else if (thread->unassigned_blocked_ns > MAX_UNSEEN_BLOCKED_POLLS * MAX(interval_ns, CPU_TIMER_INTERVAL_NS)) {
        thread->unassigned_runnable_ns += thread->unassigned_blocked_ns;
        thread->unassigned_blocked_ns = 0;
    }
    thread->was_blocked = is_blocked;
    return true;
}

void thread_add_cpu_sample(struct sampling_context *context, struct watched_process *process,
                           struct watched_thread *thread, struct cpu_slot *slot)
{
    // These two are read from the running process, so they come first.
    struct thread_sample sample = {.python_stack = read_python_stack(context, process, thread), .is_on_cpu = true};
    if (slot->after_syscall) {
        sample.state = THREAD_IN_FILE_CALL; // until syscall_describe_running() decides
        sample.path = syscall_guess_path(process->pid, slot->arguments, context->set);
    }
    sample.native_stack = process_read_native_stack(
        context, process, (struct stack_copy){slot->registers, slot->stack, MIN(slot->stack_size, MAX_STACK_BYTES)});
    *process_get_flags(context, process) &= ~SAMPLED_NO_CPU_STACKS;
    bool has_run;
    if (read_scheduler_times(context, process->pid, thread, &has_run) && thread->was_blocked) {
        assign_time(context->set, thread, thread->last_blocked, &thread->unassigned_blocked_ns);
        thread->was_blocked = false;
    }
    thread->last_running = sample;
    assign_time(context->set, thread, sample, &thread->unassigned_runnable_ns);
}
