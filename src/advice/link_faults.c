#include "advice/link_faults.h"

#include <inttypes.h>
#include <math.h>

// The limit is half of the 1% that must fail, since the measured loss is a random sample.
constexpr double FAIL_LOSS = 0.005;
constexpr double WARN_LOSS = 0.0015;
constexpr int MIN_LOST_PACKETS = 3; // fewer may be retransmissions whose duplicate report had not arrived
constexpr double MIN_CONTRAST = 3;  // between a faulty node's score and a partner's

static const char INSPECTION_ADVICE[] = "inspect its cable, its NIC and its switch port";

enum link_side : int { SIDE_SENDER, SIDE_RECEIVER, SIDE_COUNT };

struct probed_link {
    int nodes[SIDE_COUNT];
    double severity; // the longest outage in seconds, or the fraction of packets lost
    const struct link_probe_record *probe;
};

// Sorted from the best link to the worst.
struct probed_link_list {
    LIST_MEMBERS(struct probed_link);
};

static double get_severity(const struct link_probe_record *probe)
{
    if (probe->method == PROBE_HEARTBEAT)
        return fmax(probe->outage_seconds, 0);
    if (probe->packets <= 0)
        return 1;
    return probe->lost < MIN_LOST_PACKETS ? 0 : (double)probe->lost / (double)probe->packets;
}

static int compare_links(const void *left, const void *right)
{
    return COMPARE(((const struct probed_link *)left)->severity, ((const struct probed_link *)right)->severity);
}

static bool has_faulty_endpoint(const struct cluster_evaluation *evaluation, const int nodes[SIDE_COUNT])
{
    return evaluation->nodes[nodes[SIDE_SENDER]].has_failed || evaluation->nodes[nodes[SIDE_RECEIVER]].has_failed;
}

// Omits the links of the nodes that are known to be faulty.
static struct probed_link_list collect_links(const struct cluster_evaluation *evaluation,
                                             const struct record_list *records, enum probe_method method, int64_t lane)
{
    struct probed_link_list links = {};
    FOR_EACH_RECORD(records, link_probes_record, probes) {
        LIST_FOR_EACH(&probes->links, probe) {
            if (probe->method != method || probe->lane != lane)
                continue;
            struct probed_link link = {{cluster_find_node(&evaluation->results, probe->from),
                                        cluster_find_node(&evaluation->results, probe->to)},
                                       get_severity(probe),
                                       probe};
            if (link.nodes[SIDE_SENDER] != NO_NODE && link.nodes[SIDE_RECEIVER] != NO_NODE &&
                !has_faulty_endpoint(evaluation, link.nodes))
                *LIST_APPEND(&links) = link;
        }
    }
    SORT_ARRAY(links.items, links.count, compare_links);
    return links;
}

// The severity that four fifths of `links` reach. A fault of a node's own shows on all of its links, and a partner's
// fault on only one.
static double compute_score(const struct probed_link_list *links)
{
    return links->count > 0 ? links->items[(links->count - 1) / 5].severity : 0;
}

static const struct probed_link *get_median_link(const struct probed_link_list *links)
{
    return &links->items[(links->count - 1) / 2];
}

static char *format_fault(const struct probed_link *link)
{
    const struct link_probe_record *probe = link->probe;
    if (probe->method == PROBE_HEARTBEAT)
        return xasprintf("%" PRId64 " outage(s) of up to %.1f s", probe->outages, link->severity);
    if (probe->packets <= 0)
        return xstrdup("no TCP connection");
    return xasprintf("%.1f%% packet loss (%" PRId64 " of %" PRId64 " %s packets were retransmitted)",
                     100 * link->severity, probe->lost, probe->packets, probe->method == PROBE_TCP ? "TCP" : "RDMA");
}

static const char *get_fault_kind(const struct probed_link *link)
{
    return link->probe->method == PROBE_HEARTBEAT ? "outage" : "loss";
}

