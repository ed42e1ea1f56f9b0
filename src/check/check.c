#include "check/check.h"

#include "advice/baseline.h"
#include "advice/cluster_results.h"
#include "advice/cluster_verdict.h"
#include "advice/point_match.h"
#include "advice/verdict.h"
#include "check/cluster.h"
#include "machine/host.h"
#include "measure/progress.h"
#include "measure/results.h"
#include "net/params.h"
#include "storage/target.h"

extern const struct check_hop storage_hop, metadata_hop, memory_hop, gpu_hop, network_hop;

static const struct check_hop *const hops[] = {
    &storage_hop, &metadata_hop, &memory_hop, &gpu_hop, &network_hop,
};

struct check_options {
    const char *only; // its first value
    const char *baseline, *from;
    struct device_params devices;
    const char *nic;
    enum transport_id transport;
};

#define FIELD(name) offsetof(struct check_options, name)

static const struct option_spec check_option_table[] = {
    {"only", OPTION_TEXT, FIELD(only), "Measure only these hops, such as storage or memory", .sweepable = true,
     .value_name = "HOP"},
    {"baseline", OPTION_TEXT, FIELD(baseline), "Also compare the results with this earlier check",
     .value_name = "FILE"},
    {"from", OPTION_TEXT, FIELD(from), "Evaluate this saved check again, instead of measuring", .value_name = "FILE"},
    DEVICE_OPTION_ROWS(FIELD(devices)),
    {"nic", OPTION_TEXT, FIELD(nic),
     "The verbs port or TCP interface of the net hop (default: every active port, or the path that MPI takes)",
     .value_name = "NAME"},
    {"transport", OPTION_CHOICE, FIELD(transport), "The transport of the net hop (default: the best available)",
     .choices = transport_names},
    {},
};

const option_table check_option_tables[] = {check_option_table, session_option_table, nullptr};

// Sets `selected`, which is parallel to `hops`, and what `check` says about the selection.
[[nodiscard]] static bool select_hops(struct check_context *check, const struct setting *only, bool *selected,
                                      struct error *err)
{
    const char *names[COUNT_OF(hops) + 1] = {};
    for (size_t i = 0; i < COUNT_OF(hops); i++)
        names[i] = hops[i]->name;
    for (size_t i = 0; i < only->value_count; i++) {
        union option_value value;
        if (!option_parse_value(&(struct option_spec){.type = OPTION_CHOICE, .choices = names}, only->values[i].text,
                                &value, err)) {
            error_add_prefix(err, "--only");
            return false;
        }
        selected[value.choice] = check->hops_requested = true;
    }
    for (size_t i = 0; i < COUNT_OF(hops); i++) {
        selected[i] |= !check->hops_requested;
        check->measures_directories |= selected[i] && hops[i]->per_directory;
        check->measures_gpus |= selected[i] && hops[i] == &gpu_hop;
    }
    return true;
}

[[nodiscard]] static bool validate_directories(const struct check_context *check, struct error *err)
{
    bool ok = true;
    for (char **directory = check->directories; check->measures_directories && ok && *directory; directory++) {
        struct storage_target *target = target_open_directory(*directory, err);
        ok = target;
        target_close(target);
    }
    return group_reduce_status(check->session->world, ok, err);
}

// `cluster` is nullptr in a single-node check. `attempt` is 0, or the number of a retest.
static void run_hop_attempt(struct check_context *check, struct cluster_check *cluster, const struct check_hop *hop,
                            const char *directory, int attempt)
{
    struct session *session = check->session;
    struct error err;
    session->labels.hop = hop->name;
    session->labels.again = attempt;
    if (cluster) {
        cluster_run_hop(cluster, hop, directory);
    } else if (!session_is_interrupted(session) && !hop->run(check, directory, &err)) {
        session->labels = (struct record){.hop = hop->name};
        check_record_error(session, &err, check->hops_requested);
    }
    session->labels = (struct record){};
}

// Measures the hop again while a result is slower than the baseline or inconclusive, since one run can be noise. In a
// cluster, only shared directories have results without peers.
static void run_hop(struct check_context *check, struct cluster_check *cluster, const struct check_hop *hop,
                    const char *directory)
{
    struct session *session = check->session;
    const struct record_list *records = &session->records;
    for (int attempt = 0;; attempt++) {
        run_hop_attempt(check, cluster, hop, directory, attempt);
        if (!check->baseline || attempt == BASELINE_RETEST_COUNT || (cluster && !directory))
            return;
        const struct record *last = record_list_get(records, records->count - 1);
        bool needs_retest =
            session->world->rank == 0 && last && last->status != STATUS_FAILED &&
            baseline_needs_retest(records, check->baseline, hop->name, directory ? last->path : nullptr);
        if (cluster)
            group_wait_at_idle_barrier(session->world);
        if (group_reduce_max(session->world, needs_retest) == 0 || session_is_interrupted(session))
            return;
    }
}

static void run_hops(struct check_context *check, struct cluster_check *cluster, const bool *selected)
{
    size_t step_count = 0, directory_count = 0, run_counts[COUNT_OF(hops)];
    while (check->directories[directory_count])
        directory_count++;
    for (size_t i = 0; i < COUNT_OF(hops); i++) {
        run_counts[i] = !selected[i] ? 0 : hops[i]->per_directory ? directory_count : 1;
        step_count += run_counts[i] * hops[i]->step_count;
    }
    progress_set_remaining_steps(step_count, 1.5);

    for (size_t i = 0; i < COUNT_OF(hops); i++)
        for (size_t run = 0; run < run_counts[i]; run++)
            run_hop(check, cluster, hops[i], hops[i]->per_directory ? check->directories[run] : nullptr);
    if (cluster)
        cluster_end_check(cluster);
}

