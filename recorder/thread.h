// Each thread has its own files, call sites and counters, so recording is lock-free. A signal handler that interrupts
// an update uses a separate state, and the state of an exited thread is reused by a later thread.
#pragma once

#include "process.h"
#include "spool.h"

#include <limits.h>

// A hash table from the key (`first`, `second`) to a pointer. `first` must not be 0.
struct pointer_table {
    struct pointer_table_slot {
        uint64_t first, second;
        void *value;
    } *slots;
    size_t mask, used_count;
};

struct trace_writer {
    struct spool_log log;
    struct encoder_predictor *last;
    uint32_t predictor_count;
    int64_t end_tick;
};

struct recorder_thread {
    uint32_t generation;
    bool busy;
    struct pointer_table table;
    struct spool_log log;
    struct thread_entry *entry;
    uint32_t file_count, directory_count, call_site_count;

    int64_t bucket_end_ns;
    uint64_t renewal_count; // entries created only because a time bucket expired
    int64_t async_end_ns;   // the latest observed completion of an asynchronous request
    int64_t trace_from_ns, trace_until_ns;
    struct trace_writer trace;

    char *arena, *arena_end;
    size_t arena_size;
    struct recorder_thread *signal_handler_state, *next;
    bool in_use;

    uint32_t cwd_version, cwd_length;
    char *cwd, *path; // NAME_CAPACITY bytes each
};

constexpr int NAME_CAPACITY = 7 * PATH_MAX;

void thread_create_exit_key();

// Makes the calling thread number 0, continuing `log`, which contains the process entry.
[[nodiscard]] bool thread_init_first_state(const struct spool_log *log);

struct recorder_thread *thread_find_idle_state();

// Returns the state to record into, marked busy until thread_end_update(); null on allocation failure.
[[nodiscard]] static inline struct recorder_thread *thread_begin_update()
{
    struct recorder_thread *thread = tls.thread;
    if (unlikely(!thread || thread->busy || thread->generation != process.generation) &&
        !(thread = thread_find_idle_state()))
        return nullptr;
    thread->busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return thread;
}

static inline void thread_end_update(struct recorder_thread *thread)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = false;
}

// Returns zeroed memory from the thread's arena, or null. It is never freed.
[[nodiscard]] void *thread_allocate_memory(struct recorder_thread *thread, size_t size);

static inline struct pointer_table_slot *table_find_slot(const struct pointer_table *table, uint64_t first,
                                                         uint64_t second)
{
    size_t index = (first + second * 31) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; index++) {
        struct pointer_table_slot *slot = &table->slots[index & table->mask];
        if (likely(slot->first == first && slot->second == second) || !slot->first)
            return slot;
    }
}

static inline void *table_get_value(const struct pointer_table *table, uint64_t first, uint64_t second)
{
    return table_find_slot(table, first, second)->value;
}

bool table_put_value(struct pointer_table *table, uint64_t first, uint64_t second, void *value);

// Values of `second` that separate the key spaces of a thread's table. Frame links use a stack address instead, and
// trace predictors use a call key, with the file number + 1 as `first`.
constexpr int KEY_NAME = -1;
constexpr int KEY_FOREIGN_FILE = -2;
constexpr int KEY_CALL_SITE = -3;
constexpr int KEY_FILE_SYSTEM = -4;
constexpr int KEY_MODULE = -5;
constexpr int KEY_DATASET_READS = -14; // the writes have the key below it
constexpr int KEY_DIRECTORY = -16;

static inline struct spool_shared_state *get_shared_state()
{
    return (struct spool_shared_state *)((char *)spool + SHARED_STATE_OFFSET);
}
