// `iohop meta`: the rate of metadata operations on files and directories.
#include "base/units.h"
#include "machine/affinity.h"
#include "storage/meta_tree.h"
#include "storage/rank_subset.h"
#include "storage/target.h"

#include <math.h>
#include <sys/statvfs.h>

#define FIELD(name) offsetof(struct meta_params, name)

// --op is the last swept option, so it varies fastest and the points that share a tree are adjacent.
static const struct option_spec meta_option_table[] = {
    {"files", OPTION_COUNT, FIELD(files), "Files per worker; by default, about as many as it creates in 0.25 s",
     .sweepable = true, .min = 1, .max = 1e9},
    {"size", OPTION_BYTES, FIELD(size), "The size of each file", .sweepable = true, .default_text = "0",
     .max = 64 * MIB, .too_large_hint = "Use 'iohop io' for large files"},
    {"layout", OPTION_CHOICE, FIELD(layout), "A directory for each worker, or one for all", .sweepable = true,
     .default_text = "private", .choices = io_layout_names},
    {"threads", OPTION_COUNT, FIELD(threads), "Workers in each process", .sweepable = true, .default_text = "1",
     .min = 1, .max = MAX_IO_THREADS},
    RANKS_OPTION(FIELD(ranks)),
    {"sync", OPTION_CHOICE, FIELD(sync), "When changes are synced to the device", .sweepable = true,
     .default_text = "end", .choices = CHOICES("end", "each", "none")},
    {"sync-folder", OPTION_CHOICE, FIELD(directory_sync), "Whether --sync each also syncs the directory; on by default",
     .sweepable = true, .choices = CHOICES("on", "off")},
    {"cache", OPTION_CHOICE, FIELD(cache), "The state of the page cache before --op read; warm by default",
     .sweepable = true, .choices = CHOICES("warm", "cold")},
    {"op", OPTION_CHOICE, FIELD(op), "The operation to measure", .sweepable = true,
     .default_text = "create,stat,read,list,rename,remove", .choices = meta_op_names},
    {"dir", OPTION_TEXT, FIELD(dir), "The directory, as an alternative to the operand", .unrecorded = true,
     .value_name = "DIR"},
    {},
};

struct meta_state {
    struct storage_target *target;
    struct rank_subset ranks;
    struct meta_tree tree;      // open if tree.pool is not null
    int64_t default_file_count; // for points without --files; 0 until probed
};

[[nodiscard]] static bool meta_open_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct meta_state *state = sweep->state;
    struct meta_params given = {};
    settings_fill_struct(settings, meta_option_table, &given);
    if (!given.dir)
        return raise_usage_error(err, "meta needs a directory, as in 'iohop meta /scratch'");
    if (!state->target)
        state->target = target_open_directory(given.dir, err);
    return state->target && rank_subset_validate_settings(&state->ranks, sweep, settings, err);
}

// Returns how many files of `size` bytes the target's free space and free inodes allow.
static double estimate_file_capacity(const struct storage_target *target, int64_t size)
{
    struct statvfs status;
    // A FUSE server may leave the free inode count at 0.
    bool counts_inodes =
        fstatvfs(target->fd, &status) == 0 && status.f_files > 0 && (status.f_favail > 0 || target->kind != MOUNT_FUSE);
    double inodes = counts_inodes ? (double)status.f_favail : INFINITY;
    return fmin(inodes, (double)target_get_free_bytes(target) / (double)MAX(roundup(size, 4 * KIB), 64));
}

