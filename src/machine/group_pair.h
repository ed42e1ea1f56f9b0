// A group of two threads in one process, for benchmarks that need two endpoints and run without a launcher.
#pragma once

#include "machine/group.h"

typedef bool group_pair_task(void *context, const struct group *pair, struct error *err);

// Runs `task` as rank 0 in the calling thread and as rank 1 in a new thread. Returns rank 0's result.
[[nodiscard]] bool group_pair_run_task(group_pair_task *task, void *context, struct error *err);

// In any group of two ranks: sends `own` to the other rank, and receives its value into `peer`.
static inline void group_pair_exchange_bytes(const struct group *pair, const void *own, void *peer, size_t size)
{
    for (int root = 0; root < 2; root++)
        group_broadcast_bytes(pair, root == pair->rank ? (void *)own : peer, size, root);
}