// Appends the records in `path`, unless it is nullptr. Fails unless the file holds exactly one check.
[[nodiscard]] static bool load_saved_check(const char *path, enum results_source source, struct record_list *records,
                                           struct error *err)
{
    if (!path)
        return true;
    if (!results_load_file(path, source, records, err))
        return false;
    bool measured = false;
    FOR_EACH_RECORD(records, point, point)
        measured |= point_is_ok(point) && point->hop;
    return (measured && record_list_count_type(records, RECORD_RUN) == 1) ||
           raise_usage_error(err, "%s is not the results of one 'iohop check'; use 'iohop compare' for other results",
                             path);
}

// Call on rank 0, which holds the records.
static void evaluate_results(struct session *session, bool is_complete, const struct record_list *baseline,
                             const char *baseline_name)
{
    bool is_multi_node = cluster_has_multi_node_results(&session->records);
    struct record_list verdicts = {};
    if (!is_multi_node) {
        AUTO_FREE_LIST struct point_list points = {};
        FOR_EACH_RECORD(&session->records, point, point)
            point_list_append(&points, point);
        verdict_add_bottleneck(&points, &verdicts);
        session_add_records(session, &verdicts);
    }
    verdicts = verdict_find_stalls(&session->records);
    session_add_records(session, &verdicts);
    if (baseline_name) {
        verdicts = baseline_compute_verdicts(&session->records, is_complete, baseline, baseline_name);
        session_add_records(session, &verdicts);
    }
    if (is_multi_node) {
        verdicts = cluster_compute_verdicts(&session->records);
        session_add_records(session, &verdicts);
    }
}

// The values of option `name` in command-line syntax, or nullptr. Interned.
static const char *format_option_values(const struct settings *settings, const char *name)
{
    const struct setting *setting = settings_find_option(settings, name);
    AUTO_FREE char *list = nullptr;
    for (size_t i = 0; i < setting->value_count; i++) {
        AUTO_FREE char *text = option_format_value(setting->option, setting->values[i]);
        text_append(&list, ",", "%s", text);
    }
    return text_intern(list);
}

[[nodiscard]] static bool measure_and_evaluate(struct session *session, const struct invocation *invocation,
                                               const struct check_options *options, struct error *err)
{
    const struct group *world = session->world;
    struct check_context check = {session,
                                  invocation->operand_count ? invocation->operands : (char *[]){".", nullptr},
                                  .backend = options->devices.backend,
                                  .backends = format_option_values(invocation->settings, "backend"),
                                  .gpus = format_option_values(invocation->settings, "gpu"),
                                  .nic = options->nic,
                                  .transport = format_option_values(invocation->settings, "transport")};
    struct cluster_check *cluster = world->node_count > 1 ? &(struct cluster_check){&check} : nullptr;
    bool selected[COUNT_OF(hops)] = {};
    AUTO_CLEAR_RECORDS struct record_list baseline = {};
    if (!select_hops(&check, settings_find_option(invocation->settings, "only"), selected, err) ||
        !validate_directories(&check, err) ||
        !group_reduce_status(
            world, world->rank != 0 || load_saved_check(options->baseline, RESULTS_DISCARD_SOURCE, &baseline, err),
            err) ||
        !(cluster ? cluster_begin_check(cluster, err) : session_begin_run(session, err)))
        return false;
    check.low_load = group_reduce_max(world, host_has_other_users()) > 0;
    check.baseline = options->baseline ? &baseline : nullptr;
    run_hops(&check, cluster, selected);
    static const char low_load_warning[] = "other users are logged in, so this check ran at reduced load and may "
                                           "understate the hardware; run it in a batch job for full-load results";
    if (check.low_load)
        session_add_record(session, &verdict_create(VERDICT_WARN, HOP_HOST, nullptr, low_load_warning)->record);
    if (!session_is_interrupted(session) && world->rank == 0)
        evaluate_results(session, true, &baseline, options->baseline);
    return true;
}

// Replays the saved records through the session, except the verdicts that evaluate_results() derives again.
[[nodiscard]] static bool evaluate_saved_check(struct session *session, const struct check_options *options,
                                               struct error *err)
{
    AUTO_CLEAR_RECORDS struct record_list saved = {}, baseline = {};
    if (!load_saved_check(options->from, session->options.json ? RESULTS_KEEP_SOURCE : RESULTS_DISCARD_SOURCE, &saved,
                          err) ||
        !load_saved_check(options->baseline, RESULTS_DISCARD_SOURCE, &baseline, err))
        return false;
    bool is_complete = match_is_run_complete(&saved);
    struct record_list end = {};
    LIST_FOR_EACH(&saved, record) {
        bool is_end = (*record)->type == RECORD_END;
        const struct verdict *verdict = RECORD_AS(verdict, *record);
        if (verdict && (verdict->kind || verdict->bottleneck))
            continue;
        if (is_end)
            record_list_append(&end, *record);
        else
            session_add_record(session, *record);
        *record = nullptr;
    }
    evaluate_results(session, is_complete, &baseline, options->baseline);
    session_add_records(session, &end);
    return true;
}

int check_run_command(const struct invocation *invocation)
{
    struct check_options options;
    struct session session;
    struct error err;
    settings_fill_struct(invocation->settings, check_option_table, &options);
    bool ok = command_open_session(&session, invocation, options.from ? nullptr : "check", &err);
    if (ok && options.from && (invocation->operand_count || session.options.output || options.only))
        ok = raise_usage_error(&err, "--from neither measures nor saves, so it takes no directory, --only or -o; "
                                     "--json prints its records");
    ok = ok && (options.from ? evaluate_saved_check(&session, &options, &err)
                             : measure_and_evaluate(&session, invocation, &options, &err));
    return command_close_session(&session, ok ? nullptr : &err);
}
