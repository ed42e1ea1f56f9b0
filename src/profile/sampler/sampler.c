#include "profile/sampler/sampler.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "profile/model.h"
#include "profile/native/job.h"
#include "profile/sampler/fault_guard.h"
#include "profile/sampler/procfs.h"
#include "profile/sampler/source_lines.h"
#include "profile/sampler/syscalls.h"
#include "profile/sampler/watched_thread.h"

#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <utlist.h>

constexpr double MIN_PERIOD_NS = CPU_TIMER_INTERVAL_NS;
constexpr double MAX_CPU_FRACTION = 0.005;  // of one core, or of all that the program keeps busy
constexpr int64_t FULL_RATE_NS = 500000000; // a short run needs every sample that it can get
constexpr int MAX_PERIODS_PER_RUN = 4000;   // so that the samples of a long run grow logarithmically
constexpr int WORKER_POLLS_PER_PERIOD = 8;  // main threads are polled in every period, and other active threads in turn
constexpr int IDLE_POLL_DIVISOR = 3;        // an idle thread is polled after this fraction of its idle time
constexpr int64_t MAX_IDLE_POLL_NS = 2000000000;
constexpr int DISCOVERY_INTERVAL_FACTOR = 500; // times the CPU time of the last discovery
constexpr int STOP_TIMEOUT_S = 3;
constexpr size_t THREAD_STACK_BYTES = 1 << 20; // the default follows RLIMIT_STACK, which jobs often raise

struct sampler {
    struct sampling_context context;
    struct sample_set set;
    struct cpu_ring *ring;
    int ring_id;
    uint32_t *wake_count, private_wake_count;
    pthread_t thread;
    bool is_running, should_stop, has_failed;
    pid_t root;
    uint64_t origin_ns, own_io_bytes[2];
    struct watched_process *processes;
    int64_t discovered_ns, next_discovery_ns, last_created_pid;
    double period_ns, period_cost_ns, busy_core_count;
    size_t active_worker_count;
};

// Before these versions the kernel sends a CPU timer's signal from the timer interrupt, where it can make a system
// call fail with EINTR. Later ones send it on return to user mode (CONFIG_POSIX_CPU_TIMERS_TASK_WORK).
static bool has_safe_cpu_timers()
{
    struct utsname system;
    return !uname(&system) && strverscmp(system.release, strcmp(system.machine, "x86_64") ? "5.16" : "5.9") >= 0;
}

struct sampler *sampler_create(bool is_attached)
{
    struct sampler *sampler = xcalloc(1, sizeof *sampler);
    sample_set_init(&sampler->set);
    sampler->context.set = &sampler->set;
    sampler->context.is_attached = is_attached;
    sampler->wake_count = &sampler->private_wake_count;
    sampler->ring_id = !is_attached && has_safe_cpu_timers() ? shmget(IPC_PRIVATE, sizeof *sampler->ring, 0600) : -1;
    if (sampler->ring_id < 0)
        return sampler;
    struct cpu_ring *ring = shmat(sampler->ring_id, nullptr, 0);
    shmctl(sampler->ring_id, IPC_RMID, nullptr); // Linux lets others attach until the last process has detached
    struct stat status;
    if (ring != (void *)-1) {
        ring->pid_namespace = stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
        ring->magic = CPU_RING_MAGIC;
        sampler->ring = ring;
        sampler->wake_count = &ring->wake_count;
    }
    return sampler;
}

int sampler_get_ring_id(const struct sampler *sampler)
{
    return sampler->ring ? sampler->ring_id : -1;
}

static void update_current_time(struct sampler *sampler)
{
    sampler->context.now_ns = (int64_t)(clock_get_ns() - sampler->origin_ns);
}

static struct watched_thread *find_watched_thread(const struct watched_process *process, pid_t tid)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (process->threads[i].tid == tid)
            return &process->threads[i];
    return nullptr;
}

