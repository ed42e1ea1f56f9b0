// The automatic selections of `iohop net`: the pairs, the port, and the fastest protocol.
#include "unit.h"

#include "net/port.h"
#include "net/ranking.h"
#include "net/schedule.h"

constexpr int MAX_RANKS = 40;

// Counts how often each pair is scheduled, and asserts that both of its ranks compute the same pair.
static void count_scheduled_pairs(const struct pair_schedule *schedule, int rank_count,
                                  int pair_counts[MAX_RANKS][MAX_RANKS])
{
    for (int round = 0; round < schedule->round_count; round++) {
        for (int rank = 0; rank < rank_count; rank++) {
            int pair[2], peer_pair[2];
            if (!schedule_get_pair(schedule, round, rank, pair))
                continue;
            assert_true(schedule_get_pair(schedule, round, pair[0] + pair[1] - rank, peer_pair));
            assert_memory_equal(pair, peer_pair, sizeof pair);
            pair_counts[pair[0]][pair[1]] += rank == pair[0];
        }
    }
}

static void every_pair_is_scheduled_once_in_about_n_rounds(void **)
{
    for (int rank_count = 2; rank_count <= MAX_RANKS; rank_count++) {
        struct net_params params = {.pairs = PAIRS_ALL, .rounds = UNSET};
        struct pair_schedule schedule;
        int host_indexes[MAX_RANKS] = {}, pair_counts[MAX_RANKS][MAX_RANKS] = {};
        assert_true(schedule_build_rounds(&schedule, &params, host_indexes, rank_count, IGNORE_ERROR));
        assert_int_equal(schedule.round_count, rank_count % 2 ? rank_count : rank_count - 1);
        count_scheduled_pairs(&schedule, rank_count, pair_counts);
        for (int rank = 0; rank < rank_count; rank++)
            for (int peer = 0; peer < rank_count; peer++)
                assert_int_equal(pair_counts[rank][peer], rank < peer);
        schedule_free(&schedule);
    }
}

static void round_limit_sets_the_peer_count_of_each_host(void **)
{
    struct net_params params = {.pairs = PAIRS_HOSTS, .rounds = 4};
    struct pair_schedule schedule;
    int host_indexes[MAX_RANKS], pair_counts[MAX_RANKS][MAX_RANKS] = {};
    for (int rank = 0; rank < MAX_RANKS; rank++)
        host_indexes[rank] = rank / 2;
    assert_true(schedule_build_rounds(&schedule, &params, host_indexes, MAX_RANKS, IGNORE_ERROR));
    count_scheduled_pairs(&schedule, MAX_RANKS, pair_counts);
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        int peer_count = 0;
        for (int peer = 0; peer < MAX_RANKS; peer++)
            peer_count += pair_counts[rank][peer] || pair_counts[peer][rank];
        assert_int_equal(peer_count, rank % 2 ? 0 : 4);
    }
    schedule_free(&schedule);
}

static void disjoint_explicit_pairs_share_a_round(void **)
{
    struct net_params params = {.between = CHOICES("0:1,3:2", "1:2")};
    struct pair_schedule schedule;
    int host_indexes[4] = {}, pair_counts[MAX_RANKS][MAX_RANKS] = {};
    assert_true(schedule_build_rounds(&schedule, &params, host_indexes, 4, IGNORE_ERROR));
    assert_int_equal(schedule.round_count, 2);
    count_scheduled_pairs(&schedule, 4, pair_counts);
    assert_true(pair_counts[0][1] == 1 && pair_counts[2][3] == 1 && pair_counts[1][2] == 1);
    schedule_free(&schedule);
}