// `links_by_node` holds each node's links as sender and as receiver. A node is at fault if its links are bad although
// one of those partners does much better with other nodes. The partner of two faulty nodes does not meet that test.
static bool is_side_faulty(const struct probed_link_list (*links_by_node)[SIDE_COUNT], int node, enum link_side side)
{
    double score = compute_score(&links_by_node[node][side]);
    LIST_FOR_EACH(&links_by_node[node][side], link)
        if (score >= WARN_LOSS && link->severity >= score &&
            MIN_CONTRAST * compute_score(&links_by_node[link->nodes[!side]][!side]) < score)
            return true;
    return false;
}

static void evaluate_node(struct cluster_evaluation *evaluation,
                          const struct probed_link_list (*links_by_node)[SIDE_COUNT], int node)
{
    const struct probed_link *worst = nullptr;
    AUTO_FREE char *sides = nullptr;
    for (enum link_side side = SIDE_SENDER; side < SIDE_COUNT; side++) {
        if (!is_side_faulty(links_by_node, node, side))
            continue;
        const struct probed_link *median = get_median_link(&links_by_node[node][side]);
        worst = worst && worst->severity > median->severity ? worst : median;
        text_append(&sides, " and ", side == SIDE_SENDER ? "to" : "from");
    }
    if (!worst)
        return;
    AUTO_FREE char *fault = format_fault(worst);
    const struct node_record *record = evaluation->results.nodes[node].record;
    if (worst->probe->method == PROBE_VERBS && record && (size_t)worst->probe->lane < record->ports.count)
        text_append(&fault, " ", "through %s", record->ports.items[worst->probe->lane]);
    bool has_failed = worst->severity >= FAIL_LOSS;
    cluster_add_node_verdict(evaluation, node, has_failed ? VERDICT_FAIL : VERDICT_WARN, get_fault_kind(worst), HOP_NET,
                             "%s on its links %s other nodes; %s", fault, sides, INSPECTION_ADVICE);
}

// One verdict for the bad links that no faulty node explains. A refused connection may be a firewall, and a verbs
// stream may congest a healthy RoCE fabric.
static void report_remaining_links(struct cluster_evaluation *evaluation, const struct probed_link_list *links)
{
    const struct probed_link *worst = nullptr;
    size_t bad_count = 0, measured_count = 0;
    LIST_FOR_EACH(links, link) {
        measured_count += link->probe->packets > 0;
        if (link->probe->packets > 0 && link->severity >= FAIL_LOSS && !has_faulty_endpoint(evaluation, link->nodes)) {
            worst = link;
            bad_count++;
        }
    }
    if (links->count > 0 && measured_count == 0)
        cluster_add_verdict(evaluation, VERDICT_WARN, "loss", HOP_NET,
                            "TCP packet loss is unknown: no two nodes could connect; select an interface with --nic.");
    if (!worst)
        return;
    AUTO_FREE char *fault = format_fault(worst);
    bool is_one_pair = bad_count <= SIDE_COUNT, is_reversed = worst->nodes[SIDE_SENDER] > worst->nodes[SIDE_RECEIVER];
    struct verdict *verdict = cluster_add_verdict(
        evaluation, worst->probe->method == PROBE_VERBS ? VERDICT_WARN : VERDICT_FAIL, is_one_pair ? "link" : "fabric",
        HOP_NET,
        "The link from %s to %s has %s. %zu of %zu links are affected, in a pattern that identifies no node; "
        "inspect the switches and cables between them.",
        worst->probe->from, worst->probe->to, fault, bad_count, measured_count);
    for (int side = 0; is_one_pair && side < SIDE_COUNT; side++)
        string_list_append(&verdict->hosts, evaluation->results.nodes[worst->nodes[side ^ is_reversed]].name);
}

