#include "machine/thread_pool.h"

#include "base/memory.h"
#include "machine/affinity.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

struct thread_pool_worker {
    struct thread_pool *pool;
    pthread_t thread;
    sem_t task_ready;
    int index;
};

struct thread_pool {
    int size; // grows as the threads start
    int *cpus;
    struct thread_pool_worker *workers;
    sem_t task_finished;
    thread_pool_task *task; // null makes the threads exit
    void *context;
    atomic_bool has_failed, is_cancelled;
    struct error *err;
};

// The size of the pool that this thread created last and is pinned for, or 0.
static thread_local int current_pool_size;

static void run_worker_task(struct thread_pool *pool, int worker_index)
{
    struct error err;
    if (!pool->task(pool->context, worker_index, &err) && !atomic_exchange(&pool->has_failed, true))
        *pool->err = err;
}

static void *run_worker_thread(void *argument)
{
    struct thread_pool_worker *worker = argument;
    struct thread_pool *pool = worker->pool;
    affinity_pin_thread(pool->cpus[worker->index]);
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->task_ready)) == 0 && pool->task) {
        run_worker_task(pool, worker->index);
        sem_post(&pool->task_finished);
    }
    return nullptr;
}

struct thread_pool *thread_pool_create(int size, int numa_node, const struct group *group, struct error *err)
{
    if (!numa_validate_node(numa_node, err))
        return nullptr;
    struct thread_pool *pool = xcalloc(1, sizeof *pool);
    pool->cpus = xcalloc(current_pool_size + size, sizeof *pool->cpus);
    pool->workers = xcalloc(size, sizeof *pool->workers);
    sem_init(&pool->task_finished, 0, 0);
    affinity_choose_cpus(numa_node, group->local_size > 1 ? group->local_rank * size : -1, current_pool_size + size,
                         pool->cpus);
    memmove(pool->cpus, pool->cpus + current_pool_size, size * sizeof *pool->cpus);
    current_pool_size = size;

    for (pool->size = 1; pool->size < size; pool->size++) {
        struct thread_pool_worker *worker = &pool->workers[pool->size];
        *worker = (struct thread_pool_worker){.pool = pool, .index = pool->size};
        sem_init(&worker->task_ready, 0, 0);
        int error_number = pthread_create(&worker->thread, nullptr, run_worker_thread, worker);
        if (error_number != 0) {
            raise_error(err, "cannot start %d threads: %s; reduce --threads", size, strerror(error_number));
            thread_pool_destroy(pool);
            return nullptr;
        }
    }
    affinity_pin_thread(pool->cpus[0]);
    return pool;
}

static void dispatch_task(struct thread_pool *pool, thread_pool_task *task)
{
    pool->task = task;
    for (int worker_index = 1; worker_index < pool->size; worker_index++)
        sem_post(&pool->workers[worker_index].task_ready);
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    dispatch_task(pool, nullptr);
    for (int worker_index = 1; worker_index < pool->size; worker_index++)
        pthread_join(pool->workers[worker_index].thread, nullptr);
    struct cpu_mask allowed = affinity_get_allowed_cpus();
    affinity_bind_thread(&allowed);
    current_pool_size = 0;
    free(pool->cpus);
    free(pool->workers);
    free(pool);
}

int thread_pool_get_size(const struct thread_pool *pool)
{
    return pool->size;
}

int thread_pool_get_worker_cpu(const struct thread_pool *pool, int worker_index)
{
    return pool->cpus[worker_index];
}

bool thread_pool_run_task(struct thread_pool *pool, thread_pool_task *task, void *context, struct error *err)
{
    if (!task)
        return true;
    pool->context = context;
    pool->err = err;
    pool->has_failed = pool->is_cancelled = false;
    dispatch_task(pool, task);
    run_worker_task(pool, 0);
    for (int worker_index = 1; worker_index < pool->size; worker_index++)
        TEMP_FAILURE_RETRY(sem_wait(&pool->task_finished));
    return !pool->has_failed;
}

bool thread_pool_should_stop(const struct thread_pool *pool)
{
    return pool->has_failed || pool->is_cancelled;
}

void thread_pool_cancel_task(struct thread_pool *pool)
{
    pool->is_cancelled = true;
}
