#include "net/rounds.h"

#include "machine/group_pair.h"
#include "machine/host.h"
#include "machine/rank_timeout.h"
#include "measure/progress.h"
#include "net/endpoint.h"

#include <limits.h>

constexpr int HOST_NAME_SIZE = HOST_NAME_MAX + 1;

static char *get_rank_host_name(const struct rank_map *rank_map, int rank)
{
    return rank_map->host_names + rank * HOST_NAME_SIZE;
}

const char *rank_map_get_host_name(const struct rank_map *rank_map, int rank)
{
    return text_intern(get_rank_host_name(rank_map, rank));
}

void rank_map_gather_hosts(struct rank_map *rank_map, const struct group *world)
{
    int rank_count = MAX(world->size, 2);
    *rank_map =
        (struct rank_map){world, rank_count, xcalloc(rank_count, sizeof(int)), xcalloc(rank_count, HOST_NAME_SIZE)};
    AUTO_FREE char **names = group_gather_strings(world, host_get_name());
    for (int rank = 0; names && rank < rank_count; rank++)
        snprintf(get_rank_host_name(rank_map, rank), HOST_NAME_SIZE, "%s", names[rank % world->size]);
    group_broadcast_bytes(world, rank_map->host_names, rank_count * HOST_NAME_SIZE, 0);
    AUTO_STRING_MAP(hosts);
    for (int rank = 0; rank < rank_count; rank++)
        rank_map->host_indexes[rank] = (int)string_map_add_key(&hosts, get_rank_host_name(rank_map, rank));
}

void rank_map_free(struct rank_map *rank_map)
{
    ranks_clear_timeout();
    free(rank_map->host_indexes);
    free(rank_map->host_names);
    string_map_clear(&rank_map->failed_links);
}

// One process's state for the measurement of one pair.
struct pair_run {
    struct rank_map *rank_map;
    const struct net_params *params;
    int ranks[2];
    const char *pair_label;
    struct net_endpoint endpoints[2]; // a process with one endpoint leaves the other zeroed
    struct point *result;
};

[[nodiscard]] static bool run_endpoint(void *context, const struct group *pair, struct error *err)
{
    struct pair_run *run = context;
    struct net_endpoint *endpoint = &run->endpoints[pair->rank];
    endpoint->traffic = (struct net_traffic){run->params, pair, run->pair_label};
    endpoint->rank = run->ranks[pair->rank];
    AUTO_FREE_RECORD struct point *unused = RECORD_CREATE(point);
    return endpoint_run_measurement(endpoint, pair->rank == 0 ? run->result : unused, err);
}

// Runs both endpoints in this process if `pair` is null.
[[nodiscard]] static bool run_local_endpoints(struct pair_run *run, const struct group *pair, struct error *err)
{
    if (pair) {
        bool ok = placement_choose_resources(&run->endpoints[pair->rank].placement, run->params, pair, pair->rank == 0,
                                             *run->rank_map->world, err);
        return group_reduce_status(pair, ok, err) && run_endpoint(run, pair, err);
    }
    for (int i = 0; i < 2; i++)
        if (!placement_choose_resources(&run->endpoints[i].placement, run->params, &group_singleton, i == 0,
                                        (struct group){.size = 1, .local_rank = i, .local_size = 2}, err))
            return false;
    return group_pair_run_task(run_endpoint, run, err);
}

// Translates the error's rank in the pair's group (0 or 1) to a world rank, and prefixes the endpoints' names. An error
// of neither endpoint alone is attributed to the leader.
static void attribute_error_to_pair(const struct pair_run *run, struct error *err)
{
    bool names_rank = err->rank != NO_RANK && run->rank_map->world->size > 1;
    const char *cause = err->rank != NO_RANK ? err->cause : err->message;
    *err = (struct error){err->code, run->ranks[err->rank == 1], cause, cause};
    if (names_rank)
        error_add_prefix(err, "at rank %d", err->rank);
    if (err->code == ERROR_FAILED || names_rank)
        error_add_prefix(err, "%s", run->pair_label);
}

