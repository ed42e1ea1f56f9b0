#include "profile/native/worker_process.h"

#include "base/clock.h"
#include "base/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int POLL_INTERVAL_NS = 100000000;

static void maximize_oom_score()
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)!write(fd, "1000", strlen("1000"));
    close(fd);
}

pid_t worker_process_start(void (*function)(void *), void *context)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(STDIN_FILENO); // a stalled worker must not keep the job's pipes open
    close(STDOUT_FILENO);
    if (getppid() == parent && open("/dev/null", O_RDONLY) >= 0 && open("/dev/null", O_WRONLY) >= 0) {
        maximize_oom_score();
        function(context);
        _exit(0);
    }
    _exit(1);
}

static struct timespec read_cpu_time(pid_t pid)
{
    clockid_t clock;
    struct timespec time = {};
    if (!clock_getcpuclockid(pid, &clock))
        clock_gettime(clock, &time);
    return time;
}

static enum worker_status poll_worker(pid_t worker, double stall_timeout_s, int *received_signal)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}; *number; number++)
        sigaddset(&signals, *number);
    struct timespec cpu_time = {};
    for (uint64_t progress_ns = clock_get_ns(); worker > 0;) {
        int status = 0;
        pid_t exited = waitpid(worker, &status, WNOHANG);
        if (exited)
            return exited == worker && !status ? WORKER_FINISHED : WORKER_FAILED;
        struct timespec current = read_cpu_time(worker);
        if (current.tv_nsec != cpu_time.tv_nsec || current.tv_sec != cpu_time.tv_sec) {
            cpu_time = current;
            progress_ns = clock_get_ns();
        } else if (clock_get_seconds_since(progress_ns) > stall_timeout_s) {
            kill(worker, SIGKILL);
            return WORKER_STALLED;
        }
        int number = sigtimedwait(&signals, nullptr, &(struct timespec){0, POLL_INTERVAL_NS});
        if (number > 0 && number != SIGCHLD) {
            stall_timeout_s = MIN(stall_timeout_s, TERMINATION_STALL_TIMEOUT_S);
            *received_signal = number;
        }
    }
    return WORKER_FAILED;
}

enum worker_status worker_process_wait(pid_t worker, double stall_timeout_s)
{
    int received_signal = 0;
    enum worker_status status = poll_worker(worker, stall_timeout_s, &received_signal);
    if (received_signal) // it stays pending, for a command that has yet to start
        raise(received_signal);
    return status;
}
