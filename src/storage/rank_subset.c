#include "storage/rank_subset.h"

#include "base/text.h"

#include <inttypes.h>

bool rank_subset_validate_settings(struct rank_subset *ranks, const struct sweep *sweep, struct settings *settings,
                                   struct error *err)
{
    int world_size = sweep->session->world->size;
    const struct setting *requested = settings_find_option(settings, "ranks");
    ranks->halted = false;
    for (size_t i = 0; requested->is_explicit && i < requested->value_count; i++) {
        int64_t count = requested->values[i].integer;
        if (count > world_size)
            return raise_usage_error(err,
                                     "--ranks %" PRId64 " exceeds the job's rank count of %d; start it with "
                                     "'mpirun -n %" PRId64 "' or srun",
                                     count, world_size, count);
    }
    return requested->is_explicit || settings_set_option(settings, "ranks", text_intern_format("%d", world_size), err);
}

bool rank_subset_select_ranks(struct rank_subset *ranks, const struct sweep *sweep, int64_t count, struct error *err)
{
    const struct group *world = sweep->session->world;
    if (ranks->halted)
        return raise_usage_error(err, "a rank failed at an earlier point");
    if (count != ranks->count) {
        rank_subset_release_group(ranks);
        *ranks = (struct rank_subset){count, world};
        if (count < world->size)
            ranks->group = ranks->subgroup = group_split_by_color(world, world->rank < count ? 0 : -1);
    }
    return true;
}

bool rank_subset_broadcast_status(struct rank_subset *ranks, const struct sweep *sweep, bool ok, struct error *err)
{
    const struct group *world = sweep->session->world;
    group_wait_at_idle_barrier(world);
    group_broadcast_bytes(world, &ok, sizeof ok, 0);
    if (!ok)
        group_broadcast_error(world, err, 0);
    // Stop a multi-rank job after a failure: continuing on a failing file system wastes the allocation.
    ranks->halted = !ok && err->code == ERROR_FAILED && world->size > 1;
    return ok;
}

void rank_subset_release_group(struct rank_subset *ranks)
{
    group_free(ranks->subgroup);
    *ranks = (struct rank_subset){};
}

// Orders the ranks by host, and rotates that order by the maximum number of ranks on any host.
int ranks_find_remote_peer(const struct group *group, bool *all_remote)
{
    *all_remote = false;
    if (group->node_count == 1)
        return group->rank;
    AUTO_FREE uint64_t *ranks_per_node = xcalloc(group->node_count, sizeof *ranks_per_node);
    ranks_per_node[group->node_index] = group->local_size;
    group_reduce_values(group, ranks_per_node, group->node_count, REDUCE_MAX_UINT64);
    uint64_t position = group->local_rank, max_ranks_per_node = 0;
    for (int node = 0; node < group->node_count; node++) {
        position += node < group->node_index ? ranks_per_node[node] : 0;
        max_ranks_per_node = MAX(max_ranks_per_node, ranks_per_node[node]);
    }
    AUTO_FREE uint64_t *ordered_ranks = xcalloc(group->size, sizeof *ordered_ranks);
    ordered_ranks[position] = group->rank;
    group_reduce_values(group, ordered_ranks, group->size, REDUCE_MAX_UINT64);
    *all_remote = 2 * max_ranks_per_node <= (uint64_t)group->size;
    return (int)ordered_ranks[(position + max_ranks_per_node) % group->size];
}