[[nodiscard]] static bool measure_pair(struct pair_run *run, const struct group *pair, struct error *err)
{
    struct rank_map *rank_map = run->rank_map;
    const struct net_params *params = run->params;
    const int *ranks = run->ranks;
    run->pair_label =
        text_intern_format("rank %d on %s and rank %d on %s", ranks[0], get_rank_host_name(rank_map, ranks[0]),
                           ranks[1], get_rank_host_name(rank_map, ranks[1]));
    AUTO_FREE char *link_key =
        xasprintf("%d %d %d %s %s %d %d %d", ranks[0], ranks[1], params->transport, params->nic ?: "",
                  params->peer_nic ?: "", (int)params->gid_index, (int)params->peer_gid_index, (int)params->mtu);
    if (string_map_find_key(&rank_map->failed_links, link_key) >= 0)
        return raise_usage_error(err, "%s: skipped, since their link failed at an earlier point", run->pair_label);
    bool ok = run_local_endpoints(run, pair, err);
    for (int i = 0; i < 2; i++) {
        if (run->endpoints[i].traffic.stalled)
            string_map_add_key(&rank_map->failed_links, link_key);
        free(run->endpoints[i].placement.rails.items);
    }
    if (!ok)
        attribute_error_to_pair(run, err);
    return ok;
}

// A skipped or failed result still records its ranks and hosts.
static void record_unmeasured_pair(const struct pair_run *run, const struct error *err)
{
    point_set_error(run->result, err);
    for (int i = 0; i < 2; i++) {
        const char *host = rank_map_get_host_name(run->rank_map, run->ranks[i]);
        *LIST_APPEND(&run->result->ends) = (struct endpoint_record){run->ranks[i], host, .cpu = UNSET};
        if (!text_equals(host, string_list_get(&run->result->hosts, 0)))
            string_list_append(&run->result->hosts, host);
    }
}

// Appends a filled copy of `point` to `results` on rank 0 for each pair of the round. Returns the error, if any, of
// this rank's pair.
static struct error run_round(struct pair_run run, const struct pair_schedule *schedule, int round,
                              const struct point *point, struct record_list *results)
{
    const struct group *world = run.rank_map->world;
    bool has_pair = schedule_get_pair(schedule, round, world->rank, run.ranks);
    struct group *pair = world->size == 1 ? nullptr : group_split_by_color(world, has_pair ? run.ranks[0] : -1);
    run.result = RECORD_COPY(point);
    if (run.params->pairs != PAIRS_FIRST)
        point_set_param(run.result, PARAM_PAIR,
                        value_from_string(text_intern_format("%d:%d", run.ranks[0], run.ranks[1])));
    struct error err;
    if (has_pair && !measure_pair(&run, pair, &err))
        record_unmeasured_pair(&run, &err);
    else
        err = (struct error){};
    group_free(pair);
    // With more than two ranks, this rank may wait a long time for another pair, which is not a timeout.
    if (world->size > 2) {
        ranks_clear_timeout();
        group_wait_at_idle_barrier(world);
    }
    struct record_list round_results = {};
    if (has_pair && world->rank == run.ranks[0])
        record_list_append(&round_results, &run.result->record);
    else
        record_free(run.result);
    record_list_gather(&round_results, world);
    record_list_move(results, &round_results);
    return err;
}

// Stores the first of `results` in `point`, and the others after it. Returns whether the point as a whole has an error:
// its only pair has one, or all of its pairs were skipped.
static bool record_pair_results(struct sweep *sweep, bool is_single_pair, struct record_list *results,
                                struct point *point)
{
    bool all_skipped = true;
    FOR_EACH_POINTER(results, result) {
        all_skipped &= result->status == STATUS_SKIPPED;
        if (result->status == STATUS_FAILED && !is_single_pair)
            print_notice("%s", result->reason);
        if (result == results->items[0])
            record_merge(&point->record, result);
        else
            record_list_append(&sweep->results, record_copy(result));
    }
    return is_single_pair ? !point_is_ok(point) : all_skipped;
}

bool rounds_measure_pairs(struct sweep *sweep, struct rank_map *rank_map, const struct pair_schedule *schedule,
                          const struct net_params *params, struct point *point, struct error *err)
{
    const struct group *world = rank_map->world;
    AUTO_CLEAR_RECORDS struct record_list results = {};
    if (schedule->round_count > 1)
        progress_set_subtask("rounds of pairs");
    for (int round = 0; round < schedule->round_count && (round == 0 || !session_is_interrupted(sweep->session));
         round++) {
        struct error pair_error = run_round((struct pair_run){rank_map, params}, schedule, round, point, &results);
        if (round == 0)
            *err = pair_error;
        if (schedule->round_count > 1)
            progress_update_subtask((round + 1.0) / schedule->round_count);
    }
    progress_set_subtask(nullptr);
    // The point's error is that of its first pair, whose leader sends it to every rank.
    bool has_error = world->rank == 0 && record_pair_results(sweep, params->pairs == PAIRS_FIRST, &results, point);
    int error_rank = (int)group_reduce_max(world, has_error ? (double)point->ends.items[0].rank : NO_RANK);
    if (error_rank != NO_RANK)
        group_broadcast_error(world, err, error_rank);
    return error_rank == NO_RANK;
}
