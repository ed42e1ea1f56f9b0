// The process group over MPI. It uses non-blocking collectives, so that a waiting rank can yield its CPU, forward abort
// requests and time out. MPI's default error handler aborts the job on any failure.
#include "base/clock.h"
#include "base/memory.h"
#include "communicator.h"
#include "machine/mpi_runtime.h"
#include "machine/plugin.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

PLUGIN_DECLARE(IOHOP_MPI_NAME);

struct mpi_group {
    struct group group;
    bool abort_requested;
    MPI_Request abort_sends[32]; // one for each power of two
};

enum mpi_wait_mode : int {
    WAIT_SPIN,  // for a wait that immediately precedes a timed section
    WAIT_SLEEP, // sleeps for 1/16 of the elapsed time between polls
    WAIT_IDLE,  // like WAIT_SLEEP, but without a timeout: the active ranks have their own
};

static struct group *world;
static struct mpi_timeouts timeouts;
static uint64_t last_wait_end_ns;

static void abort_job(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

// Floods the group: each rank sends the request once to the ranks at distances 1, 2, 4, ...
static void send_abort_request(const struct group *group)
{
    struct mpi_group *mpi_group = (struct mpi_group *)group;
    for (int i = 0; !mpi_group->abort_requested && 1 << i < group->size; i++)
        MPI_Isend(nullptr, 0, MPI_BYTE, (group->rank + (1 << i)) % group->size, ABORT_REQUEST_TAG,
                  group_get_communicator(group), &mpi_group->abort_sends[i]);
    mpi_group->abort_requested = true;
}

static bool poll_abort_request(const struct group *group)
{
    int arrived;
    MPI_Iprobe(MPI_ANY_SOURCE, ABORT_REQUEST_TAG, group_get_communicator(group), &arrived, MPI_STATUS_IGNORE);
    if (arrived)
        send_abort_request(group);
    return ((const struct mpi_group *)group)->abort_requested;
}

static void poll_until_complete(const struct group *group, MPI_Request request, enum mpi_wait_mode wait_mode)
{
    const double spin_seconds = 500e-6, max_backoff_seconds = wait_mode == WAIT_IDLE ? 10e-3 : 1e-3;
    // Other ranks may need several times as long as this one did for the work since the last wait.
    struct timeout timeout = {};
    if (wait_mode != WAIT_IDLE)
        timeout = timeouts.start_timeout("waiting for the other ranks", 4 * clock_get_seconds_since(last_wait_end_ns));
    uint64_t start_ns = clock_get_ns();
    for (int done; MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE), !done;) {
        double elapsed_seconds = clock_get_seconds_since(start_ns);
        if (elapsed_seconds < (wait_mode == WAIT_SPIN ? 100 * spin_seconds : spin_seconds)) {
            sched_yield();
        } else {
            timeouts.abort_if_expired(&timeout);
            poll_abort_request(group);
            clock_sleep_seconds(fmin(elapsed_seconds / 16, max_backoff_seconds));
        }
    }
    last_wait_end_ns = clock_get_ns();
}

static void wait_for_request(const struct group *group, MPI_Request *request, enum mpi_wait_mode wait_mode)
{
    poll_until_complete(group, *request, wait_mode);
    MPI_Wait(request, MPI_STATUS_IGNORE); // NOLINT(*MPI-Checker): it does not model most non-blocking calls
}

static void clear_abort_request(const struct group *group)
{
    struct mpi_group *mpi_group = (struct mpi_group *)group;
    send_abort_request(group); // every rank sends, so the number of messages to receive is known
    for (int i = 0; 1 << i < group->size; i++) {
        MPI_Request request;
        MPI_Irecv(nullptr, 0, MPI_BYTE, (group->rank + group->size - (1 << i)) % group->size, ABORT_REQUEST_TAG,
                  group_get_communicator(group), &request);
        wait_for_request(group, &request, WAIT_SLEEP);
        wait_for_request(group, &mpi_group->abort_sends[i], WAIT_SLEEP);
    }
    mpi_group->abort_requested = false;
}

