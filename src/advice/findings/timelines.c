#include "advice/findings/timelines.h"

constexpr int MAX_TIMELINES_SEARCHED = 256;

struct timeline_worker {
    uint64_t key;
    int32_t rank;
    uint32_t timeline;
    int64_t start_ns, end_ns;
    UT_hash_handle hh;
};

static uint64_t make_worker_key(uint32_t process, uint32_t thread)
{
    return (uint64_t)process << 32 | thread;
}

static void extend_worker_lifetime(struct worker_timelines *timelines, const struct profile *profile,
                                   const struct profile_activity *activity)
{
    uint64_t key = make_worker_key(activity->process, activity->thread);
    struct timeline_worker *worker = HASH_FIND_OR_ADD(
        timelines->workers, key, .rank = profile->processes[activity->process].rank, .start_ns = activity->start_ns);
    worker->start_ns = MIN(worker->start_ns, activity->start_ns);
    worker->end_ns = MAX(worker->end_ns, activity->end_ns);
}

static int compare_rank_and_start(const struct timeline_worker *a, const struct timeline_worker *b)
{
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->start_ns, b->start_ns);
}

// Assigns each worker to the first timeline of its rank that is idle at the worker's start time.
static void assign_timelines(struct worker_timelines *timelines)
{
    AUTO_FREE int64_t *idle_from_ns = xcalloc(HASH_COUNT(timelines->workers) + 1, sizeof *idle_from_ns);
    HASH_SORT(timelines->workers, compare_rank_and_start);
    size_t first_index = 0; // the first timeline of the current rank
    for (struct timeline_worker *worker = timelines->workers; worker; worker = worker->hh.next) {
        if (timelines->ranks[first_index] != worker->rank)
            first_index = timelines->count;
        size_t timeline = timelines->count - MIN(timelines->count - first_index, MAX_TIMELINES_SEARCHED);
        while (timeline < timelines->count && idle_from_ns[timeline] > worker->start_ns)
            timeline++;
        if (timeline == timelines->count)
            *APPEND(timelines->ranks, timelines->count) = worker->rank;
        worker->timeline = timeline;
        idle_from_ns[timeline] = worker->end_ns;
    }
}

struct worker_timelines timelines_create(const struct profile *profile)
{
    struct worker_timelines timelines = {};
    *APPEND(timelines.ranks, timelines.count) = ABSENT; // TIMELINE_ALL_RANKS
    for (uint32_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[i];
        int64_t end_ns = process->end_ns == ABSENT ? profile->run_ns : process->end_ns;
        extend_worker_lifetime(&timelines, profile,
                               &(struct profile_activity){i, .start_ns = process->start_ns, .end_ns = end_ns});
    }
    for (size_t i = 0; i < profile->timeline_count; i++)
        if (profile->timeline[i].thread > 0)
            extend_worker_lifetime(&timelines, profile, &profile->timeline[i]);
    assign_timelines(&timelines);
    return timelines;
}

void timelines_free(struct worker_timelines *timelines)
{
    HASH_FREE_ALL(timelines->workers);
    free(timelines->ranks);
}

uint32_t timelines_get_worker_index(const struct worker_timelines *timelines, uint32_t process, uint32_t thread)
{
    uint64_t key = make_worker_key(process, thread);
    struct timeline_worker *worker;
    HASH_FIND(hh, timelines->workers, &key, sizeof key, worker);
    return worker->timeline; // NOLINT(clang-analyzer-core.NullDereference): timelines_create() added every worker
}
