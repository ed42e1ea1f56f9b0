#include "profile/native/attach.h"

#include "base/clock.h"
#include "profile/sampler/procfs.h"
#include "profile/sampler/sampler.h"

#include <math.h>
#include <signal.h>
#include <string.h>

constexpr double EXIT_POLL_SECONDS = 0.02;

// Returns the id of the process that `tid` belongs to, or 0 if that has exited.
static pid_t find_running_process(pid_t tid)
{
    char status[2048];
    procfs_read_file(status, sizeof status, "/proc/%d/status", tid);
    return strstr(status, "State:\tZ") && procfs_parse_field(status, "\nThreads:") <= 1
               ? 0
               : (pid_t)procfs_parse_field(status, "\nTgid:");
}

bool attach_identify_process(pid_t *pid, char *command, size_t capacity, struct error *err)
{
    pid_t process = find_running_process(*pid);
    if (!process)
        return raise_usage_error(err, "--pid %d: no such process is running on this host, or /proc hides it", *pid);
    procfs_read_command_line(*pid = process, command, capacity);
    return true;
}

void attach_observe_process(pid_t pid, double seconds, struct profile_recording *recording,
                            struct command_outcome *outcome)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGQUIT);
    recording->header->flags |= SPOOL_ATTACHED;
    struct sampler *sampler = sampler_create(true);
    uint64_t start_ns = clock_get_ns();
    sampler_start_thread(sampler, pid, (int64_t)recording_get_elapsed_ns(recording));
    for (double updated_seconds = 0, elapsed_seconds;
         (elapsed_seconds = clock_get_seconds_since(start_ns)) < seconds;) {
        struct timespec timeout = {0, (long)(fmin(EXIT_POLL_SECONDS, seconds - elapsed_seconds) * NS_PER_S)};
        if (sigtimedwait(&signals, nullptr, &timeout) > 0 || !find_running_process(pid))
            break;
        if (elapsed_seconds >= updated_seconds + 1) {
            recording_update_files(recording);
            updated_seconds = elapsed_seconds;
        }
    }
    *outcome = (struct command_outcome){.ended_ns = recording_get_elapsed_ns(recording)};
    outcome->sampler = sampler_stop_thread(sampler, (uint64_t[2]){}) ? sampler : nullptr;
}