static void evaluate_probes(struct cluster_evaluation *evaluation, const struct record_list *records,
                            enum probe_method method, int64_t lane)
{
    int node_count = (int)evaluation->results.node_count;
    AUTO_FREE_LIST struct probed_link_list links = collect_links(evaluation, records, method, lane);
    struct probed_link_list(*links_by_node)[SIDE_COUNT] = xcalloc(node_count, sizeof *links_by_node);
    LIST_FOR_EACH(&links, link)
        for (int side = 0; side < SIDE_COUNT; side++)
            *LIST_APPEND(&links_by_node[link->nodes[side]][side]) = *link;
    for (int node = 0; node < node_count; node++)
        evaluate_node(evaluation, links_by_node, node);
    report_remaining_links(evaluation, &links);
    for (int i = 0; i < SIDE_COUNT * node_count; i++)
        free(links_by_node[i / SIDE_COUNT][i % SIDE_COUNT].items);
    free(links_by_node);
}

static bool is_link_down_counter(const char *name)
{
    return strstr(name, "link_downed") || strstr(name, "carrier_down_count");
}

// These count the retransmissions of a connection, so they also rise on the partners of a faulty node.
static bool is_end_to_end_counter(const char *name)
{
    return strstr(name, "_seq_err") || strstr(name, "timeout_err") || strstr(name, "retry_exceeded");
}

// Reports the nodes whose link went down as failures, or else the other nodes' counters, which may indicate a bad cable
// or only congestion, as warnings.
static void report_error_counters(struct cluster_evaluation *evaluation, const struct record_list *records,
                                  enum verdict_level level)
{
    bool has_faulty_node = false;
    for (size_t node = 0; node < evaluation->results.node_count; node++)
        has_faulty_node |= evaluation->nodes[node].has_failed;
    FOR_EACH_RECORD(records, link_errors_record, errors) {
        int node = cluster_find_node(&evaluation->results, errors->host);
        AUTO_FREE char *list = nullptr;
        bool went_down = false;
        LIST_FOR_EACH(&errors->rises, counter) {
            if (!has_faulty_node || !is_end_to_end_counter(counter->name))
                text_append(&list, ", ", "%s by %s", counter->name, counter->value.text);
            went_down |= is_link_down_counter(counter->name);
        }
        if (node == NO_NODE || !list || went_down != (level == VERDICT_FAIL))
            continue;
        cluster_add_node_verdict(evaluation, node, level, "counters", HOP_NET,
                                 "%slink error counters increased during the check: %s; %s",
                                 went_down ? "a link went down, and " : "", list, INSPECTION_ADVICE);
    }
}

// Keeps a series whole if it would lose every first attempt.
static void remove_faulty_links(const struct cluster_evaluation *evaluation, struct cluster_series *series)
{
    size_t first_attempt_count = 0, kept_count = 0;
    for (size_t i = 0; i < series->first_attempt_count; i++)
        first_attempt_count += !has_faulty_endpoint(evaluation, series->samples[i].endpoints);
    if (first_attempt_count == 0)
        return;
    for (size_t i = 0; i < series->sample_count; i++)
        if (!has_faulty_endpoint(evaluation, series->samples[i].endpoints))
            series->samples[kept_count++] = series->samples[i];
    series->sample_count = kept_count;
    series->first_attempt_count = first_attempt_count;
    series->median = &series->samples[first_attempt_count / 2];
}

// The most direct evidence comes first, since a flap also shows as an outage, and an outage as loss.
void cluster_evaluate_link_faults(struct cluster_evaluation *evaluation, const struct record_list *records)
{
    report_error_counters(evaluation, records, VERDICT_FAIL);
    evaluate_probes(evaluation, records, PROBE_HEARTBEAT, 0);
    evaluate_probes(evaluation, records, PROBE_TCP, 0);
    size_t max_port_count = 0;
    FOR_EACH_RECORD(records, node_record, node)
        max_port_count = MAX(max_port_count, node->ports.count);
    for (size_t lane = 0; lane < max_port_count; lane++)
        evaluate_probes(evaluation, records, PROBE_VERBS, (int64_t)lane);
    report_error_counters(evaluation, records, VERDICT_WARN);
    struct cluster_results *results = &evaluation->results;
    for (struct cluster_series *series = results->series; series < results->series + results->evaluated_count; series++)
        if (series->type == SERIES_LINKS || series->type == SERIES_HETEROGENEOUS_LINKS)
            remove_faulty_links(evaluation, series);
}
