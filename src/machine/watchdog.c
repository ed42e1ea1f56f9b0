#include "machine/watchdog.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "machine/host.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

constexpr double TICK_SECONDS = 0.25;
constexpr double MAX_TICK_DELAY_SECONDS = 1; // more than a busy scheduler delays a thread that has slept

struct watched_thread {
    alignas(CACHE_LINE_SIZE) pthread_spinlock_t lock; // taken twice per driver call, and once per tick
    struct timeout timeouts[WATCH_KIND_COUNT];
    struct watched_thread *prev, *next;
};

static pthread_mutex_t thread_list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct watched_thread *thread_list;
static pthread_key_t thread_key;
static _Atomic double clock_seconds; // counts ticks, so that a suspended job does not time out when it resumes
static _Atomic uint64_t last_tick_ns;
static atomic_uint suspension_count;
static _Atomic clockid_t main_thread_clock;
static pthread_once_t thread_start_once = PTHREAD_ONCE_INIT;
static int job_rank;
static void (*_Atomic abort_function)(int status);
static void (*_Atomic expiry_handler)(const struct error *err);

void watchdog_join_job(int rank, void (*abort_ranks)(int status))
{
    job_rank = rank;
    abort_function = abort_ranks;
}

void watchdog_set_expiry_handler(void (*handler)(const struct error *err))
{
    expiry_handler = handler;
}

void watchdog_abort_job(struct error err)
{
    static pthread_mutex_t abort_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&abort_lock);   // never released: only the first caller reports
    alarm(2 * WATCHDOG_GRACE_SECONDS); // the output may be on the file system that has stalled
    if (abort_function)
        error_attribute_to_rank(&err, job_rank, host_get_name());
    int status = error_print(&err);
    void (*handler)(const struct error *) = expiry_handler; // another thread may reset it
    if (handler)
        handler(&err);
    if (ftrylockfile(stdout) == 0) { // a blocked thread may hold it
        fflush(stdout);
        funlockfile(stdout);
    }
    alarm(0);
    if (abort_function)
        abort_function(status);
    quick_exit(status);
}

bool timeout_check_expiry(const struct timeout *timeout, struct error *err)
{
    // A lower bound, since the countdown may have started just before a tick.
    double elapsed_seconds = clock_seconds - timeout->start_seconds - TICK_SECONDS;
    if (timeout->seconds_after_signal > 0 && elapsed_seconds >= timeout->seconds_after_signal &&
        !interrupt_check_signal(err))
        return false;
    if (timeout->seconds <= 0 || elapsed_seconds < timeout->seconds)
        return true;
    *err = timeout->error;
    return err->code == ERROR_NONE &&
           raise_error(err, "%s%s%s timed out after %g s; %s", timeout->operation, timeout->subject ? " on " : "",
                       timeout->subject ?: "", timeout->seconds, timeout->advice);
}

[[nodiscard]] static bool check_watched_threads(struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&thread_list_lock);
    for (struct watched_thread *thread = thread_list; thread; thread = thread->next) {
        pthread_spin_lock(&thread->lock);
        for (int kind = 0; ok && kind < WATCH_KIND_COUNT; kind++)
            ok = timeout_check_expiry(&thread->timeouts[kind], err);
        pthread_spin_unlock(&thread->lock);
    }
    pthread_mutex_unlock(&thread_list_lock);
    return ok;
}

// Counts a suspension if the last tick is long overdue. A frozen cgroup resumes without SIGCONT.
static void detect_overdue_tick()
{
    uint64_t tick_ns = last_tick_ns;
    if (tick_ns && clock_get_seconds_since(tick_ns) > TICK_SECONDS + MAX_TICK_DELAY_SECONDS) {
        suspension_count++;
        last_tick_ns = clock_get_ns();
    }
}

unsigned watchdog_get_suspension_count()
{
    detect_overdue_tick();
    return suspension_count;
}

// Fails if the process outlasts a stop signal: the ranks do not stop, or the main thread does not run at all.
[[nodiscard]] static bool check_shutdown_progress(struct error *err)
{
    static double seconds_since_signal, blocked_seconds;
    static struct timespec previous_cpu_time;
    int signal_number = interrupt_get_signal();
    if (!signal_number)
        return true;
    seconds_since_signal += TICK_SECONDS;
    if (abort_function)
        return seconds_since_signal <= 3 * WATCHDOG_GRACE_SECONDS ||
               raise_error(err, "interrupted, and the ranks did not stop within %g s", 3 * WATCHDOG_GRACE_SECONDS);
    struct timespec cpu_time;
    if (!main_thread_clock || clock_gettime(main_thread_clock, &cpu_time) != 0)
        return true;
    blocked_seconds = memcmp(&cpu_time, &previous_cpu_time, sizeof cpu_time) == 0 ? blocked_seconds + TICK_SECONDS : 0;
    previous_cpu_time = cpu_time;
    return blocked_seconds < WATCHDOG_GRACE_SECONDS + 1 || // a driver's own timeout names the cause better
           raise_error(err, "interrupted, and a system call has not returned for %g s", blocked_seconds);
}

static void *run_watchdog_thread(void *)
{
    struct error err;
    for (; check_watched_threads(&err) && check_shutdown_progress(&err); clock_seconds += TICK_SECONDS) {
        last_tick_ns = clock_get_ns();
        clock_sleep_seconds(TICK_SECONDS);
        detect_overdue_tick();
        interrupt_accept_pending_signals();
    }
    watchdog_abort_job(err);
}

static void unregister_thread(void *thread)
{
    pthread_mutex_lock(&thread_list_lock);
    DL_DELETE(thread_list, (struct watched_thread *)thread);
    pthread_mutex_unlock(&thread_list_lock);
    free(thread);
}

// The thread blocks all signals, which would cut its ticks short.
static void start_watchdog_thread()
{
    pthread_key_create(&thread_key, unregister_thread);
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20); // the default of 8 MiB counts against RLIMIT_AS
    if (pthread_create(&thread, &attributes, run_watchdog_thread, nullptr) == 0)
        pthread_detach(thread);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

static void count_suspension(int)
{
    suspension_count++;
}

void watchdog_monitor_signals()
{
    interrupt_install_handlers();
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = count_suspension, .sa_flags = SA_RESTART}, nullptr);
    clockid_t clock_id;
    if (pthread_getcpuclockid(pthread_self(), &clock_id) == 0)
        main_thread_clock = clock_id;
    pthread_once(&thread_start_once, start_watchdog_thread);
}

struct timeout timeout_start_countdown(struct timeout timeout)
{
    pthread_once(&thread_start_once, start_watchdog_thread);
    timeout.start_seconds = clock_seconds;
    return timeout;
}

struct timeout watchdog_replace_timeout(enum watch_kind kind, struct timeout timeout)
{
    static thread_local struct watched_thread *thread;
    if (!thread && timeout.seconds <= 0)
        return timeout;
    if (!thread) {
        thread = xcalloc_cache_aligned(1, sizeof *thread);
        pthread_spin_init(&thread->lock, PTHREAD_PROCESS_PRIVATE);
        pthread_setspecific(thread_key, thread);
        pthread_mutex_lock(&thread_list_lock);
        DL_APPEND(thread_list, thread);
        pthread_mutex_unlock(&thread_list_lock);
    }
    pthread_spin_lock(&thread->lock);
    struct timeout previous = thread->timeouts[kind];
    thread->timeouts[kind] = timeout;
    pthread_spin_unlock(&thread->lock);
    return previous;
}