static struct watched_thread *find_or_add_thread(struct sampler *sampler, struct watched_process *process, pid_t tid)
{
    struct watched_thread *thread = find_watched_thread(process, tid);
    if (!thread) {
        thread = APPEND(process->threads, process->thread_count);
        *thread = thread_begin_watch(&sampler->context, process, tid, sampler->discovered_ns);
    }
    return thread;
}

static struct watched_process *find_or_add_process(struct sampler *sampler, pid_t pid)
{
    struct watched_process *process;
    LL_SEARCH_SCALAR(sampler->processes, process, pid, pid);
    char status[1024];
    if (process || procfs_read_file(status, sizeof status, "/proc/%d/status", pid) < 0 || strstr(status, "State:\tZ"))
        return process;
    pid_t parent_pid = (pid_t)procfs_parse_field(status, "\nPPid:");
    // A CPU sample may come before its process has been discovered. An orphan's parent is iohop.
    bool is_root = pid == sampler->root || parent_pid == getpid();
    const struct watched_process *parent =
        is_root || parent_pid <= 1 ? nullptr : find_or_add_process(sampler, parent_pid);
    if (!is_root && !parent) // a daemon, such as Slurm's, started it with the job's environment
        return nullptr;
    process = process_begin_watch(&sampler->context, pid, parent ? parent->index : NO_INDEX,
                                  sampler->context.is_attached && !sampler->last_created_pid);
    LL_APPEND(sampler->processes, process);
    return process;
}

// A thread that has long been idle has no new child. One that has just woken shows as active after its next poll.
static bool thread_may_have_new_child(const struct watched_thread *thread)
{
    return thread->polled_ns - thread->active_ns < MAX_IDLE_POLL_NS / 8;
}

static void discover_child_processes(struct sampler *sampler, pid_t pid, pid_t tid)
{
    char children[4096], *next = children;
    procfs_read_file(children, sizeof children, "/proc/%d/task/%d/children", pid, tid);
    for (pid_t child; (child = (pid_t)strtol(next, &next, 10)) > 0 && *next == ' ';)
        if (child != getpid())
            find_or_add_process(sampler, child);
}

// Nothing can be new unless the last field of /proc/loadavg, the most recent thread id on the host, has changed.
static void discover_threads(struct sampler *sampler)
{
    char load[128];
    procfs_read_file(load, sizeof load, "/proc/loadavg");
    int64_t last_created_pid = strtoll(strrchr(load, ' ') ?: "1", nullptr, 10);
    uint64_t start_cpu_ns = clock_get_thread_cpu_ns();
    size_t known_count = sampler->set.thread_count;
    for (struct watched_process *process = sampler->processes; process && last_created_pid != sampler->last_created_pid;
         process = process->next) {
        AUTO_FREE int *tids = procfs_list_numbers("/proc/%d/task", process->pid);
        for (const int *tid = tids; *tid >= 0; tid++)
            if (thread_may_have_new_child(find_or_add_thread(sampler, process, *tid)))
                discover_child_processes(sampler, process->pid, *tid);
    }
    // Finding new threads is the sampler's job; only searching in vain is limited.
    int64_t cost_ns = sampler->set.thread_count > known_count ? 0 : (int64_t)(clock_get_thread_cpu_ns() - start_cpu_ns);
    sampler->next_discovery_ns = sampler->context.now_ns + DISCOVERY_INTERVAL_FACTOR * cost_ns;
    sampler->discovered_ns = sampler->context.now_ns;
    sampler->last_created_pid = last_created_pid;
}

static void drain_cpu_ring(struct sampler *sampler)
{
    struct cpu_ring *ring = sampler->ring;
    for (int i = 0; ring && i < CPU_RING_SLOT_COUNT; i++) {
        if (__atomic_load_n(&ring->states[i], __ATOMIC_ACQUIRE) != SLOT_READY)
            continue;
        struct cpu_slot *slot = &ring->slots[i];
        struct watched_process *process = find_or_add_process(sampler, slot->pid);
        if (process)
            thread_add_cpu_sample(&sampler->context, process, find_or_add_thread(sampler, process, slot->tid), slot);
        __atomic_store_n(&ring->states[i], SLOT_FREE, __ATOMIC_RELEASE);
    }
}

