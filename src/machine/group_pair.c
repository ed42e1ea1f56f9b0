#include "machine/group_pair.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

struct group_pair_member {
    struct group group;
    struct group_pair_member *peer;
    sem_t peer_arrived;
    const void *send_buffer; // read by the peer between two barriers
    size_t send_size;
    atomic_bool abort_requested;
    group_pair_task *task;
    void *context;
};

static struct group_pair_member *get_pair_member(const struct group *group)
{
    return (struct group_pair_member *)group;
}

// Spins for 500 us before blocking, so that both threads normally leave the barrier simultaneously.
static void wait_at_barrier(const struct group *group)
{
    struct group_pair_member *member = get_pair_member(group);
    sem_post(&member->peer->peer_arrived);
    for (uint64_t start_ns = clock_get_ns(); clock_get_seconds_since(start_ns) < 500e-6; sched_yield())
        if (sem_trywait(&member->peer_arrived) == 0)
            return;
    TEMP_FAILURE_RETRY(sem_wait(&member->peer_arrived));
}

// Returns a copy of the peer's `data`, which the caller frees.
static void *exchange_bytes(const struct group *group, const void *data, size_t size, size_t *peer_size)
{
    struct group_pair_member *member = get_pair_member(group);
    member->send_buffer = data;
    member->send_size = size;
    wait_at_barrier(group);
    *peer_size = member->peer->send_size;
    void *copy = memcpy(xcalloc(1, *peer_size + 1), member->peer->send_buffer, *peer_size);
    wait_at_barrier(group);
    return copy;
}

static void broadcast_bytes(const struct group *group, void *data, size_t size, int root)
{
    AUTO_FREE void *peer_data = exchange_bytes(group, data, group->rank == root ? size : 0, &size);
    memcpy(data, peer_data, size);
}

static void reduce_values(const struct group *group, void *values, size_t count, enum group_reduction reduction)
{
    AUTO_FREE void *peer_data = exchange_bytes(group, values, count * sizeof(uint64_t), &(size_t){});
    double *numbers = values, *peer_numbers = peer_data;
    uint64_t *integers = values, *peer_integers = peer_data;
    for (size_t i = 0; i < count; i++) {
        if (reduction == REDUCE_SUM_DOUBLE)
            numbers[i] += peer_numbers[i];
        else if (reduction == REDUCE_MAX_DOUBLE)
            numbers[i] = fmax(numbers[i], peer_numbers[i]);
        else if (reduction == REDUCE_SUM_UINT64)
            integers[i] += peer_integers[i];
        else
            integers[i] = MAX(integers[i], peer_integers[i]);
    }
}

static void *gather_bytes(const struct group *group, const void *data, size_t size, size_t *total_size)
{
    size_t peer_size;
    AUTO_FREE void *peer_data = exchange_bytes(group, data, size, &peer_size);
    *total_size = size + peer_size;
    if (group->rank != 0)
        return nullptr;
    char *gathered = xcalloc(1, *total_size + 1);
    memcpy(mempcpy(gathered, data, size), peer_data, peer_size);
    return gathered;
}

static void send_abort_request(const struct group *group)
{
    get_pair_member(group)->peer->abort_requested = true;
}

static bool poll_abort_request(const struct group *group)
{
    return get_pair_member(group)->abort_requested;
}

static void clear_abort_request(const struct group *group)
{
    get_pair_member(group)->abort_requested = false;
}

// A pair is never split or freed.
static const struct group_operations operations = {
    .wait_at_barrier = wait_at_barrier,
    .wait_at_idle_barrier = wait_at_barrier,
    .broadcast_bytes = broadcast_bytes,
    .reduce_values = reduce_values,
    .gather_bytes = gather_bytes,
    .send_abort_request = send_abort_request,
    .poll_abort_request = poll_abort_request,
    .clear_abort_request = clear_abort_request,
};

static void *run_peer_thread(void *argument)
{
    struct group_pair_member *member = argument;
    member->task(member->context, &member->group, IGNORE_ERROR);
    return nullptr;
}

bool group_pair_run_task(group_pair_task *task, void *context, struct error *err)
{
    struct group_pair_member members[2];
    for (int rank = 0; rank < 2; rank++) {
        struct group group = {&operations, rank, 2, .node_count = 1, .local_rank = rank, .local_size = 2};
        members[rank] = (struct group_pair_member){group, &members[!rank], .task = task, .context = context};
        sem_init(&members[rank].peer_arrived, 0, 0);
    }
    clock_calibrate_tsc();
    pthread_t thread;
    int error_number = pthread_create(&thread, nullptr, run_peer_thread, &members[1]);
    if (error_number != 0)
        return raise_error(err, "cannot start a thread for the peer endpoint: %s", strerror(error_number));
    bool ok = task(context, &members[0].group, err);
    pthread_join(thread, nullptr);
    return ok;
}
