#include "profile/sampler/fault_guard.h"

#include "base/allocation_failure.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static thread_local sigjmp_buf *recovery_point;

[[noreturn]] static void abandon_function()
{
    siglongjmp(*recovery_point, 1);
}

static void handle_fault_signal(int signal_number, siginfo_t *info, void *)
{
    if (!recovery_point)
        signal(signal_number, SIG_DFL);
    else if (info->si_code > 0 || info->si_pid == getpid())
        abandon_function();
    // Another process sent it for the job, so it belongs to the main thread, which forwards signals.
    syscall(SYS_tgkill, getpid(), recovery_point ? getpid() : syscall(SYS_gettid), signal_number);
}

bool fault_guard_call_function(void (*function)(void *), void *context)
{
    sigjmp_buf target;
    if (sigsetjmp(target, true))
        return false;
    recovery_point = &target;
    allocation_failure_handler = abandon_function;
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGABRT, 0}; *number; number++) {
        sigaddset(&signals, *number);
        sigaction(*number, &(struct sigaction){.sa_sigaction = handle_fault_signal, .sa_flags = SA_SIGINFO}, nullptr);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    function(context);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return true;
}
