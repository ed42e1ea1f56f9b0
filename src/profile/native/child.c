#include "profile/native/child.h"

#include "base/allocation_failure.h"
#include "base/clock.h"
#include "base/memory.h"
#include "profile/native/job.h"
#include "profile/native/signal_monitor.h"
#include "profile/native/worker_process.h"
#include "profile/sampler/cpu_ring.h"
#include "profile/sampler/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// How long to wait for descendants that exit shortly after the command, such as Python's resource tracker.
constexpr double ORPHAN_TIMEOUT_S = 2;

// The shell's exit statuses.
constexpr int EXIT_NOT_RUNNABLE = 126;
constexpr int EXIT_NOT_FOUND = 127;

static sigset_t awaited_signals, original_mask;
static struct sigaction original_sigchld_action;
static struct {
    pid_t parent;
    int wait_status;
} ended_command;

void child_block_signals()
{
    sigfillset(&awaited_signals);
    sigdelset(&awaited_signals, SIGTTIN); // the terminal sends these to the whole process group
    sigdelset(&awaited_signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &awaited_signals, &original_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original_sigchld_action);
}

// Open MPI's mpirun forwards only its own variables to remote ranks, but can start them through an agent command.
static void set_openmpi_launch_agent(const char *preload, const char *profile)
{
    AUTO_FREE char *agent = xasprintf("env LD_PRELOAD=%s", preload);
    setenv("OMPI_" PROFILE_VARIABLE, profile, true);
    if (!strchr(preload, ' ')) {
        setenv("OMPI_MCA_orte_fork_agent", agent, false);
        setenv("PRTE_MCA_odls_base_exec_agent", agent, false);
    }
}

static void set_recorder_environment(const struct profile_recording *recording)
{
    const char *existing_preload = getenv("LD_PRELOAD") ?: "";
    AUTO_FREE char *preload =
        xasprintf("%s%s%s", recording->recorder_path, *existing_preload ? ":" : "", existing_preload);
    setenv("LD_PRELOAD", preload, true);
    setenv(SPOOL_VARIABLE, recording->spool_path, true);
    setenv(PROFILE_VARIABLE, recording->profile_path, true);
    if (!recording->header->job.launched_count)
        set_openmpi_launch_agent(preload, recording->profile_path);
}

// If exec fails, the child sends errno through a close-on-exec pipe. Returns the pid, or -1 with errno set.
static pid_t spawn_command(char *const *argv, const struct profile_recording *recording)
{
    int error_pipe[2];
    if (pipe2(error_pipe, O_CLOEXEC))
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        if (recording)
            set_recorder_environment(recording);
        sigaction(SIGCHLD, &original_sigchld_action, nullptr);
        sigprocmask(SIG_SETMASK, &original_mask, nullptr);
        execvp(argv[0], argv);
        _exit(write(error_pipe[1], &errno, sizeof errno) < 0);
    }
    int saved_errno = errno;
    close(error_pipe[1]);
    if (pid > 0 && read(error_pipe[0], &saved_errno, sizeof saved_errno) == sizeof saved_errno) {
        waitpid(pid, nullptr, 0);
        pid = -1;
    }
    close(error_pipe[0]);
    errno = saved_errno;
    return pid;
}

// Reaps all exited children without blocking, and returns whether any child remains.
static bool reap_children(pid_t command, bool *ended, struct command_outcome *outcome)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == command) {
            *ended = true;
            outcome->wait_status = status;
        }
    }
    return pid == 0;
}

// Returns the signal received within `seconds`, or 0 on timeout or SIGCHLD.
static int wait_for_signal(double seconds, pid_t *sender)
{
    siginfo_t signal = {};
    struct timespec timeout = {(time_t)seconds, (long)(fmod(seconds, 1) * NS_PER_S)};
    int signal_number = sigtimedwait(&awaited_signals, &signal, &timeout);
    *sender = signal.si_pid;
    // iohop's own writes can raise SIGPIPE and SIGXFSZ.
    bool is_own = *sender == getpid() && (signal_number == SIGPIPE || signal_number == SIGXFSZ);
    return signal_number > 0 && signal_number != SIGCHLD && !is_own ? signal_number : 0;
}

static unsigned get_interruption_flag(int signal_number)
{
    struct sigaction action;
    bool terminates =
        signal_number == SIGHUP || signal_number == SIGINT || signal_number == SIGQUIT || signal_number == SIGTERM;
    return terminates && !sigaction(signal_number, nullptr, &action) && action.sa_handler != SIG_IGN ? SPOOL_INTERRUPTED
                                                                                                     : 0;
}

// Stops iohop along with the command, so that a shell sees the job as stopped.
static void stop_until_continued()
{
    sigset_t signals;
    if (sigpending(&signals) || sigismember(&signals, SIGCONT))
        return;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
}

static void update_files_periodically(void *recording)
{
    for (;; clock_sleep_seconds(1))
        recording_update_files(recording);
}