static int64_t get_poll_interval(const struct sampler *sampler, const struct watched_thread *thread, bool is_main)
{
    if (is_main)
        return 0;
    double turn_ns = sampler->period_ns * floor((double)sampler->active_worker_count / WORKER_POLLS_PER_PERIOD);
    int64_t idle_ns = sampler->context.now_ns - thread->active_ns;
    return MAX((int64_t)turn_ns, MIN(idle_ns / IDLE_POLL_DIVISOR, MAX_IDLE_POLL_NS));
}

// Removes the threads that have exited, or all of them if `is_last_poll`. Returns the number of active workers.
static size_t poll_process_threads(struct sampler *sampler, struct watched_process *process, bool is_last_poll)
{
    struct sampling_context *context = &sampler->context;
    size_t kept_count = 0, active_count = 0;
    for (struct watched_thread *thread = process->threads; thread < process->threads + process->thread_count;
         thread++) {
        bool is_main = thread->tid == process->pid, is_alive = true;
        if (is_last_poll || context->now_ns >= thread->next_poll_ns) {
            update_current_time(sampler);
            is_alive = thread_poll_state(context, process, thread);
            thread->next_poll_ns = context->now_ns + get_poll_interval(sampler, thread, is_main);
        }
        active_count += !is_main && thread->active_ns == thread->polled_ns;
        if (is_alive && !is_last_poll)
            process->threads[kept_count++] = *thread;
        else
            thread_end_watch(context, thread);
    }
    process->thread_count = kept_count;
    return active_count;
}

static void poll_all_processes(struct sampler *sampler, bool is_last_poll)
{
    size_t active_count = 0;
    for (struct watched_process **link = &sampler->processes, *process; (process = *link);) {
        process->next_transfer_ns = is_last_poll ? 0 : process->next_transfer_ns;
        process_run_periodic_scans(&sampler->context, process);
        active_count += poll_process_threads(sampler, process, is_last_poll);
        if (process->thread_count) {
            link = &process->next;
        } else {
            *link = process->next;
            process_end_watch(&sampler->context, process);
        }
    }
    sampler->active_worker_count = active_count;
}

// One expensive period, as when a large library is opened, does not slow the sampling for long.
static void adapt_sampling_period(struct sampler *sampler, double cost_ns, double busy_core_count)
{
    constexpr double SMOOTHING = 0.1;
    constexpr double MAX_COST_GROWTH = 3;
    constexpr double INITIAL_COST_NS = 20000;
    cost_ns = fmin(cost_ns, MAX_COST_GROWTH * fmax(sampler->period_cost_ns, INITIAL_COST_NS));
    sampler->period_cost_ns += SMOOTHING * (cost_ns - sampler->period_cost_ns);
    sampler->busy_core_count += SMOOTHING * (busy_core_count - sampler->busy_core_count);
    double affordable_ns = sampler->period_cost_ns / MAX_CPU_FRACTION / fmax(1, sampler->busy_core_count);
    if (sampler->context.now_ns < FULL_RATE_NS)
        affordable_ns /= 4;
    sampler->period_ns =
        fmax(fmax(MIN_PERIOD_NS, affordable_ns), (double)sampler->context.now_ns / MAX_PERIODS_PER_RUN);
    if (sampler->ring)
        __atomic_store_n(&sampler->ring->stride, (uint32_t)lround(sampler->period_ns / CPU_TIMER_INTERVAL_NS),
                         __ATOMIC_RELAXED);
}

// Returns false once the sampler should stop. A Python process wakes it for each CPU sample, so that its frames are
// read at nearly the same time as its native stack.
static bool wait_until_time(struct sampler *sampler, int64_t deadline_ns)
{
    for (;;) {
        uint32_t wake_count = __atomic_load_n(sampler->wake_count, __ATOMIC_ACQUIRE);
        update_current_time(sampler);
        drain_cpu_ring(sampler);
        bool should_stop = __atomic_load_n(&sampler->should_stop, __ATOMIC_ACQUIRE);
        if (should_stop || sampler->context.now_ns >= deadline_ns)
            return !should_stop;
        int64_t remaining_ns = deadline_ns - sampler->context.now_ns;
        struct timespec timeout = {remaining_ns / 1000000000, remaining_ns % 1000000000};
        syscall(SYS_futex, sampler->wake_count, FUTEX_WAIT, wake_count, &timeout);
    }
}

