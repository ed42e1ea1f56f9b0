// The processes that take part in a measurement. Every operation is collective, and is called from the main thread.
// Operations return no errors: an implementation aborts the job if a rank is lost.
#pragma once

#include "base/error.h"

#include <stddef.h>

enum group_reduction : int { REDUCE_SUM_DOUBLE, REDUCE_MAX_DOUBLE, REDUCE_SUM_UINT64, REDUCE_MAX_UINT64 };

struct group {
    const struct group_operations *operations; // null in group_singleton
    int rank, size;
    int node_index, node_count; // hosts are indexed in order of their lowest rank
    int local_rank, local_size; // among the group's ranks on this host
    int comm_handle;            // for plug-ins: the MPI communicator as its Fortran integer
};

// A group of one rank is only ever split and freed.
struct group_operations {
    void (*wait_at_barrier)(const struct group *group);
    // A barrier that sleeps and has no timeout, for ranks that may be idle during an entire measurement.
    void (*wait_at_idle_barrier)(const struct group *group);
    void (*broadcast_bytes)(const struct group *group, void *data, size_t size, int root);
    // In place; every rank gets the result.
    void (*reduce_values)(const struct group *group, void *values, size_t count, enum group_reduction reduction);
    // On rank 0, returns all ranks' bytes concatenated and sets *total_size; returns null on other ranks.
    void *(*gather_bytes)(const struct group *group, const void *data, size_t size, size_t *total_size);
    // Ranks with the same `color` form a group, in their current order. Returns null for a negative `color`.
    struct group *(*split_group)(const struct group *group, int color);
    void (*free_group)(struct group *group);

    // Not collective. A failed rank sends an abort request, which the other ranks poll for periodically.
    // All ranks clear it once group_reduce_status() has distributed the error.
    void (*send_abort_request)(const struct group *group);
    bool (*poll_abort_request)(const struct group *group);
    void (*clear_abort_request)(const struct group *group);
};

// The group that contains only this process.
extern const struct group group_singleton;

// Returns the group of all processes of the job. `need_mpi` initializes MPI even without a launcher.
[[nodiscard]] const struct group *group_get_world(bool need_mpi, struct error *err);

// Finalizes MPI, if it was initialized. Call it last before exiting.
void group_finalize_world();

// Returns true if `ok` is true on every rank. Otherwise sets `err` on every rank to the error of the lowest failed
// rank, with its rank and host. If the other ranks do not join within the grace period, a failed rank prints its error
// and aborts the job.
[[nodiscard]] bool group_reduce_status(const struct group *group, bool ok, struct error *err);

// Sends an abort request and starts that grace period, for a failed rank that must make a library's collective calls
// before it reaches group_reduce_status(). Not collective.
void group_request_abort(const struct group *group, const struct error *err);

// Returns the `text` of `root`, interned, on every rank. It may be null.
const char *group_broadcast_string(const struct group *group, const char *text, int root);

// Gives every rank the error of `root`, or its lack of one.
void group_broadcast_error(const struct group *group, struct error *err, int root);

// On rank 0, returns every rank's `text` as a null-terminated array in one allocation, which the caller frees. Returns
// null on other ranks.
char **group_gather_strings(const struct group *group, const char *text);

// Whether another rank has failed and is waiting in group_reduce_status(). Not collective.
static inline bool group_has_abort_request(const struct group *group)
{
    return group->size > 1 && group->operations->poll_abort_request(group);
}

static inline void group_wait_at_barrier(const struct group *group)
{
    if (group->size > 1)
        group->operations->wait_at_barrier(group);
}

static inline void group_wait_at_idle_barrier(const struct group *group)
{
    if (group->size > 1)
        group->operations->wait_at_idle_barrier(group);
}

static inline void group_broadcast_bytes(const struct group *group, void *data, size_t size, int root)
{
    if (group->size > 1)
        group->operations->broadcast_bytes(group, data, size, root);
}

static inline void group_reduce_values(const struct group *group, void *values, size_t count,
                                       enum group_reduction reduction)
{
    if (group->size > 1)
        group->operations->reduce_values(group, values, count, reduction);
}

static inline double group_reduce_max(const struct group *group, double value)
{
    group_reduce_values(group, &value, 1, REDUCE_MAX_DOUBLE);
    return value;
}

static inline double group_reduce_min(const struct group *group, double value)
{
    return -group_reduce_max(group, -value);
}

static inline struct group *group_split_by_color(const struct group *group, int color)
{
    return group->operations ? group->operations->split_group(group, color)
           : color < 0       ? nullptr
                             : (struct group *)group;
}

static inline void group_free(struct group *group)
{
    if (group && group->operations)
        group->operations->free_group(group);
}
