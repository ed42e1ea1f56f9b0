#include "base/interrupt.h"

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int received_signal;

static _Atomic uint64_t first_signal_ns, handled_signal_mask;

// Launchers send duplicate signals immediately. A repeat after more than 3 s means that shutdown hangs, and is fatal.
static void handle_stop_signal(int signal_number)
{
    if (!atomic_exchange(&received_signal, signal_number)) {
        first_signal_ns = clock_get_ns();
    } else if (first_signal_ns && clock_get_seconds_since(first_signal_ns) > 3) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

static void install_stop_handler(int signal_number)
{
    handled_signal_mask |= UINT64_C(1) << signal_number;
    sigaction(signal_number, &(struct sigaction){.sa_handler = handle_stop_signal, .sa_flags = SA_RESTART}, nullptr);
}

void interrupt_install_handlers()
{
    install_stop_handler(SIGINT);
    install_stop_handler(SIGTERM);
    install_stop_handler(SIGQUIT);
    install_stop_handler(SIGXCPU);
    install_stop_handler(SIGUSR1); // batch systems warn of the time limit with these two
    install_stop_handler(SIGUSR2);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) // respect nohup
        install_stop_handler(SIGHUP);
    // A closed pipe or the file size limit must return an error, not kill the process and leave scratch files behind.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void interrupt_accept_pending_signals()
{
    sigset_t signals, saved_mask;
    sigemptyset(&signals);
    for (int signal_number = 1; signal_number <= SIGSYS; signal_number++)
        if (handled_signal_mask >> signal_number & 1)
            sigaddset(&signals, signal_number);
    pthread_sigmask(SIG_UNBLOCK, &signals, &saved_mask);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
}

int interrupt_get_signal()
{
    return received_signal;
}

bool interrupt_check_signal(struct error *err)
{
    return !received_signal || raise_error(err, "interrupted");
}

// The signal may be delivered to another thread, so poll for it every 0.1 s.
void interrupt_sleep_until_signal(double seconds)
{
    uint64_t start_ns = clock_get_ns();
    for (double remaining = seconds; remaining > 0 && !interrupt_get_signal();
         remaining = seconds - clock_get_seconds_since(start_ns))
        clock_sleep_seconds(remaining < 0.1 ? remaining : 0.1);
}

void interrupt_reraise_signal()
{
    if (!received_signal || received_signal == SIGUSR1 || received_signal == SIGUSR2)
        return;
    fflush(nullptr);
    signal(received_signal, SIG_DFL);
    raise(received_signal);
}
