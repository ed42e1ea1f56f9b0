#include "advice/cluster_results.h"

#include "advice/point_match.h"

#include <inttypes.h>
#include <math.h>

int cluster_find_node(const struct cluster_results *results, const char *name)
{
    static_assert(NO_NODE == -1);
    return name ? (int)string_map_find_key(&results->node_names, name) : NO_NODE;
}

static struct cluster_node *get_or_add_node(struct cluster_results *results, const char *name)
{
    size_t index = string_map_add_key(&results->node_names, name ?: "");
    if (index == results->node_count)
        *APPEND(results->nodes, results->node_count) = (struct cluster_node){name ?: "", ""};
    return &results->nodes[index];
}

// Two ranks on the same host do not count as a link.
static bool is_link_point(const struct point *point)
{
    return text_equals(point->test, TEST_NET) && point->hosts.count == 2;
}

static struct cluster_sample make_sample(const struct cluster_results *results, const struct point *point, double value)
{
    struct cluster_sample sample = {
        {NO_NODE, NO_NODE}, (int)CLAMP(point->again, 0, 1000), point->control, value, point};
    int first = cluster_find_node(results, string_list_get(&point->hosts, 0)),
        second = is_link_point(point) ? cluster_find_node(results, point->hosts.items[1]) : NO_NODE;
    if (point->hosts.count == 1) {
        sample.endpoints[0] = first;
    } else if (first != NO_NODE && second != NO_NODE) {
        bool reversed = value_map_get_bool(&point->params, PARAM_REVERSE);
        sample.endpoints[reversed] = first;
        sample.endpoints[!reversed] = second;
    }
    return sample;
}

static const char *get_adapter_id(const struct cluster_node *node)
{
    return node->record && node->record->adapter ? node->record->adapter : "";
}

static enum cluster_series_type classify_sample(const struct cluster_results *results,
                                                const struct cluster_sample *sample)
{
    if (sample->endpoints[1] == NO_NODE)
        return sample->endpoints[0] == NO_NODE ? SERIES_AGGREGATE : SERIES_NODES;
    const struct cluster_node *sender = &results->nodes[sample->endpoints[0]],
                              *receiver = &results->nodes[sample->endpoints[1]];
    bool homogeneous =
        !strcmp(sender->kind, receiver->kind) && !strcmp(get_adapter_id(sender), get_adapter_id(receiver));
    return homogeneous ? SERIES_LINKS : SERIES_HETEROGENEOUS_LINKS;
}

// The key includes everything that legitimately affects the value: the hardware, the host count, the thread count
// unless the step chose it, and whether a write or a copy ended in a cache.
static char *format_series_key(const struct cluster_results *results, const struct cluster_sample *sample,
                               enum cluster_statistic statistic, const char *title)
{
    const struct point *point = sample->point;
    const char *device_name = point->devices.count > 0 ? point->devices.items[0].name : nullptr;
    char *key =
        xasprintf("%s\n%s\n%s\n%s\n%zu", point->hop, point->path ?: "", title, device_name ?: "", point->hosts.count);
    bool is_cached = point->cached.value &&
                     (text_equals(point->hop, HOP_MEMORY) || value_map_has_string(&point->params, PARAM_OP, "write"));
    if (statistic != STATISTIC_STALL && !match_is_saturation_step(point))
        text_append(&key, "\n", "%s%s", value_map_get(&point->params, PARAM_THREADS).text ?: "",
                    is_cached ? " cached" : "");
    for (int endpoint = 0; endpoint < 2 && sample->endpoints[endpoint] != NO_NODE; endpoint++) {
        const struct cluster_node *node = &results->nodes[sample->endpoints[endpoint]];
        text_append(&key, "\n", "%s %s", node->kind, is_link_point(point) ? get_adapter_id(node) : "");
    }
    return key;
}

static char *format_series_title(const struct point *point, enum cluster_statistic statistic)
{
    char *title = xstrdup(statistic == STATISTIC_STALL ? "longest stall" : match_format_stable_step(point));
    if (statistic == STATISTIC_TAIL)
        text_append(&title, ", ", "p99 latency");
    for (size_t i = 0; !text_equals(point->hop, HOP_MEMORY) && i < point->devices.count; i++)
        text_append(&title, ", ", "GPU %" PRId64, point->devices.items[i].index);
    return title;
}

// Returns the sample of the same node and attempt, or nullptr. The points of one attempt on a node are consecutive.
static struct cluster_sample *find_attempt_sample(struct cluster_series *series, const struct cluster_sample *sample)
{
    struct cluster_sample *last = series->sample_count > 0 ? &series->samples[series->sample_count - 1] : nullptr;
    return last && last->endpoints[0] == sample->endpoints[0] && last->attempt == sample->attempt ? last : nullptr;
}

