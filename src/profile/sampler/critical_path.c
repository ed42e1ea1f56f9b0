#include "profile/sampler/critical_path.h"

#include "base/memory.h"

#include <string.h>

constexpr int MAX_DELEGATION_DEPTH = 32;

struct process_node {
    uint32_t main_sample; // the current one, or NO_INDEX
    size_t worker_count, child_count;
    uint32_t *workers;  // the current samples of the other threads that are at work
    uint32_t *children; // those of the same rank that have a current sample
    uint32_t parent, sample_count;
};

struct time_sweep {
    const struct sample_set *set;
    struct profile_sample *samples;
    struct process_node *nodes; // one for each process, and a last one whose children are the rank's roots
};

struct sweep_event {
    int32_t rank;
    uint32_t sample;
    int64_t time_ns;
    bool is_start;
};

// A sleep in the user's code stands for work elsewhere, such as on a GPU; one in a launcher polls its children.
static bool is_waiting_for_others(const struct time_sweep *sweep, uint32_t index)
{
    const struct profile_sample *sample = &sweep->samples[index];
    if (sample_get_category(sample) != TIME_OTHER_WAIT)
        return false;
    return sweep->set->samples[index].state != THREAD_SLEEPING || sample->call_site == NO_INDEX ||
           stack_find_function(sample->python_stack, "_wait") ||
           stack_find_function(sample->python_stack, "_invoke_run");
}

// Runtimes have threads that compile, collect garbage or await events, for which the program does not wait.
static bool is_working_thread(const struct time_sweep *sweep, uint32_t index)
{
    const struct profile_sample *sample = &sweep->samples[index];
    const char *name = sweep->set->strings.keys[sweep->set->threads[sweep->set->samples[index].thread].name];
    if (strstr(name, " CompilerThre") || !strcmp(name, "G1 Conc#0"))
        return false;
    return sample->is_on_cpu || sample->activity == TIME_IO || sample->activity == TIME_PAGE_FAULT ||
           (sample->call_site != NO_INDEX && !is_waiting_for_others(sweep, index));
}

static bool is_process_at_work(const struct time_sweep *sweep, const struct process_node *node, int depth)
{
    if (node->worker_count || (node->main_sample != NO_INDEX && !is_waiting_for_others(sweep, node->main_sample)))
        return true;
    for (size_t i = 0; depth < MAX_DELEGATION_DEPTH && i < node->child_count; i++)
        if (is_process_at_work(sweep, &sweep->nodes[node->children[i]], depth + 1))
            return true;
    return false;
}

static void add_critical_time(struct profile_sample *sample, int64_t ns, const struct profile_sample *waiter)
{
    sample->critical_ns += ns;
    if (waiter && waiter != sample && sample->call_site == NO_INDEX) {
        sample->call_site = waiter->call_site;
        sample->contexts |= waiter->contexts;
        sample->outer_library = waiter->outer_library ?: sample->outer_library;
        if (sample->activity == TIME_COMPUTE && waiter->library) { // the library's own threads do its work
            sample->library = waiter->library;
            sample->activity = TIME_IO_LIBRARY;
        }
    }
}

static void distribute_time(struct time_sweep *sweep, const struct process_node *node, int64_t ns, int depth)
{
    bool has_main_sample = node->main_sample != NO_INDEX;
    struct profile_sample *main_sample = has_main_sample ? &sweep->samples[node->main_sample] : nullptr;
    if (has_main_sample && !is_waiting_for_others(sweep, node->main_sample)) {
        main_sample->critical_ns += ns;
        return;
    }
    for (size_t i = 0; i < node->worker_count; i++)
        add_critical_time(&sweep->samples[node->workers[i]], ns / (int64_t)node->worker_count, main_sample);
    if (node->worker_count || depth == MAX_DELEGATION_DEPTH)
        return;
    int64_t working_count = 0;
    for (size_t i = 0; i < node->child_count; i++)
        working_count += is_process_at_work(sweep, &sweep->nodes[node->children[i]], depth + 1);
    for (size_t i = 0; working_count && i < node->child_count; i++)
        if (is_process_at_work(sweep, &sweep->nodes[node->children[i]], depth + 1))
            distribute_time(sweep, &sweep->nodes[node->children[i]], ns / working_count, depth + 1);
    if (!working_count && has_main_sample)
        main_sample->critical_ns += ns;
    else if (!working_count && node->child_count)
        distribute_time(sweep, &sweep->nodes[*node->children], ns, depth + 1);
}