[[nodiscard]] static bool meta_resolve_point(struct sweep *sweep, void *point_params, struct error *err)
{
    const struct meta_state *state = sweep->state;
    struct meta_params *params = point_params;
    if (params->op == META_STAT || params->op == META_READ || params->op == META_LIST || params->op == META_MISS)
        params->sync = SYNC_UNSET;
    if (params->sync != SYNC_EACH)
        params->directory_sync = DIRECTORY_SYNC_UNSET;
    if (params->op != META_READ)
        params->cache = META_CACHE_UNSET;
    double file_count = (double)params->files * (double)params->threads * (double)params->ranks;
    double file_capacity = estimate_file_capacity(state->target, params->size);
    if (file_count > file_capacity)
        return raise_usage_error(err, "%s has capacity for %.0f files of this size, not %.0f; reduce --files or --size",
                                 state->target->path, file_capacity, file_count);
    return numa_validate_node((int)params->measure.numa, err);
}

static void close_tree(struct meta_state *state)
{
    if (!state->tree.pool)
        return;
    meta_tree_remove_directories(&state->tree);
    thread_pool_destroy(state->tree.pool);
    state->tree.pool = nullptr;
}

[[nodiscard]] static bool open_or_reuse_tree(struct meta_state *state, const struct meta_params *params,
                                             const struct group *group, struct error *err)
{
    struct meta_params *current = &state->tree.params;
    if (state->tree.pool && current->files == params->files && current->size == params->size &&
        current->layout == params->layout && current->threads == params->threads &&
        current->measure.numa == params->measure.numa) {
        *current = *params;
        return true;
    }
    close_tree(state);
    struct thread_pool *pool = thread_pool_create((int)params->threads, (int)params->measure.numa, group, err);
    if (!group_reduce_status(group, pool, err)) {
        thread_pool_destroy(pool);
        return false;
    }
    bool all_remote;
    int remote_rank = ranks_find_remote_peer(group, &all_remote);
    state->tree = (struct meta_tree){
        .params = *params,
        .target = state->target,
        .scratch = state->target->scratch,
        .group = group,
        .pool = pool,
        .accessed_rank = all_remote && state->target->is_shared ? remote_rank : group->rank,
        .run_id = random_get_entropy(),
    };
    group_broadcast_bytes(group, &state->tree.run_id, sizeof state->tree.run_id, 0);
    return meta_tree_create_directories(&state->tree, err);
}

// One default for the whole sweep: a power of two, derived from the create rate during a 0.1 s probe.
[[nodiscard]] static bool choose_default_file_count(struct meta_state *state, struct meta_params *params,
                                                    const struct group *group, struct error *err)
{
    if (params->files != UNSET)
        return true;
    double worker_count = (double)params->threads * group->size;
    double max_file_count =
        group_reduce_min(group, fmin(65536, estimate_file_capacity(state->target, params->size) / 10 / worker_count));
    if (state->default_file_count == 0) {
        struct meta_params probe_params = *params;
        probe_params.op = META_CREATE;
        probe_params.sync = SYNC_END;
        int64_t max_probe_files = howmany(16 * MIB, MAX(params->size, 256));
        probe_params.files = (int64_t)CLAMP(max_file_count, 1, max_probe_files);
        struct trial trial;
        if (!open_or_reuse_tree(state, &probe_params, group, err) ||
            !meta_tree_measure_operation(&state->tree, (struct stopping_rule){.min_seconds = 0.1, .max_seconds = 0.1},
                                         &trial, err))
            return false;
        state->default_file_count =
            (int64_t)exp2(floor(log2(fmax(16, (double)trial.op_count / trial.seconds / worker_count / 4))));
    }
    params->files = (int64_t)CLAMP(max_file_count, 1, state->default_file_count);
    return true;
}

