// Determines the processes of this job, and initializes MPI if necessary.
#include "machine/group.h"

#include "base/clock.h"
#include "base/units.h"
#include "machine/launcher.h"
#include "machine/mpi_runtime.h"
#include "machine/plugin.h"
#include "machine/rank_timeout.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct mpi_runtime *_Atomic runtime;
static const struct group *_Atomic world;
static pthread_t main_thread;
static atomic_int abort_status;

static void call_mpi_abort(int)
{
    if (world && runtime)
        runtime->abort_job(abort_status);
    _exit(abort_status);
}

// A launcher discards the output that it has not forwarded when the job aborts. A pipe shows when the launcher has read
// it; a pseudoterminal, which Open MPI uses for stdout, does not, so there is also a fixed delay.
static void wait_for_output_forwarding()
{
    for (int fd = STDOUT_FILENO, attempt = 0; fd <= STDERR_FILENO; fd++)
        for (int unread_bytes; attempt < 200 && !ioctl(fd, FIONREAD, &unread_bytes) && unread_bytes > 0; attempt++)
            clock_sleep_seconds(0.01);
    clock_sleep_seconds(0.25);
}

// MPI_Abort ends the other ranks under any launcher, but MPI's thread level allows only the main thread to call it. Any
// caller therefore signals that thread, and exits without MPI if it is too deeply blocked to respond.
static void abort_job(int status)
{
    wait_for_output_forwarding();
    abort_status = status;
    signal(SIGRTMAX, call_mpi_abort);
    pthread_kill(main_thread, SIGRTMAX);
    clock_sleep_seconds(WATCHDOG_GRACE_SECONDS);
    _exit(status);
}

static void abort_if_expired(const struct timeout *timeout)
{
    struct error err;
    if (!timeout_check_expiry(timeout, &err))
        watchdog_abort_job(err);
}

[[nodiscard]] static bool start_mpi(const struct launcher_info *launcher, struct error *err)
{
    double timeout_seconds;
    const char *text = getenv("IOHOP_MPI_TIMEOUT") ?: "600";
    if (!parse_seconds(text, &timeout_seconds, err) || timeout_seconds <= 0)
        return raise_usage_error(err, "IOHOP_MPI_TIMEOUT must be a positive duration such as 90s or 20m, not '%s'",
                                 text);
    runtime = plugin_load_symbol("mpi", "iohop_mpi_runtime", err);
    if (!runtime) {
        if (launcher->size > 1)
            error_add_prefix(err, "a job of %d ranks requires MPI", launcher->size);
        return false;
    }
    if (!launcher->name)
        launcher_unset_step_variables();
    main_thread = pthread_self();
    if (launcher->size != 1) {
        watchdog_join_job(launcher->rank, abort_job);
        ranks_enable_timeouts(timeout_seconds);
    }
    ranks_watch_operation("initializing MPI");
    struct sigaction saved_action; // MPICH replaces the handler of SIGUSR1, the time limit warning
    sigaction(SIGUSR1, nullptr, &saved_action);
    world = runtime->initialize_mpi(!launcher->name, (struct mpi_timeouts){ranks_start_timeout, abort_if_expired});
    if (saved_action.sa_handler != SIG_DFL)
        sigaction(SIGUSR1, &saved_action, nullptr);
    ranks_clear_timeout();
    return true;
}

const struct group *group_get_world(bool need_mpi, struct error *err)
{
    struct launcher_info launcher = launcher_detect();
    if (!world && !need_mpi && launcher.size == 1)
        return &group_singleton;
    if (!world && !start_mpi(&launcher, err)) {
        // A missing plug-in affects every rank, so only rank 0 reports it. A library may be missing on a single node.
        if (err->code != ERROR_UNLOADABLE)
            launcher_exit_unless_rank_zero(EXIT_USAGE);
        return nullptr;
    }
    if (world->size == 1 && (launcher.size > 1 || launcher.rank > 0)) {
        group_finalize_world();
        launcher_exit_unless_rank_zero(EXIT_USAGE);
        raise_usage_error(err,
                          "%s started several iohop processes, but %s reports each as rank 0 of 1; use that MPI's own "
                          "launcher, or build iohop for this launcher's MPI (IOHOP_MPI selects openmpi or mpich)",
                          launcher.name, plugin_select_mpi());
        return nullptr;
    }
    return world;
}

void group_finalize_world()
{
    if (!runtime)
        return;
    group_wait_at_idle_barrier(world); // rank 0 may be writing a report
    struct error timeout_error;
    raise_error(&timeout_error, "MPI_Finalize timed out, but the results are complete");
    ranks_set_timeout(12 * WATCHDOG_GRACE_SECONDS, &timeout_error);
    auto finalize_mpi = runtime->finalize_mpi;
    runtime = nullptr; // from here on, MPI_Abort is not allowed
    finalize_mpi();
    ranks_clear_timeout();
}