static void update_membership(uint32_t **list, size_t *count, uint32_t member, bool is_member)
{
    if (is_member) {
        *APPEND(*list, *count) = member;
        return;
    }
    for (size_t i = 0; i < *count; i++)
        if ((*list)[i] == member)
            (*list)[i] = (*list)[--*count];
}

// A process is listed in its parent while it or a descendant has a current sample.
static void update_ancestors(struct time_sweep *sweep, uint32_t process, bool is_start)
{
    struct process_node *node = &sweep->nodes[process];
    node->sample_count += is_start ? 1 : -1;
    if (node->parent == NO_INDEX || node->sample_count != is_start)
        return;
    struct process_node *parent = &sweep->nodes[node->parent];
    update_membership(&parent->children, &parent->child_count, process, is_start);
    update_ancestors(sweep, node->parent, is_start);
}

static void apply_event(struct time_sweep *sweep, const struct sweep_event *event)
{
    uint32_t process = sweep->set->threads[sweep->set->samples[event->sample].thread].process;
    struct process_node *node = &sweep->nodes[process];
    if (sweep->samples[event->sample].is_main_thread)
        node->main_sample = event->is_start ? event->sample : NO_INDEX;
    else
        update_membership(&node->workers, &node->worker_count, event->sample, event->is_start);
    update_ancestors(sweep, process, event->is_start);
}

static int compare_events(const void *left, const void *right)
{
    const struct sweep_event *a = left, *b = right;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->is_start, b->is_start);
}

static struct process_node *build_process_tree(const struct sample_set *set, const int32_t *ranks)
{
    struct process_node *nodes = xcalloc(set->process_count + 1, sizeof *nodes);
    AUTO_FREE uint8_t *depths = xcalloc(set->process_count + 1, 1);
    for (uint32_t i = 0; i < set->process_count; i++) {
        uint32_t parent = set->processes[i].parent;
        bool is_root = parent == NO_INDEX || ranks[parent] != ranks[i] || depths[parent] == MAX_DELEGATION_DEPTH - 2;
        depths[i] = is_root ? 0 : depths[parent] + 1;
        nodes[i] = (struct process_node){NO_INDEX, .parent = is_root ? set->process_count : parent};
    }
    nodes[set->process_count] = (struct process_node){NO_INDEX, .parent = NO_INDEX};
    return nodes;
}

void critical_path_weigh_samples(const struct sample_set *set, const int32_t *ranks, struct profile_sample *samples)
{
    struct time_sweep sweep = {set, samples, build_process_tree(set, ranks)};
    AUTO_FREE struct sweep_event *events = xcalloc(2 * set->sample_count + 1, sizeof *events);
    size_t count = 0;
    for (uint32_t i = 0; i < set->sample_count; i++) {
        if (!samples[i].ns || !(samples[i].is_main_thread || is_working_thread(&sweep, i)))
            continue;
        int32_t rank = ranks[set->threads[set->samples[i].thread].process];
        events[count++] = (struct sweep_event){rank, i, samples[i].start_ns, true};
        events[count++] = (struct sweep_event){rank, i, samples[i].start_ns + samples[i].ns, false};
    }
    qsort(events, count, sizeof *events, compare_events);
    for (size_t i = 0; i + 1 < count; i++) {
        apply_event(&sweep, &events[i]);
        if (events[i + 1].time_ns > events[i].time_ns)
            distribute_time(&sweep, &sweep.nodes[set->process_count], events[i + 1].time_ns - events[i].time_ns, 0);
    }
    for (size_t i = 0; i <= set->process_count; i++) {
        free(sweep.nodes[i].workers);
        free(sweep.nodes[i].children);
    }
    free(sweep.nodes);
}