static void sample_until_stopped(void *argument)
{
    struct sampler *sampler = argument;
    struct sampling_context *context = &sampler->context;
    uint64_t random_state = sampler->origin_ns, cpu_ns = 0;
    sampler->period_ns = MIN_PERIOD_NS;
    sampler->discovered_ns = context->is_attached ? INT64_MAX : context->now_ns;
    if (context->is_attached) { // it has been running, so the time counts from now
        find_or_add_process(sampler, sampler->root);
        discover_threads(sampler);
    }
    // The intervals vary, so that they cannot stay in step with a loop of the program.
    for (int64_t last_ns = context->now_ns; wait_until_time(
             sampler, last_ns + (int64_t)(sampler->period_ns * (0.5 + random_next_double(&random_state))));) {
        if (!sampler->set.process_count)
            find_or_add_process(sampler, sampler->root);
        if (context->now_ns >= sampler->next_discovery_ns)
            discover_threads(sampler);
        poll_all_processes(sampler, false);
        uint64_t previous_cpu_ns = cpu_ns;
        cpu_ns = clock_get_thread_cpu_ns();
        adapt_sampling_period(sampler, (double)(cpu_ns - previous_cpu_ns),
                              (double)context->observed_cpu_ns / (double)(context->now_ns - last_ns));
        context->observed_cpu_ns = 0;
        last_ns = context->now_ns;
    }
    poll_all_processes(sampler, true);
}

static void *run_sampler_thread(void *argument)
{
    struct sampler *sampler = argument;
    sampler->has_failed = !fault_guard_call_function(sample_until_stopped, sampler);
    (void)job_read_io_counters("/proc/thread-self/io", sampler->own_io_bytes);
    return nullptr;
}

void sampler_start_thread(struct sampler *sampler, pid_t pid, int64_t elapsed_ns)
{
    sampler->root = pid;
    sampler->origin_ns = clock_get_ns() - elapsed_ns;
    sampler->context.now_ns = elapsed_ns;
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    sampler->is_running = !pthread_create(&sampler->thread, &attributes, run_sampler_thread, sampler);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

bool sampler_stop_thread(struct sampler *sampler, uint64_t io_bytes[2])
{
    __atomic_store_n(&sampler->should_stop, true, __ATOMIC_RELEASE);
    __atomic_fetch_add(sampler->wake_count, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, sampler->wake_count, FUTEX_WAKE, 1);
    if (sampler->is_running &&
        pthread_timedjoin_np(sampler->thread, nullptr, &(struct timespec){time(nullptr) + STOP_TIMEOUT_S}))
        return false;
    io_bytes[0] += sampler->own_io_bytes[0];
    io_bytes[1] += sampler->own_io_bytes[1];
    return !sampler->has_failed;
}

bool sampler_has_samples(const struct sampler *sampler)
{
    return sampler->set.sample_count;
}

const struct sample_set *sampler_resolve_symbols(struct sampler *sampler)
{
    struct sample_set *set = &sampler->set;
    module_table_name_frames(&sampler->context.modules, set);
    for (struct thread_sample *sample = set->samples; sample < set->samples + set->sample_count; sample++)
        if (sample->is_on_cpu && sample->state == THREAD_IN_FILE_CALL && sample->native_stack != EMPTY_STACK)
            syscall_describe_running(set, sample);
    source_lines_resolve_sites(set);
    return set;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->ring)
        shmdt(sampler->ring);
    module_table_clear(&sampler->context.modules);
    free(sampler->context.unwind_cache.rules);
    sample_set_clear(&sampler->set);
    free(sampler);
}
