#include "report/page/results_view.h"

#include "report/points_text.h"

constexpr size_t MAX_NOTES = 20;

static const char *get_source_file_stem(const struct record *record)
{
    const char *name = basename(record->source_path ?: "run"), *dot = strrchr(name, '.');
    return text_intern_format("%.*s", (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name);
}

static void split_records_into_runs(struct results_view *results)
{
    static const struct run_record missing_start;
    struct results_run *run = nullptr;
    FOR_EACH_POINTER(results->records, record) {
        if (!run || record->type == RECORD_RUN) {
            run = LIST_APPEND(&results->runs);
            *run = (struct results_run){get_source_file_stem(record),
                                        "",
                                        RECORD_AS(run_record, record) ?: &missing_start,
                                        {.items = &results->records->items[record_index]}};
        }
        run->records.count++;
        run->is_cluster_check |= record->type == RECORD_NODE;
    }
}

// Appends the run's number to each name that is not unique, and sets the prefixes.
static void disambiguate_run_names(struct results_view *results)
{
    AUTO_STRING_MAP(names);
    AUTO_STRING_MAP(duplicates);
    LIST_FOR_EACH(&results->runs, run)
        if (!string_map_add_new_key(&names, run->name))
            string_map_add_key(&duplicates, run->name);
    LIST_FOR_EACH(&results->runs, run) {
        if (string_map_find_key(&duplicates, run->name) >= 0)
            run->name = text_intern_format("%s #%td", run->name, run - results->runs.items + 1);
        if (results->runs.count > 1)
            run->prefix = text_intern_format("%s: ", run->name);
    }
}

struct results_view results_create_view(const struct record_list *records)
{
    struct results_view results = {records};
    split_records_into_runs(&results);
    disambiguate_run_names(&results);
    LIST_FOR_EACH(&results.runs, run)
        FOR_EACH_RECORD(&run->records, point, point) {
            if (run->is_cluster_check || point_is_hidden(point))
                continue;
            if (point->hop)
                points_add_to_hop_group(&results.hops, point);
            else
                point_groups_add(&results.sweeps, text_intern_format("%s %s", point->test ?: "", point->step ?: ""),
                                 point);
        }
    return results;
}

void results_free_view(struct results_view *results)
{
    point_groups_clear(&results->sweeps);
    point_groups_clear(&results->hops);
    free(results->runs.items);
}

struct variation results_analyze_points(const struct results_view *results, const struct point_list *points)
{
    struct string_list names = {};
    if (results->runs.count > 1)
        LIST_FOR_EACH(&results->runs, run)
            FOR_EACH_RECORD(&run->records, point, point)
                if (point == point_list_get(points, names.count))
                    string_list_append(&names, run->name);
    return variation_analyze_points(points, names);
}

const char *results_get_display_name(const char *name)
{
    static const char *const titles[][2] = {{HOP_STORAGE, "Storage"},
                                            {TEST_IO, "Storage"},
                                            {HOP_METADATA, "Metadata"},
                                            {TEST_META, "Metadata"},
                                            {HOP_MEMORY, "Memory"},
                                            {TEST_COPY, "Copies"},
                                            {HOP_GPU, "GPU"},
                                            {HOP_NET, "Network"},
                                            {TEST_LOADER, "Data loading"},
                                            {TEST_CHECKPOINT, "Checkpoints"},
                                            {TEST_MODEL_LOAD, "Model loading"}};
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        if (!strcmp(name, titles[i][0]))
            return titles[i][1];
    return name;
}

void page_add_point_notes(struct page *page, const struct point_list *points)
{
    AUTO_STRING_MAP(notes);
    points_collect_notes(points, &notes);
    for (size_t i = 0; i < MIN(notes.count, MAX_NOTES); i++)
        page_add_text(page, STYLE_MUTED, "%s", notes.keys[i]);
    if (notes.count > MAX_NOTES)
        page_add_text(page, STYLE_MUTED, "--format text lists %zu more notes.", notes.count - MAX_NOTES);
}
