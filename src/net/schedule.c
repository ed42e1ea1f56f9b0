#include "net/schedule.h"

#include <limits.h>

// Schedules the pair in the first round after the last one that uses either rank.
static void add_pair(struct pair_schedule *schedule, int leader, int follower, int *next_free_round)
{
    int round = MAX(next_free_round[leader], next_free_round[follower]);
    next_free_round[leader] = next_free_round[follower] = round + 1;
    schedule->round_count = MAX(schedule->round_count, round + 1);
    *APPEND(schedule->pairs, schedule->pair_count) = (struct scheduled_pair){{leader, follower}, round};
}

[[nodiscard]] static bool parse_rank(const char *text, int rank_count, int *rank, struct error *err)
{
    int64_t number;
    if (!parse_count(text, &number, err))
        return false;
    *rank = (int)number;
    return (number >= 0 && number < rank_count) ||
           raise_usage_error(err, "there is no rank %s; the valid range is 0 to %d", text, rank_count - 1);
}

[[nodiscard]] static bool add_explicit_pairs(struct pair_schedule *schedule, const char *list, int rank_count,
                                             int *next_free_round, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        char *second = strchr(item, ':');
        int leader, follower;
        if (!second)
            return raise_usage_error(err, "'%s' is not a pair of ranks, such as 0:1", item);
        *second++ = '\0';
        if (!parse_rank(item, rank_count, &leader, err) || !parse_rank(second, rank_count, &follower, err))
            return false;
        if (leader == follower)
            return raise_usage_error(err, "rank %d cannot be paired with itself", leader);
        add_pair(schedule, MIN(leader, follower), MAX(leader, follower), next_free_round);
    }
    return true;
}

static int count_full_rounds(const struct pair_schedule *schedule)
{
    return (int)roundup(schedule->member_count, 2) - 1;
}

bool schedule_build_rounds(struct pair_schedule *schedule, const struct net_params *params, const int *host_indexes,
                           int rank_count, struct error *err)
{
    *schedule = (struct pair_schedule){};
    AUTO_FREE int *next_free_round = xcalloc(rank_count, sizeof *next_free_round);
    for (const char *const *list = params->between; list && *list; list++) {
        if (!add_explicit_pairs(schedule, *list, rank_count, next_free_round, err)) {
            error_add_prefix(err, "--between");
            return false;
        }
    }
    if (params->between)
        return true;
    for (int rank = 0; rank < rank_count; rank++)
        if (params->pairs == PAIRS_ALL || host_indexes[rank] == (int)schedule->member_count)
            *APPEND(schedule->members, schedule->member_count) = rank;
    if (params->pairs == PAIRS_FIRST || schedule->member_count == 1)
        add_pair(schedule, 0, schedule->member_count > 1 ? schedule->members[1] : 1, next_free_round);
    else
        schedule->round_count =
            (int)MIN(params->rounds != UNSET ? params->rounds : INT_MAX, count_full_rounds(schedule));
    return true;
}

void schedule_free(struct pair_schedule *schedule)
{
    free(schedule->members);
    free(schedule->pairs);
}

// Round-robin: two indexes are paired if their sum is `round_index` modulo the odd `round_count`. The index that would
// pair with itself is paired with the last index, `round_count`, which is unused if the member count is odd.
static int get_round_robin_peer(int index, int round_index, int round_count)
{
    if (index == round_count)
        return (int)((int64_t)round_index * ((round_count + 1) / 2) % round_count);
    int peer_index = (round_index - index + round_count) % round_count;
    return peer_index == index ? round_count : peer_index;
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

bool schedule_get_pair(const struct pair_schedule *schedule, int round, int rank, int pair[2])
{
    for (size_t i = 0; i < schedule->pair_count; i++) {
        const struct scheduled_pair *entry = &schedule->pairs[i];
        if (entry->round == round && (entry->ranks[0] == rank || entry->ranks[1] == rank))
            return memcpy(pair, entry->ranks, sizeof entry->ranks);
    }
    const int *member = schedule->pair_count
                            ? nullptr
                            : bsearch(&rank, schedule->members, schedule->member_count, sizeof rank, compare_ranks);
    if (!member)
        return false;
    int full_round_count = count_full_rounds(schedule),
        round_index = (int)((int64_t)round * full_round_count / schedule->round_count);
    int peer_index = get_round_robin_peer((int)(member - schedule->members), round_index, full_round_count);
    if (peer_index == (int)schedule->member_count)
        return false;
    pair[0] = MIN(rank, schedule->members[peer_index]);
    pair[1] = MAX(rank, schedule->members[peer_index]);
    return true;
}
