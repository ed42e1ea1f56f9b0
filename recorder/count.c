#include "count.h"

constexpr int MIN_BUCKET_NS = 2000000;
constexpr int INITIAL_BUCKET_SHIFT = 5;    // a bucket lasts 1/2^5 of the elapsed time
constexpr int RENEWAL_THRESHOLD = 1 << 14; // from here on, the bucket length doubles whenever the renewal count doubles

// Buckets grow with elapsed time, so entries are never rewritten or merged and remain valid if the process is killed.
COLD static void start_next_bucket(struct recorder_thread *thread, int64_t now_ns)
{
    int shift = INITIAL_BUCKET_SHIFT;
    for (uint64_t excess = thread->renewal_count / RENEWAL_THRESHOLD; excess; excess /= 2)
        shift--;
    if (thread->bucket_end_ns)
        process_update_usage();
    thread->bucket_end_ns = shift < 0 ? INT64_MAX : now_ns + MAX(now_ns >> shift, MIN_BUCKET_NS);
}

// The list is kept in most-recently-used order.
static struct counter_series *find_or_create_series(struct recorder_thread *thread, struct recorder_file *file,
                                                    uint64_t key)
{
    struct counter_series **link = &file->series;
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    struct counter_series *series = *link;
    if (series)
        *link = series->next;
    else if (!(series = thread_allocate_memory(thread, sizeof *series)))
        return nullptr;
    series->key = key;
    series->next = file->series;
    return file->series = series;
}

// If the log cannot be extended, the series continues to use its previous entry.
static void begin_series_entry(struct recorder_thread *thread, const struct recorder_file *file,
                               struct counter_series *series, int64_t start_ns, int64_t size)
{
    union call_key key = {.bits = series->key};
    bool sized = is_sized_operation(key.operation, key.flags);
    struct transfers_entry *entry = log_begin_entry(&thread->log, sized ? ENTRY_TRANSFERS : ENTRY_CALLS,
                                                    sized ? sizeof *entry : sizeof entry->calls);
    if (!entry)
        return;
    entry->calls.file = file->number;
    entry->calls.key = key;
    entry->calls.start_ns = entry->calls.end_ns = start_ns;
    if (sized)
        entry->size = size;
    log_commit_entry(&thread->log, entry);
    thread->renewal_count += series->calls != nullptr;
    series->calls = &entry->calls;
    series->until_ns = thread->bucket_end_ns;
}

struct counter_series *count_find_series(struct recorder_thread *thread, struct recorder_file *file, uint64_t key,
                                         int64_t start_ns, int64_t end_ns, int64_t size)
{
    struct counter_series *series = find_or_create_series(thread, file, key);
    if (!series || likely(end_ns < series->until_ns))
        return series;
    if (end_ns >= thread->bucket_end_ns)
        start_next_bucket(thread, end_ns);
    begin_series_entry(thread, file, series, start_ns, size);
    return series->calls ? series : nullptr;
}

// Stores the first latencies in the transfers entry, so that files with few calls need no histogram.
void count_inline_latency(struct recorder_thread *thread, const struct recorder_file *file,
                          struct counter_series *series, int64_t ns)
{
    struct transfers_entry *transfers = (struct transfers_entry *)series->calls;
    if (transfers->inline_latency_count < MAX_INLINE_LATENCIES) {
        transfers->inline_latencies[transfers->inline_latency_count++] = layout_get_latency_class(ns);
        return;
    }
    struct latencies_entry *entry = log_begin_entry(&thread->log, ENTRY_LATENCIES, sizeof *entry);
    if (!entry)
        return;
    entry->file = file->number;
    entry->key.bits = series->key;
    entry->counts[layout_get_latency_class(ns)] = 1;
    log_commit_entry(&thread->log, entry);
    series->latencies = entry;
}