// Returns the pid of the worker that updates the recording's files, or 0: a short command needs none.
static pid_t wait_for_command(pid_t command, const struct signal_monitor *monitor, struct profile_recording *recording,
                              struct command_outcome *outcome)
{
    pid_t sender, updater = 0;
    uint64_t start_ns = clock_get_ns();
    for (bool ended = false; reap_children(command, &ended, outcome) && !ended;) {
        int signal_number = wait_for_signal(1, &sender);
        if (signal_number && !(signal_monitor_has_signal(monitor, signal_number) && getpgid(command) == getpgrp()) &&
            sender != command)
            kill(command, signal_number);
        if (sender != command)
            outcome->flags |= get_interruption_flag(signal_number);
        if (signal_number == SIGTSTP)
            stop_until_continued();
        if (recording && !updater && clock_get_seconds_since(start_ns) >= 1)
            updater = worker_process_start(update_files_periodically, recording);
    }
    outcome->flags |= get_interruption_flag(wait_for_signal(0, &sender));
    return updater;
}

static void wait_for_orphans(struct command_outcome *outcome)
{
    pid_t sender;
    bool ended;
    for (uint64_t start_ns = clock_get_ns(); reap_children(0, &ended, outcome);
         wait_for_signal(ORPHAN_TIMEOUT_S / 20, &sender)) {
        if (clock_get_seconds_since(start_ns) > ORPHAN_TIMEOUT_S) {
            outcome->flags |= SPOOL_ORPHANS_RUNNING;
            return;
        }
    }
}

// The kernel adds a reaped child's I/O counters to /proc/self/io but not to /proc/thread-self/io.
static bool read_children_io_bytes(uint64_t bytes[2])
{
    uint64_t own_bytes[2];
    if (!job_read_io_counters("/proc/self/io", bytes) || !job_read_io_counters("/proc/thread-self/io", own_bytes))
        return false;
    for (size_t direction = 0; direction < 2; direction++)
        bytes[direction] -= MIN(bytes[direction], own_bytes[direction]);
    return true;
}

// Adds the I/O of `updater`, which the kernel counts with the job's once it is reaped, to `excluded_bytes`.
static void stop_updater(pid_t updater, uint64_t excluded_bytes[2])
{
    uint64_t before[2] = {}, after[2] = {};
    if (updater <= 0 || waitpid(updater, nullptr, WNOHANG))
        return;
    read_children_io_bytes(before);
    kill(updater, SIGKILL);
    worker_process_wait(updater, 1);
    read_children_io_bytes(after);
    for (size_t direction = 0; direction < 2; direction++)
        excluded_bytes[direction] += after[direction] - MIN(before[direction], after[direction]);
}

static void exit_with_command_status()
{
    if (getpid() != ended_command.parent) // a worker
        return;
    fputs("iohop: out of memory; the next 'iohop profile' on this host finishes the profile\n", stderr);
    _exit(child_propagate_exit_status(ended_command.wait_status));
}

bool child_run_command(char *const *argv, struct profile_recording *recording, struct command_outcome *outcome,
                       struct error *err)
{
    *outcome = (struct command_outcome){};
    uint64_t before[2] = {}; // nonzero if a shell with reaped children exec'd iohop
    read_children_io_bytes(before);
    bool had_children = waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (recording) // adopt orphans, to detect when all descendants have exited
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct signal_monitor monitor = signal_monitor_start_process(argv);
    struct sampler *sampler = recording ? sampler_create(false) : nullptr;
    if (sampler) {
        AUTO_FREE char *ring_id = xasprintf("%d", sampler_get_ring_id(sampler));
        setenv(CPU_RING_VARIABLE, ring_id, true);
    }
    pid_t command = spawn_command(argv, recording);
    pid_t updater = 0;
    if (command >= 0) {
        if (sampler)
            sampler_start_thread(sampler, command, (int64_t)recording_get_elapsed_ns(recording));
        updater = wait_for_command(command, &monitor, recording, outcome);
    } else {
        raise_error(err, "cannot run %s: %m", argv[0]);
        outcome->wait_status = W_EXITCODE(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE, 0);
    }
    ended_command.parent = getpid();
    ended_command.wait_status = outcome->wait_status;
    allocation_failure_handler = exit_with_command_status;
    if (recording)
        outcome->ended_ns = recording_get_elapsed_ns(recording);
    if (sampler && sampler_stop_thread(sampler, before))
        outcome->sampler = sampler;
    signal_monitor_stop_process(&monitor);
    stop_updater(updater, before);

    if (recording && !had_children) {
        wait_for_orphans(outcome);
        outcome->flags |= read_children_io_bytes(outcome->kernel_bytes) ? SPOOL_HAS_KERNEL_BYTES : 0;
        for (size_t direction = 0; direction < 2; direction++)
            outcome->kernel_bytes[direction] -= MIN(before[direction], outcome->kernel_bytes[direction]);
    }
    return command >= 0;
}

int child_propagate_exit_status(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int signal_number = WTERMSIG(wait_status);
    sigset_t signal_set;
    sigemptyset(&signal_set);
    sigaddset(&signal_set, signal_number);
    prctl(PR_SET_DUMPABLE, 0); // iohop's core dump must not overwrite the command's
    signal(signal_number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &signal_set, nullptr);
    raise(signal_number);
    return 128 + signal_number;
}
