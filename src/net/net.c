// The network benchmark: latency and bandwidth between ranks. It supports several sweep_run_step() calls per sweep.
#include "net/param_defaults.h"
#include "net/placement.h"
#include "net/ranking.h"
#include "net/rounds.h"
#include "net/traffic.h"

struct net_state {
    struct rank_map rank_map;
    struct pair_schedule schedule;
    size_t first_record;             // index of this sweep's first record in the session
    struct string_map swept_options; // the options that have several values
};

static enum transport_id choose_default_transport(const struct settings *settings, const struct group *world)
{
    const struct setting *nic = settings_find_option(settings, "nic");
    if (nic->value_count > 0)
        return placement_choose_transport(nic->values[0].text, world);
    const struct setting *protocol = settings_find_option(settings, PARAM_PROTOCOL);
    bool needs_verbs = settings_is_explicit(settings, "gid-index") || settings_is_explicit(settings, "mtu");
    for (size_t i = 0; i < protocol->value_count; i++)
        needs_verbs |= protocol->values[i].choice != PROTOCOL_SENDRECV;
    return needs_verbs ? TRANSPORT_VERBS : placement_choose_transport(nullptr, world);
}

// Replaces the value `keyword` of the option `name` with the comma-separated `expansion`.
[[nodiscard]] static bool expand_keyword(struct settings *settings, const char *name, const char *keyword,
                                         const char *expansion, struct error *err)
{
    const struct setting *setting = settings_find_option(settings, name);
    AUTO_FREE char *list = nullptr;
    bool found = false;
    for (size_t i = 0; i < setting->value_count; i++) {
        AUTO_FREE char *value = option_format_value(setting->option, setting->values[i]);
        found |= !strcmp(value, keyword);
        text_append(&list, ",", "%s", strcmp(value, keyword) ? value : expansion);
    }
    if (found)
        settings_reset_option(settings, name);
    return !found || settings_set_option(settings, name, list, err);
}

[[nodiscard]] static bool expand_list_keywords(struct settings *settings, const struct group *world, struct error *err)
{
    AUTO_FREE char *all_protocols = nullptr, *port_indexes = nullptr;
    for (int i = 0; i < PROTOCOL_ALL; i++)
        text_append(&all_protocols, ",", "%s", protocol_names[i]);
    struct rdma_port_list ports = port_list_rdma_ports();
    int max_port_count = (int)group_reduce_max(world, (double)port_count_active_ports(&ports));
    free(ports.entries);
    for (int i = 0; i < MAX(max_port_count, 1); i++)
        text_append(&port_indexes, ",", "%d", i);
    return expand_keyword(settings, PARAM_PROTOCOL, "all", all_protocols, err) &&
           expand_keyword(settings, "nic", "each", port_indexes, err);
}

[[nodiscard]] static bool open_net_sweep(struct sweep *sweep, struct settings *settings, struct error *err)
{
    struct net_state *state = sweep->state;
    const struct group *world = sweep->session->world;
    if (!state->rank_map.world) {
        rank_map_gather_hosts(&state->rank_map, world);
        state->first_record = sweep->session->records.count;
    }
    for (size_t i = 0; i < settings->count; i++)
        if (settings->entries[i].value_count > 1)
            string_map_add_key(&state->swept_options, settings->entries[i].option->name);
    if (!expand_list_keywords(settings, world, err))
        return false;
    if (!settings_is_explicit(settings, PARAM_TRANSPORT) &&
        !settings_set_option(settings, PARAM_TRANSPORT, transport_names[choose_default_transport(settings, world)],
                             err))
        return false;
    struct net_params params = {};
    settings_fill_struct(settings, net_option_table, &params);
    schedule_free(&state->schedule);
    return schedule_build_rounds(&state->schedule, &params, state->rank_map.host_indexes, state->rank_map.rank_count,
                                 err);
}

[[nodiscard]] static bool resolve_point_params(struct sweep *sweep, void *untyped, struct error *err)
{
    struct net_params *params = untyped;
    bool ok = net_resolve_params(params, err);
    if (params->protocol != PROTOCOL_SENDRECV && params->transport != TRANSPORT_VERBS)
        return raise_usage_error(err,
                                 "%s supports only --protocol sendrecv; the other protocols need --transport verbs",
                                 transport_names[params->transport]);
    // With several pairs, a rank without an active port affects only its own pairs. A named port has its own errors.
    bool check_per_pair = params->transport == TRANSPORT_VERBS && (params->pairs != PAIRS_FIRST || params->nic);
    return ok && (check_per_pair ||
                  placement_load_transport(params->transport, sweep->session->world, net_uses_gpu_memory(params), err));
}

// An option that applies to no point was probably intended for another transport or mode.
[[nodiscard]] static bool warn_of_unused_options(struct sweep *sweep, struct error *)
{
    for (const struct option_spec *option = net_option_table; option->name; option++) {
        bool used = !option->sweepable || !settings_is_explicit(sweep->settings, option->name);
        for (size_t i = 0; !used && i < sweep->point_count; i++)
            used = option_load_value(option, sweep->points[i].params, &(union option_value){});
        if (!used && sweep->session->world->rank == 0)
            print_notice("--%s has no effect on these points", option->name);
    }
    return true;
}

[[nodiscard]] static bool measure_net_point(struct sweep *sweep, void *params, struct point *point, struct error *err)
{
    struct net_state *state = sweep->state;
    return rounds_measure_pairs(sweep, &state->rank_map, &state->schedule, params, point, err);
}

[[nodiscard]] static bool close_net_sweep(struct sweep *sweep, struct error *)
{
    struct net_state *state = sweep->state;
    if (state->rank_map.world) {
        struct record_list rankings =
            ranking_build_records(&sweep->session->records, state->first_record, &state->swept_options);
        session_add_records(sweep->session, &rankings);
    }
    schedule_free(&state->schedule);
    string_map_clear(&state->swept_options);
    rank_map_free(&state->rank_map);
    return true;
}

const struct benchmark net_benchmark = {
    .name = TEST_NET,
    .summary = "Measure latency and bandwidth between ranks",
    .details =
        "Start it with mpirun or srun; without a launcher, it runs both endpoints on this host. An option shown with "
        "',...' takes a list (1,4,16) or a doubling range (4K..1M), and every combination is "
        "measured. A ping-pong's latency is half its round-trip time, except for an RDMA read.\n\n"
        "Examples:\n"
        "  srun -N 2 iohop net --mode pingpong,stream\n"
        "  srun -N 2 iohop net --protocol all --size 8..64K\n"
        "  srun -N 16 iohop net --pairs hosts --mode stream --size 1M",
    .options = OPTION_TABLES(net_option_table, measure_option_table),
    .params_size = sizeof(struct net_params),
    .state_size = sizeof(struct net_state),
    .default_rule = NET_DEFAULT_RULE,
    .open_sweep = open_net_sweep,
    .resolve_params = resolve_point_params,
    .review_points = warn_of_unused_options,
    .measure_point = measure_net_point,
    .close_sweep = close_net_sweep,
};
