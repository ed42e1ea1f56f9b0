// A pool of threads, each pinned to a CPU, that all run the same task. Worker 0 is the calling thread, so a pool of
// size 1 may call MPI.
#pragma once

#include "machine/group.h"

typedef bool thread_pool_task(void *context, int worker_index, struct error *err);

// Pins the workers to CPUs of numa_node (negative: any), avoiding those of the other ranks of `group` on this host.
// Pools that one thread creates in succession, to run at the same time, get successive CPUs.
[[nodiscard]] struct thread_pool *thread_pool_create(int size, int numa_node, const struct group *group,
                                                     struct error *err);
void thread_pool_destroy(struct thread_pool *pool);

int thread_pool_get_size(const struct thread_pool *pool);
int thread_pool_get_worker_cpu(const struct thread_pool *pool, int worker_index);

// Runs `task`, unless it is null, on every worker and waits for all. `err` receives the first error.
[[nodiscard]] bool thread_pool_run_task(struct thread_pool *pool, thread_pool_task *task, void *context,
                                        struct error *err);

// Whether the current task was cancelled or has failed on any worker, so that the other workers can return early.
bool thread_pool_should_stop(const struct thread_pool *pool);

// Requests that the workers return early, because of an external failure. The task itself does not fail.
void thread_pool_cancel_task(struct thread_pool *pool);