static void the_nearest_active_port_is_chosen(void **)
{
    struct rdma_port entries[] = {
        {"eth", 1, "eth:1", "ACTIVE", "Ethernet", true, .rate = 50e9, .numa_node = 1},
        {"a", 1, "a:1", "INIT", "InfiniBand", false, .rate = 50e9, .numa_node = 0},
        {"a", 2, "a:2", "ACTIVE", "InfiniBand", true, .rate = 25e9, .numa_node = 0},
        {"b", 1, "b:1", "ACTIVE", "InfiniBand", true, .rate = 25e9, .numa_node = 1},
    };
    struct rdma_port_list ports = {COUNT_OF(entries), entries};
    struct error err;
    assert_string_equal(port_find_active_port(&ports, nullptr, LINK_LAYER_INFINIBAND, 0, &err)->name, "a:2");
    assert_string_equal(port_find_active_port(&ports, nullptr, LINK_LAYER_INFINIBAND, 1, &err)->name, "b:1");
    assert_string_equal(port_find_active_port(&ports, nullptr, LINK_LAYER_INFINIBAND, 2, &err)->name, "a:2");
    entries[2].rate = 12e9;
    assert_string_equal(port_find_active_port(&ports, nullptr, LINK_LAYER_INFINIBAND, 0, &err)->name, "b:1");
    assert_int_equal(port_choose_link_layer(&ports, &group_singleton), LINK_LAYER_ETHERNET);
    entries[0].rate = 25e9;
    assert_int_equal(port_choose_link_layer(&ports, &group_singleton), LINK_LAYER_INFINIBAND);
    assert_string_equal(port_find_active_port(&ports, "a", LINK_LAYER_INFINIBAND, 1, &err)->name, "a:2");
    assert_string_equal(port_find_active_port(&ports, "1", LINK_LAYER_INFINIBAND, 1, &err)->name, "a:2");
    assert_null(port_find_active_port(&ports, "a:1", LINK_LAYER_INFINIBAND, 0, &err));
    assert_contains(err.message, "subnet manager");
    assert_null(port_find_active_port(&ports, "c", LINK_LAYER_INFINIBAND, 0, &err));
    assert_contains(err.message, "eth:1 (ACTIVE), a:1 (INIT)");
}

static void add_point(struct record_list *records, const char *protocol, int size, double ns)
{
    struct point *point = RECORD_CREATE(point);
    point_set_param(point, PARAM_PROTOCOL, value_from_string(protocol));
    point_set_param(point, PARAM_SIZE, value_from_integer(size));
    point->status = STATUS_OK;
    point->metric = METRIC_LATENCY;
    point->latency_ns.mean = ns;
    point->interval = (struct number_range){0.98 * ns, 1.02 * ns};
    record_list_append(records, &point->record);
}

static void crossover_requires_a_significant_difference(void **)
{
    static const double eager[] = {100, 200, 300, 400, 900}, rendezvous[] = {300, 199, 330, 398, 500};
    AUTO_CLEAR_RECORDS struct record_list records = {};
    for (int i = 0; i < 5; i++) {
        add_point(&records, "sendrecv", 1 << i, eager[i]);
        add_point(&records, "rdv-read", 1 << i, rendezvous[i]);
    }
    AUTO_CLEAR_RECORDS struct record_list rankings = ranking_build_records(&records, 0, &(struct string_map){});
    assert_int_equal(rankings.count, 1);
    const struct ranking_record *ranking = RECORD_AS(ranking_record, rankings.items[0]);
    assert_string_equal(ranking->fastest.items[1].protocol, "rdv-read");
    assert_false(ranking->fastest.items[1].clear.value);
    AUTO_FREE char *line = record_serialize_line(&ranking->record);
    assert_contains(line, "\"crossovers\":[{\"from\":\"sendrecv\",\"to\":\"rdv-read\",\"above\":8,\"size\":16}]");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_is_scheduled_once_in_about_n_rounds),
        cmocka_unit_test(round_limit_sets_the_peer_count_of_each_host),
        cmocka_unit_test(disjoint_explicit_pairs_share_a_round),
        cmocka_unit_test(the_nearest_active_port_is_chosen),
        cmocka_unit_test(crossover_requires_a_significant_difference),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