static void run_nonblocking_barrier(const struct group *group, enum mpi_wait_mode wait_mode)
{
    MPI_Request request;
    MPI_Ibarrier(group_get_communicator(group), &request);
    wait_for_request(group, &request, wait_mode);
}

// Ranks wake from the sleeping barrier at different times, so a second, spinning barrier releases them together.
static void wait_at_barrier(const struct group *group)
{
    run_nonblocking_barrier(group, WAIT_SLEEP);
    run_nonblocking_barrier(group, WAIT_SPIN);
}

static void wait_at_idle_barrier(const struct group *group)
{
    run_nonblocking_barrier(group, WAIT_IDLE);
}

static void broadcast_bytes(const struct group *group, void *data, size_t size, int root)
{
    MPI_Request request;
    MPI_Ibcast(data, (int)size, MPI_BYTE, root, group_get_communicator(group), &request);
    wait_for_request(group, &request, WAIT_SLEEP);
}

static void reduce_values(const struct group *group, void *values, size_t count, enum group_reduction reduction)
{
    // Some MPIs compare unsigned integers as signed, so flip the sign bit before and after the reduction.
    const uint64_t sign_bit = reduction == REDUCE_MAX_UINT64 ? UINT64_C(1) << 63 : 0;
    for (size_t i = 0; sign_bit && i < count; i++)
        ((uint64_t *)values)[i] ^= sign_bit;

    bool is_double = reduction == REDUCE_SUM_DOUBLE || reduction == REDUCE_MAX_DOUBLE;
    bool is_sum = reduction == REDUCE_SUM_DOUBLE || reduction == REDUCE_SUM_UINT64;
    MPI_Datatype integer_type = is_sum ? MPI_UINT64_T : MPI_INT64_T;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, (int)count, is_double ? MPI_DOUBLE : integer_type, is_sum ? MPI_SUM : MPI_MAX,
                   group_get_communicator(group), &request);
    wait_for_request(group, &request, WAIT_SLEEP);

    for (size_t i = 0; sign_bit && i < count; i++)
        ((uint64_t *)values)[i] ^= sign_bit;
}

// Returns the `size` bytes of every rank, concatenated. The caller frees the result.
static void *allgather_bytes(const struct group *group, const void *data, int size)
{
    void *gathered = xcalloc(group->size, size);
    MPI_Request request;
    MPI_Iallgather(data, size, MPI_BYTE, gathered, size, MPI_BYTE, group_get_communicator(group), &request);
    wait_for_request(group, &request, WAIT_SLEEP);
    return gathered;
}

static void *gather_bytes(const struct group *group, const void *data, size_t size, size_t *total_size)
{
    AUTO_FREE int *sizes = allgather_bytes(group, &(int){(int)size}, sizeof(int));
    AUTO_FREE int *offsets = xcalloc(group->size, sizeof *offsets);
    *total_size = 0;
    for (int rank = 0; rank < group->size; *total_size += sizes[rank++])
        offsets[rank] = (int)*total_size;
    if (*total_size > INT_MAX) {
        if (group->rank == 0)
            print_notice("the ranks' results exceed the MPI_Igatherv limit of 2 GiB");
        abort_job(EXIT_FAILED);
    }
    void *gathered = group->rank == 0 ? xcalloc(1, *total_size + 1) : nullptr;
    MPI_Request request;
    MPI_Igatherv(data, (int)size, MPI_BYTE, gathered, sizes, offsets, MPI_BYTE, 0, group_get_communicator(group),
                 &request);
    wait_for_request(group, &request, WAIT_SLEEP);
    return gathered;
}

// Hosts are identified by name, as in the records.
static void compute_node_layout(struct group *group)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    AUTO_FREE char (*names)[sizeof name] = allgather_bytes(group, name, sizeof name);
    int leader = 0;
    for (int rank = 0; rank < group->size; rank++) {
        if (strcmp(names[rank], name) != 0)
            continue;
        if (rank == group->rank)
            group->local_rank = group->local_size;
        if (group->local_size++ == 0)
            leader = rank;
    }
    AUTO_FREE bool *is_leader = allgather_bytes(group, &(bool){leader == group->rank}, sizeof(bool));
    for (int rank = 0; rank < group->size; rank++) {
        group->node_index += is_leader[rank] && rank < leader;
        group->node_count += is_leader[rank];
    }
}