// `series_keys` is the index of results->series.
static void add_point_to_series(struct cluster_results *results, const struct point *point,
                                enum cluster_statistic statistic, struct string_map *series_keys)
{
    double score = point_is_ok(point) ? statistic_compute_score(statistic, point) : NAN;
    if (statistic != STATISTIC_METRIC && isnan(score))
        return;
    struct cluster_sample sample = make_sample(results, point, fmax(score, 0));
    AUTO_FREE char *title = format_series_title(point, statistic),
                   *key = format_series_key(results, &sample, statistic, title);
    size_t index = string_map_add_key(series_keys, key);
    const char *kind = sample.endpoints[0] == NO_NODE ? "" : results->nodes[sample.endpoints[0]].kind;
    if (index == results->evaluated_count)
        *APPEND(results->series, results->evaluated_count) = (struct cluster_series){
            text_intern(key),      text_intern(title), point->hop, point->path, kind, classify_sample(results, &sample),
            .statistic = statistic};
    struct cluster_series *series = &results->series[index];
    struct cluster_sample *other_step = statistic == STATISTIC_STALL ? find_attempt_sample(series, &sample) : nullptr;
    if (other_step) { // a stall can hit any step, so an attempt keeps its longest
        *other_step = sample.value < other_step->value ? sample : *other_step;
        return;
    }
    *APPEND(series->samples, series->sample_count) = sample;
    series->first_attempt_count += sample.attempt == 0;
    series->is_throughput |= statistic == STATISTIC_METRIC && point->metric == METRIC_BYTES;
    series->is_latency |= statistic != STATISTIC_METRIC || point->metric == METRIC_LATENCY;
}

static int compare_samples(const void *left, const void *right)
{
    const struct cluster_sample *a = left, *b = right;
    return (a->attempt > 0) - (b->attempt > 0) ?: COMPARE(a->value, b->value);
}

// Also sets each median, and drops series that have only retest samples and hence no reference value.
static void sort_series_samples(struct cluster_results *results)
{
    size_t kept_count = 0;
    for (struct cluster_series *series = results->series; series < results->series + results->evaluated_count;
         series++) {
        if (series->first_attempt_count == 0) {
            free(series->samples);
            continue;
        }
        qsort(series->samples, series->sample_count, sizeof *series->samples, compare_samples);
        results->series_count += series->statistic == STATISTIC_METRIC;
        series->median = &series->samples[series->first_attempt_count / 2];
        results->series[kept_count++] = *series;
    }
    results->evaluated_count = kept_count;
}

struct cluster_results cluster_group_results(const struct record_list *records, const char *hop)
{
    struct cluster_results results = {};
    FOR_EACH_RECORD(records, run_record, run)
        LIST_FOR_EACH(&run->hosts, host)
            get_or_add_node(&results, host->name)->kind = host->cpu ?: host->architecture ?: "";
    FOR_EACH_RECORD(records, node_record, node)
        get_or_add_node(&results, node->host)->record = node;
    AUTO_STRING_MAP(series_keys);
    for (enum cluster_statistic statistic = STATISTIC_METRIC; results.nodes && statistic <= STATISTIC_STALL;
         statistic++)
        FOR_EACH_RECORD(records, point, point)
            if (text_equals(point->hop, hop ?: point->hop) && (!point->probe || statistic == STATISTIC_STALL) &&
                (point_is_ok(point) || is_link_point(point)))
                add_point_to_series(&results, point, statistic, &series_keys);
    sort_series_samples(&results);
    return results;
}

void cluster_free_results(struct cluster_results *results)
{
    for (size_t i = 0; i < results->evaluated_count; i++)
        free(results->series[i].samples);
    free(results->series);
    free(results->nodes);
    string_map_clear(&results->node_names);
}

bool cluster_has_multi_node_results(const struct record_list *records)
{
    bool measured = false;
    FOR_EACH_POINTER(records, record)
        measured |= point_is_ok(RECORD_AS(point, record)) || record->status == STATUS_FAILED;
    return measured && record_list_count_type(records, RECORD_RUN) == 1 &&
           record_list_count_type(records, RECORD_NODE) > 1;
}

enum metric cluster_get_series_metric(const struct cluster_series *series)
{
    return series->is_throughput ? METRIC_BYTES : series->is_latency ? METRIC_LATENCY : METRIC_OPS;
}

struct short_text cluster_format_score(const struct cluster_series *series, double score)
{
    return statistic_format_score(series->statistic, cluster_get_series_metric(series), score);
}

char *cluster_format_series_subject(const struct cluster_series *series)
{
    return xasprintf("%s%s%s", text_equals(series->hop, HOP_NET) ? "network" : series->hop, series->path ? " " : "",
                     series->path ?: "");
}
