#include "advice/verdict.h"

#include "advice/cluster_results.h"

struct verdict *verdict_create(enum verdict_level level, const char *hop, const struct point *point, const char *format,
                               ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    struct verdict *verdict = RECORD_CREATE(verdict);
    verdict->level = level;
    verdict->hop = hop;
    verdict->text = text_intern(text);
    for (size_t i = 0; point && i < point->hosts.count; i++)
        string_list_append(&verdict->hosts, point->hosts.items[i]);
    return verdict;
}

// Returns the slowest `on_path` point outside `excluded_hop`, or nullptr.
static const struct point *find_slowest_point(const struct point_list *points, const char *excluded_hop)
{
    const struct point *slowest = nullptr;
    FOR_EACH_POINTER(points, point) {
        bool eligible = point_is_ok(point) && point->on_path && point->again <= 0 && point->hop && point->step &&
                        !text_equals(point->hop, excluded_hop);
        if (eligible && !(slowest && point_get_bytes_per_s(point) >= point_get_bytes_per_s(slowest)))
            slowest = point;
    }
    return slowest;
}

void verdict_add_bottleneck(const struct point_list *points, struct record_list *verdicts)
{
    const struct point *slowest = find_slowest_point(points, nullptr);
    if (!slowest)
        return;
    AUTO_FREE char *text =
        xasprintf("The bottleneck is %s%s%s: %s at %s", slowest->hop, slowest->path ? " " : "", slowest->path ?: "",
                  slowest->step, format_byte_rate(point_get_bytes_per_s(slowest)).text);
    const struct point *next = find_slowest_point(points, slowest->hop);
    if (next)
        text_append(&text, "; ", "next is %s, %s times as fast", next->hop,
                    format_count(point_get_bytes_per_s(next) / point_get_bytes_per_s(slowest)).text);
    struct verdict *verdict = verdict_create(VERDICT_OK, slowest->hop, nullptr, "%s.", text);
    verdict->bottleneck = true;
    verdict->path = slowest->path;
    record_list_append(verdicts, &verdict->record);
}

struct record_list verdict_find_stalls(const struct record_list *records)
{
    struct cluster_results results = cluster_group_results(records, HOP_STORAGE);
    struct record_list verdicts = {};
    for (size_t i = results.series_count; i < results.evaluated_count; i++) {
        const struct cluster_series *series = &results.series[i];
        const struct point *point = series->median->point;
        double seconds = 1 / series->median->value;
        if (series->statistic != STATISTIC_STALL || seconds < LONG_STALL_SECONDS)
            continue;
        struct verdict *verdict = verdict_create(VERDICT_WARN, HOP_STORAGE, nullptr,
                                                 "storage %s stalled: no request completed for %s (%s%s).",
                                                 series->path ?: "", format_seconds(seconds).text, point->step ?: "",
                                                 series->first_attempt_count > 1 ? ", on the median node" : "");
        verdict->kind = "stall";
        verdict->path = series->path;
        record_list_append(&verdicts, &verdict->record);
    }
    cluster_free_results(&results);
    return verdicts;
}