static struct group *create_group(MPI_Comm communicator, const struct group_operations *operations)
{
    struct mpi_group *mpi_group = xcalloc(1, sizeof *mpi_group);
    mpi_group->group = (struct group){operations, .comm_handle = MPI_Comm_c2f(communicator)};
    MPI_Comm_rank(communicator, &mpi_group->group.rank);
    MPI_Comm_size(communicator, &mpi_group->group.size);
    compute_node_layout(&mpi_group->group);
    return &mpi_group->group;
}

static struct group *split_group(const struct group *group, int color)
{
    run_nonblocking_barrier(group, WAIT_SLEEP); // MPI_Comm_split would spin, and has no timeout
    MPI_Comm communicator;
    MPI_Comm_split(group_get_communicator(group), color < 0 ? MPI_UNDEFINED : color, group->rank, &communicator);
    // NOLINTNEXTLINE(*MPI-Checker): clear_abort_request() completes the sends that a wait may start
    return color < 0 ? nullptr : create_group(communicator, group->operations);
}

static void free_group(struct group *group)
{
    MPI_Comm communicator = MPI_Comm_f2c(group->comm_handle);
    MPI_Comm_free(&communicator);
    free(group);
}

static const struct group_operations operations = {
    .wait_at_barrier = wait_at_barrier,
    .wait_at_idle_barrier = wait_at_idle_barrier,
    .broadcast_bytes = broadcast_bytes,
    .reduce_values = reduce_values,
    .gather_bytes = gather_bytes,
    .split_group = split_group,
    .free_group = free_group,
    .send_abort_request = send_abort_request,
    .poll_abort_request = poll_abort_request,
    .clear_abort_request = clear_abort_request,
};

// A singleton needs no daemon and no network, and probing for them takes most of the time of MPI_Init.
static const char *const singleton_variables[][2] = {
#ifdef OPEN_MPI
    {"OMPI_MCA_ess_singleton_isolated", "1"},
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self"},
#endif
    {"UCX_TLS", "self"},
    {"HWLOC_PLUGINS_PATH", "/dev/null"},
    {"HWLOC_COMPONENTS", "-x86,-pci,-linuxio"},
};

// Only the main thread calls MPI. In Open MPI, MPI_THREAD_FUNNELED only enables the locks for concurrent calls, which
// would add 25 ns to every message that `net` times.
#ifdef OPEN_MPI
constexpr int THREAD_LEVEL = MPI_THREAD_SINGLE;
#else
constexpr int THREAD_LEVEL = MPI_THREAD_FUNNELED;
#endif

static const struct group *initialize_mpi(bool is_singleton, struct mpi_timeouts job_timeouts)
{
    bool was_set[COUNT_OF(singleton_variables)];
    for (size_t i = 0; i < COUNT_OF(singleton_variables); i++)
        was_set[i] = is_singleton && !getenv(singleton_variables[i][0]) &&
                     !setenv(singleton_variables[i][0], singleton_variables[i][1], 0);
    int provided;
    MPI_Init_thread(nullptr, nullptr, THREAD_LEVEL, &provided);
    for (size_t i = 0; i < COUNT_OF(singleton_variables); i++)
        if (was_set[i])
            unsetenv(singleton_variables[i][0]); // a child process may be a launcher

    timeouts = job_timeouts;
    last_wait_end_ns = clock_get_ns();
    world = create_group(MPI_COMM_WORLD, &operations);
    return world;
}

static void finalize_mpi()
{
#ifndef OPEN_MPI
    // Over UCX's TCP transport, MPI_Finalize hangs if a rank acknowledges a peer's disconnect before sending its own.
    // So all ranks first stay outside MPI for 50 ms.
    if (world->node_count > 1) {
        wait_at_barrier(world);
        clock_sleep_seconds(0.05);
    }
#endif
    MPI_Finalize();
}

PLUGIN_EXPORT const struct mpi_runtime iohop_mpi_runtime = {initialize_mpi, finalize_mpi, abort_job};
