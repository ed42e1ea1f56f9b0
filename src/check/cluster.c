#include "check/cluster.h"

#include "advice/outliers.h"
#include "advice/retest.h"
#include "advice/verdict.h"
#include "base/interrupt.h"
#include "check/inventory.h"
#include "machine/affinity.h"
#include "machine/host.h"
#include "machine/sysfs.h"
#include "measure/progress.h"
#include "storage/scratch.h"
#include "storage/target.h"

constexpr int NO_BATCH = -1;
constexpr int MAX_BATCHES = 32;
constexpr int MAX_RETEST_BATCHES = 8;
constexpr int MAX_NODES_PER_MACHINE = 8;
constexpr int MAX_NODE_WARNINGS = 50;

bool cluster_is_interrupted(const struct cluster_check *cluster)
{
    return group_reduce_max(cluster->nodes, interrupt_get_signal()) > 0;
}

// Extends the measuring rank's CPU affinity with the CPUs of its node's sleeping ranks.
static void merge_node_affinity(const struct group *world)
{
    struct group *node = group_split_by_color(world, world->node_index);
    struct cpu_mask local_cpus = affinity_get_allowed_cpus();
    AUTO_FREE char *text = cpu_mask_format_list(&local_cpus), *merged = nullptr;
    AUTO_FREE char **texts = group_gather_strings(node, text);
    for (char **list = texts; list && *list; list++)
        text_append(&merged, ",", "%s", *list);
    if (merged)
        affinity_set_allowed_cpus(cpu_mask_parse_list(merged));
    group_free(node);
}

// Containers on one machine have distinct host names but share its memory; running all at once could exhaust it.
static void assign_machine_batches(struct cluster_check *cluster)
{
    const struct group *nodes = cluster->nodes;
    AUTO_FREE char *boot_id = sysfs_read_line("/proc/sys/kernel/random/boot_id");
    struct group *machine =
        group_split_by_color(nodes, boot_id ? (int)(strtoul(boot_id, nullptr, 16) >> 1) : nodes->rank);
    cluster->batch_index = machine->rank / MAX_NODES_PER_MACHINE;
    cluster->batch_count = 1 + (int)group_reduce_max(nodes, cluster->batch_index);
    host_set_colocated_count(MIN(machine->size, MAX_NODES_PER_MACHINE));
    group_free(machine);
}

void cluster_gather_record(struct cluster_check *cluster, struct record *record)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    if (record)
        record_list_append(&records, record);
    if (!cluster->check->session->has_begun)
        return;
    record_list_gather(&records, cluster->nodes);
    session_add_records(cluster->check->session, &records);
}

bool cluster_begin_check(struct cluster_check *cluster, struct error *err)
{
    struct session *session = cluster->check->session;
    const struct group *world = session->world;
    if (world->local_rank == 0)
        cluster->initial_counters = inventory_read_error_counters();
    if (world->size > world->node_count)
        merge_node_affinity(world);
    cluster->nodes = group_split_by_color(world, world->local_rank == 0 ? 0 : -1);
    if (cluster->nodes) {
        link_probes_start_monitor(&cluster->link_monitor, cluster->nodes, cluster->check->nic);
        assign_machine_batches(cluster);
    }
    if (!session_begin_run(session, err)) {
        cluster_end_check(cluster);
        return false;
    }
    if (cluster->nodes)
        cluster_gather_record(cluster, inventory_describe_node(cluster->check));
    return true;
}

void cluster_end_check(struct cluster_check *cluster)
{
    struct session *session = cluster->check->session;
    if (cluster->nodes) {
        cluster_gather_record(cluster, link_probes_stop_monitor(&cluster->link_monitor));
        cluster_gather_record(cluster, inventory_diff_error_counters(&cluster->initial_counters));
    }
    int omitted_count = cluster->warning_count - MAX_NODE_WARNINGS;
    if (omitted_count > 0)
        session_add_record(session, &verdict_create(VERDICT_WARN, HOP_HOST, nullptr,
                                                    "The nodes raised %d more warnings.", omitted_count)
                                         ->record);
    free(cluster->initial_counters.items);
    group_free(cluster->nodes);
    group_wait_at_idle_barrier(session->world);
}

static void strip_bulk_members(struct point *point)
{
    schema_clear_object(&histogram_record_schema, &point->histogram);
    schema_clear_object(&series_record_schema, &point->series);
    schema_clear_list(&endpoint_record_schema, &point->ends);
    schema_clear_list(&device_hop_record_schema, &point->hops);
}

