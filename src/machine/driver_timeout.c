#include "machine/driver_timeout.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/units.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static double limit_seconds = 30;
static _Atomic bool has_timed_out;

[[gnu::constructor]] static void read_timeout_variable()
{
    const char *text = getenv("IOHOP_GPU_TIMEOUT");
    double seconds;
    if (text && parse_seconds(text, &seconds, IGNORE_ERROR) && seconds > 0)
        limit_seconds = seconds;
}

// After Ctrl-C, a healthy device still gets a second to finish its queued work.
struct timeout driver_start_timeout(const char *operation, const char *subject)
{
    return timeout_start_countdown(
        (struct timeout){limit_seconds, 1, operation, subject, "see dmesg, or increase IOHOP_GPU_TIMEOUT"});
}

static void exit_without_handlers(int status, void *)
{
    fflush(nullptr);
    _exit(status);
}

bool driver_check_timeout(const struct timeout *timeout, struct error *err)
{
    if (timeout_check_expiry(timeout, err))
        return true;
    on_exit(exit_without_handlers, nullptr); // handlers run in reverse order of registration
    has_timed_out = !interrupt_get_signal();
    return false;
}

bool driver_has_timed_out()
{
    return has_timed_out;
}

struct timeout driver_enter_call(const char *operation, const char *subject)
{
    struct timeout timeout = {};
    if (subject) {
        timeout = driver_start_timeout(operation, subject);
        timeout.seconds_after_signal = WATCHDOG_GRACE_SECONDS;
    }
    return watchdog_replace_timeout(WATCH_DRIVER, timeout);
}

// The inner call was progress, so the outer one's countdown restarts.
void driver_leave_call(const struct timeout *outer_timeout)
{
    watchdog_replace_timeout(WATCH_DRIVER,
                             outer_timeout->seconds > 0 ? timeout_start_countdown(*outer_timeout) : *outer_timeout);
}

struct timed_task {
    bool (*function)(void *context, struct error *err);
    void *context;
    bool ok;
    struct error err;
};

// Drivers that embed LLVM replace signal handlers and the thread's signal stack on initialization, so restore both.
static void *run_timed_task(void *argument)
{
    struct timed_task *task = argument;
    struct sigaction actions[SIGSYS + 1] = {};
    stack_t stack;
    sigaltstack(nullptr, &stack);
    for (int signal_number = 1; signal_number <= SIGSYS; signal_number++)
        sigaction(signal_number, nullptr, &actions[signal_number]);
    task->ok = task->function(task->context, &task->err);
    for (int signal_number = 1; signal_number <= SIGSYS; signal_number++)
        if (actions[signal_number].sa_handler != SIG_DFL)
            sigaction(signal_number, &actions[signal_number], nullptr);
    sigaltstack(&stack, nullptr);
    return nullptr;
}

static bool try_join_thread(pthread_t thread)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_timedjoin_np(thread, nullptr, &deadline) == 0;
}

bool driver_run_with_timeout(const char *operation, const char *subject,
                             bool (*function)(void *context, struct error *err), void *context, struct error *err)
{
    struct timed_task *task = xcalloc(1, sizeof *task);
    *task = (struct timed_task){function, context};
    struct timeout timeout = driver_start_timeout(operation, subject);
    pthread_t thread;
    int error_number = pthread_create(&thread, nullptr, run_timed_task, task);
    if (error_number != 0)
        raise_error(&task->err, "cannot start a thread for %s: %s", operation, strerror(error_number));
    while (error_number == 0 && !try_join_thread(thread))
        if (!driver_check_timeout(&timeout, err))
            return false; // the thread may still use `task`, so it is not freed
    bool ok = task->ok;
    if (!ok)
        *err = task->err;
    free(task);
    return ok;
}