static void annotate_point(const struct meta_state *state, const struct meta_params *params, struct point *point)
{
    const struct meta_tree *tree = &state->tree;
    bool is_lookup = params->sync == SYNC_UNSET, uses_own_files = tree->accessed_rank == tree->group->rank;
    bool is_evicted = params->cache == META_COLD && !state->target->has_file_cache && !state->target->drops_sync;
    // The first of a host's workers to list a directory caches it for the others.
    bool shares_listing = params->op == META_LIST && params->layout == LAYOUT_SHARED &&
                          params->threads * tree->group->size > tree->group->node_count;
    bool is_cached_lookup = is_lookup && !is_evicted && (!meta_tree_renews_files(tree) || shares_listing);
    point->cached = optional_bool_from(is_cached_lookup || params->sync == SYNC_NONE);
    if (!is_lookup && params->sync != SYNC_NONE)
        target_label_dropped_sync(state->target, point);
    // Tells compare that a record without this member measured a cache here.
    if (!point->cached.value &&
        (is_lookup ? meta_tree_renews_files(tree) : !mount_supports_syncfs(state->target->mount)))
        point->cached_op_fraction = 0;
    target_note_concurrent_run(state->target, point);
    if (is_cached_lookup && uses_own_files)
        point_add_note(point, "stat, read and list are cached because this host created the files; use several "
                              "nodes on a shared directory to avoid that");
}

[[nodiscard]] static bool measure_on_active_ranks(struct sweep *sweep, struct meta_params *params, struct point *point,
                                                  struct error *err)
{
    struct meta_state *state = sweep->state;
    const struct group *group = state->ranks.group;
    if (params->layout == LAYOUT_SHARED && group->node_count > 1 && !state->target->is_shared)
        return raise_usage_error(
            err, "the nodes do not share %s, so they cannot share a directory in it; use --layout private",
            state->target->path);

    struct trial trial;
    if (!choose_default_file_count(state, params, group, err) || !open_or_reuse_tree(state, params, group, err) ||
        !meta_tree_measure_operation(
            &state->tree, measure_get_stopping_rule(&params->measure, sweep->benchmark->default_rule), &trial, err)) {
        close_tree(state); // the state of its files is unknown after a failure
        return false;
    }
    point_set_trial_results(point, &trial, METRIC_OPS, group);
    annotate_point(state, params, point);
    return true;
}

[[nodiscard]] static bool meta_measure_point(struct sweep *sweep, void *point_params, struct point *point,
                                             struct error *err)
{
    struct meta_state *state = sweep->state;
    struct meta_params *params = point_params;
    const struct group *world = sweep->session->world;
    state->target->operations->describe(state->target, point);
    if (!state->target->is_writable && !state->target->operations->create(state->target, world, false, err))
        return false;
    if (params->ranks != state->ranks.count)
        close_tree(state);
    if (!rank_subset_select_ranks(&state->ranks, sweep, params->ranks, err))
        return false;
    bool ok = !state->ranks.group || measure_on_active_ranks(sweep, params, point, err);
    ok = rank_subset_broadcast_status(&state->ranks, sweep, ok, err);
    group_broadcast_bytes(world, &state->default_file_count, sizeof state->default_file_count, 0);
    return ok;
}

[[nodiscard]] static bool meta_close_sweep(struct sweep *sweep, struct error *)
{
    struct meta_state *state = sweep->state;
    close_tree(state);
    rank_subset_release_group(&state->ranks);
    target_close(state->target);
    return true;
}

// A sweep may have several steps on one directory, which then share their files.
const struct benchmark meta_benchmark = {
    .name = TEST_META,
    .summary = "Measure metadata operations: create, look up, rename and remove",
    .details = "An option shown with ',...' takes a list (1,4,16) or a doubling range (1..16), and every "
               "combination is measured. Modifying operations include their sync unless --sync is none.\n\n"
               "Examples:\n"
               "  iohop meta /scratch --threads 1..16\n"
               "  mpirun -n 64 iohop meta /scratch --layout shared --size 3901",
    .options = OPTION_TABLES(meta_option_table, measure_option_table),
    .params_size = sizeof(struct meta_params),
    .state_size = sizeof(struct meta_state),
    .operand_option = "dir",
    .operand_name = "DIR",
    .default_rule = {.warm_up_seconds = 0.1, .min_seconds = 1, .max_seconds = 3, .check_interval = 0.5},
    .open_sweep = meta_open_sweep,
    .resolve_params = meta_resolve_point,
    .measure_point = meta_measure_point,
    .close_sweep = meta_close_sweep,
};