void cluster_add_point(struct cluster_check *cluster, struct point *point)
{
    strip_bulk_members(point);
    session_add_record(cluster->check->session, record_copy(&point->record));
}

// Runs `task` on the ranks of `group` and returns its records. An error becomes an absent record or a failed point.
static struct record_list run_in_child_session(struct cluster_check *cluster, const struct group *group,
                                               check_task *task, const char *directory)
{
    struct session child_session = session_create_child(cluster->check->session, group);
    struct check_context check = *cluster->check;
    check.session = &child_session;
    struct error err;
    if (!task(&check, directory, &err)) {
        struct record *record = error_is_rejection(&err) ? record_create(RECORD_ABSENT)
                                                         : &point_create("check", (struct value_map){})->record;
        record->status = error_is_rejection(&err) ? STATUS_SKIPPED : STATUS_FAILED;
        record->reason = err.message;
        session_add_record(&child_session, record);
    }
    struct record_list records = {};
    record_list_move(&records, &child_session.records);
    session_free(&child_session);
    return records;
}

static void set_local_host(struct string_list *hosts)
{
    hosts->count = 0;
    string_list_append(hosts, host_get_name());
}

// Labels `record` with this host. Returns false for one that is not worth gathering: a probe that did not fail, a
// VERDICT_OK, or any verdict of a retest.
static bool label_node_record(struct record *record, bool is_retest, bool control)
{
    struct point *point = RECORD_AS(point, record);
    struct verdict *verdict = RECORD_AS(verdict, record);
    if (point) {
        strip_bulk_members(point);
        set_local_host(&point->hosts);
        point_set_param(point, PARAM_HOST, value_from_string(host_get_name()));
        point->control = control;
    } else if (verdict) {
        set_local_host(&verdict->hosts);
        verdict->text = text_intern_format("%s: %s", host_get_name(), verdict->text);
    } else if (record->type == RECORD_ABSENT) {
        set_local_host(&RECORD_AS(absent_record, record)->hosts);
    }
    return verdict ? !is_retest && verdict->level != VERDICT_OK : !record->probe || record->status == STATUS_FAILED;
}

// Records the points and verdicts that the first node has received. A hop that is absent on only some of the
// `reporter_count` nodes is no error here: it shows as a configuration difference. With 0, as in a retest, it is
// ignored.
static void add_node_records(struct cluster_check *cluster, const struct record_list *records, int reporter_count)
{
    struct session *session = cluster->check->session;
    const struct absent_record *first_absent = nullptr;
    FOR_EACH_POINTER(records, record) {
        if (record->type == RECORD_POINT)
            cluster_add_point(cluster, RECORD_AS(point, record));
        else if (record->type == RECORD_ABSENT)
            first_absent = first_absent ?: RECORD_AS(absent_record, record);
        else if (record->type != RECORD_VERDICT || cluster->warning_count++ < MAX_NODE_WARNINGS)
            session_add_record(session, record_copy(record));
    }
    if (!first_absent || reporter_count == 0)
        return;
    int absent_count = (int)record_list_count_type(records, RECORD_ABSENT);
    struct error err;
    error_set(&err, ERROR_USAGE, "%s", first_absent->reason);
    if (absent_count != reporter_count)
        error_add_prefix(&err, "on %d of the nodes, such as %s", absent_count,
                         string_list_get(&first_absent->hosts, 0));
    check_record_error(session, &err, cluster->check->hops_requested && absent_count == reporter_count);
}

// This node's role in one attempt.
struct cluster_attempt {
    int batch_index, batch_count; // batch_index is NO_BATCH if this node does not participate
    bool control;
    int number;
};

static void run_batches(struct cluster_check *cluster, check_task *task, const char *directory,
                        struct cluster_attempt attempt, int reporter_count)
{
    AUTO_CLEAR_RECORDS struct record_list own_records = {}, records = {};
    for (int batch = 0; batch < attempt.batch_count && !cluster_is_interrupted(cluster); batch++) {
        if (batch == attempt.batch_index)
            own_records = run_in_child_session(cluster, &group_singleton, task, directory);
        else
            progress_begin_step(text_intern_format("other nodes, batch %d of %d", batch + 1, attempt.batch_count));
        group_wait_at_idle_barrier(cluster->nodes);
        if (batch != attempt.batch_index)
            progress_end_step("done");
    }
    FOR_EACH_POINTER(&own_records, record)
        if (label_node_record(record, attempt.number > 0, attempt.control))
            record_list_append(&records, record_copy(record));
    record_list_gather(&records, cluster->nodes);
    if (cluster->nodes->rank == 0)
        add_node_records(cluster, &records, reporter_count);
}

