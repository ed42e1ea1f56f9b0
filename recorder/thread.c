#include "thread.h"

#include "base/memory.h"
#include "kernel.h"

#include <pthread.h>

constexpr int INITIAL_SLOT_COUNT = 64;
constexpr int INITIAL_ARENA_SIZE = 16 << 10;
constexpr int MAX_ARENA_SIZE = 4 << 20;
constexpr int HUGE_PAGE_SIZE = 2 << 20;

// One mapping, laid out so that a short-lived process touches few pages of it.
struct thread_pages {
    char cwd[NAME_CAPACITY];
    struct recorder_thread thread;
    struct pointer_table_slot slots[INITIAL_SLOT_COUNT];
    char path[NAME_CAPACITY];
    char arena[INITIAL_ARENA_SIZE];
};

static struct recorder_thread *all_threads;
static pthread_key_t exit_key;
static bool has_exit_key;

static void release_thread_state(void *state)
{
    struct recorder_thread *thread = state;
    tls.thread = nullptr;
    if (thread->generation == process.generation)
        __atomic_store_n(&thread->in_use, false, __ATOMIC_RELEASE);
}

void thread_create_exit_key()
{
    // glibc stores the values of the first 32 keys in the thread descriptor, and calls malloc for the others.
    has_exit_key = !pthread_key_create(&exit_key, release_thread_state) && exit_key < 32;
}

static struct recorder_thread *create_thread_state(struct spool_log log)
{
    struct thread_pages *pages = kernel_allocate_pages(sizeof *pages);
    if (!pages) {
        spool_flag_data_loss();
        return nullptr;
    }
    struct recorder_thread *thread = &pages->thread;
    log.thread = __atomic_fetch_add(&process.entry->thread_count, 1, __ATOMIC_RELAXED);
    *thread = (struct recorder_thread){
        .generation = process.generation,
        .table = {pages->slots, INITIAL_SLOT_COUNT - 1},
        .log = log,
        .trace_from_ns = spool->job.trace_from_ns,
        .trace_until_ns = spool->job.trace_until_ns,
        .trace.log = {.kind = BLOCK_TRACE, .thread = log.thread},
        .arena = pages->arena,
        .arena_end = pages->arena + INITIAL_ARENA_SIZE,
        .arena_size = INITIAL_ARENA_SIZE,
        .in_use = true,
        .cwd = pages->cwd,
        .path = pages->path,
    };
    // If the spool is full, fall back to private memory, so that `entry` is always writable.
    thread->entry = log_begin_entry(&thread->log, ENTRY_THREAD, sizeof *thread->entry);
    if (thread->entry)
        log_commit_entry(&thread->log, thread->entry);
    else
        thread->entry = thread_allocate_memory(thread, sizeof *thread->entry);
    do
        thread->next = __atomic_load_n(&all_threads, __ATOMIC_RELAXED);
    while (!__sync_bool_compare_and_swap(&all_threads, thread->next, thread));
    return thread;
}

static struct recorder_thread *bind_thread_state(struct recorder_thread *thread)
{
    if (thread && has_exit_key)
        pthread_setspecific(exit_key, thread);
    return tls.thread = thread;
}

bool thread_init_first_state(const struct spool_log *log)
{
    all_threads = nullptr;
    return bind_thread_state(create_thread_state(*log));
}

static struct recorder_thread *acquire_thread_state()
{
    for (struct recorder_thread *thread = __atomic_load_n(&all_threads, __ATOMIC_ACQUIRE); thread;
         thread = thread->next)
        if (!thread->in_use && __sync_bool_compare_and_swap(&thread->in_use, false, true))
            return thread;
    return create_thread_state((struct spool_log){.kind = BLOCK_ENTRIES});
}

COLD struct recorder_thread *thread_find_idle_state()
{
    PRESERVE_ERRNO;
    uint64_t signal_mask = kernel_block_signals();
    struct recorder_thread *thread = tls.thread;
    if (!thread || thread->generation != process.generation)
        thread = bind_thread_state(acquire_thread_state());
    for (; thread && thread->busy; thread = thread->signal_handler_state)
        if (!thread->signal_handler_state)
            thread->signal_handler_state = create_thread_state((struct spool_log){.kind = BLOCK_ENTRIES});
    kernel_restore_signals(signal_mask);
    return thread;
}

static void *allocate_accounted_pages(size_t size)
{
    PRESERVE_ERRNO;
    void *pages = kernel_allocate_pages(size);
    if (!pages) {
        spool_flag_data_loss();
        return nullptr;
    }
    if (size >= HUGE_PAGE_SIZE)
        RAW_SYSCALL(madvise, pages, size, MADV_HUGEPAGE);
    process_account_memory(size);
    return pages;
}

void *thread_allocate_memory(struct recorder_thread *thread, size_t size)
{
    size = roundup(size, sizeof(uint64_t));
    if ((size_t)(thread->arena_end - thread->arena) < size) {
        size_t new_size = MAX(MIN(2 * thread->arena_size, MAX_ARENA_SIZE), size);
        char *arena = allocate_accounted_pages(new_size);
        if (!arena)
            return nullptr;
        thread->arena = arena;
        thread->arena_end = arena + new_size;
        thread->arena_size = new_size;
    }
    thread->arena += size;
    return thread->arena - size;
}

static bool grow_table(struct pointer_table *table)
{
    size_t count = table->mask + 1;
    struct pointer_table grown = {allocate_accounted_pages(2 * count * sizeof *grown.slots), 2 * count - 1,
                                  table->used_count};
    if (!grown.slots)
        return false;
    for (const struct pointer_table_slot *slot = table->slots; slot < table->slots + count; slot++)
        if (slot->first)
            *table_find_slot(&grown, slot->first, slot->second) = *slot;
    if (count > INITIAL_SLOT_COUNT) {
        RAW_SYSCALL(munmap, table->slots, count * sizeof *table->slots);
        process_account_memory(-count * sizeof *table->slots);
    }
    *table = grown;
    return true;
}

bool table_put_value(struct pointer_table *table, uint64_t first, uint64_t second, void *value)
{
    if (2 * table->used_count > table->mask && !grow_table(table))
        return false;
    struct pointer_table_slot *slot = table_find_slot(table, first, second);
    table->used_count += !slot->first;
    *slot = (struct pointer_table_slot){first, second, value};
    return true;
}
