#include "advice/repeats.h"

#include "measure/point.h"

#include <math.h>

// Returns the name of the first entry of `map` that `other` lacks or has another value for, or nullptr.
static const char *find_differing_option(const struct value_map *map, const struct value_map *other)
{
    LIST_FOR_EACH(map, entry)
        if (!value_equals(entry->value, value_map_get(other, entry->name)))
            return entry->name;
    return nullptr;
}

// Returns the first plan key whose value differs, or nullptr.
static const char *find_differing_key(const struct plan_step_record *old, const struct plan_step_record *new)
{
    if (strcmp(old->name ?: "", new->name ?: "") != 0)
        return "name";
    if (strcmp(old->command ?: "", new->command ?: "") != 0)
        return "command";
    const char *option =
        find_differing_option(&new->options, &old->options) ?: find_differing_option(&old->options, &new->options);
    bool has_same_expectations =
        text_equals(string_list_join(&old->expect, "\n"), string_list_join(&new->expect, "\n"));
    return option ?: has_same_expectations ? nullptr : "expect";
}

const char *repeats_describe_plan_change(const struct plan_record *old, const struct plan_record *new)
{
    for (size_t i = 0; i < MIN(old->steps.count, new->steps.count); i++) {
        const char *key = find_differing_key(&old->steps.items[i], &new->steps.items[i]);
        if (key)
            return text_intern_format("'%s' of step '%s' differs", key, new->steps.items[i].name ?: "");
    }
    if (old->steps.count == new->steps.count)
        return nullptr;
    return text_intern_format("it had %zu step(s), and now has %zu", old->steps.count, new->steps.count);
}

// Counts the plan records that have the same steps as the first.
static size_t count_equal_plans(const struct record_list *records)
{
    const struct plan_record *first = nullptr;
    size_t count = 0;
    FOR_EACH_RECORD(records, plan_record, plan) {
        first = first ?: plan;
        count += !repeats_describe_plan_change(first, plan);
    }
    return count;
}

static int compare_metric_values(const void *left, const void *right)
{
    double a = point_get_metric_value(*(const struct point *const *)left),
           b = point_get_metric_value(*(const struct point *const *)right);
    return (a > b) - (a < b);
}

// Copies the median point instead of averaging, so that its percentiles and time series stay consistent.
static struct point *merge_repeated_points(struct point_list *points)
{
    size_t count = points->count;
    qsort(points->items, count, sizeof *points->items, compare_metric_values);
    struct point *merged = RECORD_COPY(points->items[(count - 1) / 2]);
    if (!point_is_ok(merged))
        return merged;

    struct number_list values = {};
    double sum = 0, square_sum = 0;
    FOR_EACH_POINTER(points, point)
        sum += *LIST_APPEND(&values) = point_get_metric_value(point);
    double mean = sum / (double)count;
    LIST_FOR_EACH(&values, value)
        square_sum += pow(*value - mean, 2);
    free(merged->between_jobs.figures.items);
    double deviation = sqrt(square_sum / (double)(count - 1));
    merged->between_jobs = // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a group has at least one point
        (struct job_spread_record){(int64_t)count, values.items[0], values.items[count - 1], mean, deviation, values};
    point_add_note(merged, "each figure is that of the median job");
    return merged;
}

// Jobs run on different hosts, so the key replaces the host name with the point's index among the otherwise identical
// points of its job. `occurrence_counts` counts those, and `job_keys` is its index.
static char *format_merge_key(const struct point *point, struct string_map *job_keys, size_t *occurrence_counts,
                              size_t job)
{
    const char *key = point->key ?: "", *host = strstr(key, " host=") ?: strchr(key, '\0');
    char *merge_key =
        xasprintf("%s\n%.*s%s", point->step ?: "", (int)(host - key), key, *host ? strchrnul(host + 1, ' ') : "");
    AUTO_FREE char *job_key = xasprintf("%zu %s", job, merge_key);
    text_append(&merge_key, "\n", "%zu %d", occurrence_counts[string_map_add_key(job_keys, job_key)]++, point->status);
    return merge_key;
}

void repeats_merge_jobs(struct record_list *records)
{
    size_t job_count = record_list_count_type(records, RECORD_RUN), job = 0, complete_count = 0;
    if (job_count < 2 || count_equal_plans(records) != job_count)
        return;
    struct record_list merged = {}, verdicts = {};
    AUTO_CLEAR_POINT_GROUPS struct point_groups groups = {};
    AUTO_STRING_MAP(job_keys);
    AUTO_FREE size_t *occurrence_counts = xcalloc(records->count, sizeof *occurrence_counts);
    FOR_EACH_POINTER(records, record) {
        job += record->type == RECORD_RUN;
        if (record->type == RECORD_POINT) {
            AUTO_FREE char *key = format_merge_key(RECORD_AS(point, record), &job_keys, occurrence_counts, job);
            point_groups_add(&groups, key, RECORD_AS(point, record));
        } else if (record->type == RECORD_VERDICT) {
            struct verdict *verdict = RECORD_AS(verdict, record_copy(record));
            verdict->text = text_intern_format("Job %zu: %s", job, verdict->text ?: "");
            verdict->job = (int64_t)job;
            record_list_append(&verdicts, &verdict->record);
        } else if (record->type == RECORD_END) {
            complete_count += record->status == STATUS_OK;
        } else if (job == 1) {
            record_list_append(&merged, record_copy(record));
        }
    }
    FOR_EACH_RECORD(&merged, run_record, run)
        run->jobs = (int64_t)job_count;
    LIST_FOR_EACH(&groups, group)
        record_list_append(&merged, &merge_repeated_points(&group->points)->record);
    record_list_move(&merged, &verdicts);
    struct record *end = record_create(RECORD_END);
    end->status = complete_count == job_count ? STATUS_OK : STATUS_FAILED;
    record_list_append(&merged, end);
    record_list_clear(records);
    *records = merged;
}