// Fills in `attempt` for this node. Returns false if no outlier is left.
static bool plan_retest(struct cluster_check *cluster, bool in_batches, struct cluster_attempt *attempt)
{
    const struct group *nodes = cluster->nodes;
    const struct session *session = cluster->check->session;
    AUTO_FREE struct retest_assignment *assignments = xcalloc(nodes->size, sizeof *assignments);
    if (nodes->rank == 0) {
        struct cluster_results results = cluster_group_results(&session->records, session->labels.hop);
        retest_select_nodes(&results, session->labels.path, assignments);
        cluster_free_results(&results);
    }
    group_broadcast_bytes(nodes, assignments, nodes->size * sizeof *assignments, 0);
    int participant_count = 0, participant_index = 0;
    for (int node = 0; node < nodes->size; node++) {
        participant_index = node == nodes->rank ? participant_count : participant_index;
        participant_count += assignments[node].participates;
    }
    if (in_batches) {
        attempt->batch_count = CLAMP(participant_count, 1, MAX_RETEST_BATCHES);
        attempt->batch_index = participant_index % attempt->batch_count;
    } else {
        bool single_batch = participant_count <= MAX_NODES_PER_MACHINE;
        attempt->batch_count = single_batch ? 1 : cluster->batch_count;
        attempt->batch_index = single_batch ? 0 : cluster->batch_index;
    }
    if (!assignments[nodes->rank].participates)
        attempt->batch_index = NO_BATCH;
    attempt->control = assignments[nodes->rank].control;
    return participant_count > 0;
}

void cluster_measure_each_node(struct cluster_check *cluster, check_task *task, const char *directory, bool in_batches)
{
    const struct group *nodes = cluster->nodes;
    struct record *labels = &cluster->check->session->labels;
    struct cluster_attempt attempt = {cluster->batch_index, cluster->batch_count};
    if (in_batches) {
        attempt.batch_count = MIN(nodes->size, MAX_BATCHES);
        attempt.batch_index = nodes->rank % attempt.batch_count;
        labels->at_once = howmany(nodes->size, attempt.batch_count);
    }
    run_batches(cluster, task, directory, attempt, nodes->size);
    // A shared file system has load from other users, so its outliers get twice as many retests.
    int max_retests = in_batches ? 2 * RETESTS_TO_CONFIRM : RETESTS_TO_CONFIRM;
    while (attempt.number++ < max_retests && !cluster_is_interrupted(cluster) &&
           plan_retest(cluster, in_batches, &attempt)) {
        labels->again = attempt.number;
        run_batches(cluster, task, directory, attempt, 0);
    }
    labels->again = labels->at_once = 0;
}

void cluster_measure_first_node(struct cluster_check *cluster, check_task *task, const char *directory)
{
    run_batches(cluster, task, directory, (struct cluster_attempt){cluster->nodes->rank == 0 ? 0 : NO_BATCH, 1}, 1);
}

void cluster_measure_all_nodes(struct cluster_check *cluster, check_task *task, const char *directory)
{
    if (cluster_is_interrupted(cluster))
        return;
    AUTO_CLEAR_RECORDS struct record_list records = run_in_child_session(cluster, cluster->nodes, task, directory);
    add_node_records(cluster, &records, 1);
}

// Also labels the records with the first node's path of `directory`, since symlinks may resolve differently per node.
[[nodiscard]] static bool detect_shared_directory(struct cluster_check *cluster, const char *directory, bool *shared,
                                                  struct error *err)
{
    struct storage_target *target = target_open_directory(directory, err);
    bool ok =
        group_reduce_status(cluster->nodes, target, err) && scratch_detect_sharing(target, cluster->nodes, shared, err);
    if (ok)
        cluster->check->session->labels.path = text_intern(target->path);
    target_close(target);
    return ok;
}

void cluster_run_hop(struct cluster_check *cluster, const struct check_hop *hop, const char *directory)
{
    if (!cluster->nodes || cluster_is_interrupted(cluster))
        return;
    struct error err;
    bool shared = false, ok = !directory || detect_shared_directory(cluster, directory, &shared, &err);
    if (ok && hop->run_on_cluster && (shared || !directory))
        ok = hop->run_on_cluster(cluster, directory, &err);
    else if (ok && shared)
        cluster_measure_all_nodes(cluster, hop->run, directory);
    else if (ok)
        cluster_measure_each_node(cluster, hop->run, directory, false);
    if (!ok)
        check_record_error(cluster->check->session, &err, cluster->check->hops_requested);
}
