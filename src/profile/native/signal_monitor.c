#include "profile/native/signal_monitor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int SIGNAL_TIMEOUT_NS = 50000000; // Slurm signals a job's processes one by one

// A signal sent to iohop by process name must not reach the monitor, or it would be classified as job-wide.
static void change_process_name(char *const *command)
{
    while (command[1])
        command++;
    memset(program_invocation_name, 0, strchr(*command, '\0') - program_invocation_name);
    prctl(PR_SET_NAME, "signal-monitor");
}

static void serve_signal_queries(int socket)
{
    for (int signal_number; recv(socket, &signal_number, sizeof signal_number, 0) == sizeof signal_number;) {
        sigset_t signal_set;
        sigemptyset(&signal_set);
        sigaddset(&signal_set, signal_number);
        bool received = sigtimedwait(&signal_set, nullptr, &(struct timespec){0, SIGNAL_TIMEOUT_NS}) == signal_number;
        send(socket, &received, sizeof received, MSG_NOSIGNAL);
    }
}

struct signal_monitor signal_monitor_start_process(char *const *command)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return (struct signal_monitor){-1, -1};
    pid_t pid = fork();
    close(sockets[pid != 0]);
    if (pid != 0)
        return (struct signal_monitor){pid, sockets[0]};
    change_process_name(command);
    serve_signal_queries(sockets[1]);
    _exit(0);
}

bool signal_monitor_has_signal(const struct signal_monitor *monitor, int signal)
{
    bool received = false;
    if (send(monitor->socket, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal)
        recv(monitor->socket, &received, sizeof received, 0);
    return received;
}

void signal_monitor_stop_process(struct signal_monitor *monitor)
{
    if (monitor->socket >= 0) {
        shutdown(monitor->socket, SHUT_RDWR); // a process forked since may have a copy of the descriptor
        close(monitor->socket);
    }
    if (monitor->pid > 0)
        waitpid(monitor->pid, nullptr, 0);
}
