#include "report/page/results_page.h"

#include "report/page/results_sections.h"
#include "report/text_sections.h"

constexpr int MAX_HEADER_CONCLUSIONS = 12;

struct page_conclusion {
    enum page_text_style style;
    const char *text;
};

struct page_conclusion_list {
    LIST_MEMBERS(struct page_conclusion);
};

// Returns the display order: failures, the bottleneck, warnings, then other verdicts.
static size_t get_verdict_priority(const struct verdict *verdict)
{
    return verdict->level == VERDICT_FAIL ? 0 : verdict->bottleneck ? 1 : verdict->level == VERDICT_WARN ? 2 : 3;
}

static struct page_conclusion_list collect_conclusions(const struct results_view *results)
{
    static const enum page_text_style styles[] = {STYLE_FAILURE, STYLE_OK, STYLE_WARNING, STYLE_OK};
    struct page_conclusion_list conclusions = {};
    for (size_t priority = 0; priority < COUNT_OF(styles); priority++)
        LIST_FOR_EACH(&results->runs, run)
            FOR_EACH_RECORD(&run->records, verdict, verdict)
                if (get_verdict_priority(verdict) == priority)
                    *LIST_APPEND(&conclusions) = (struct page_conclusion){
                        styles[priority], text_intern_format("%s%s", run->prefix, verdict->text ?: "")};
    LIST_FOR_EACH(&results->sweeps, sweep)
        LIST_APPEND(&conclusions)->text = sweep_format_summary(results, &sweep->points);
    return conclusions;
}

static void add_incomplete_run_warnings(struct page *page, const struct results_view *results)
{
    LIST_FOR_EACH(&results->runs, run) {
        const char *name = results->runs.count > 1 ? run->name : "This run";
        const struct record *last = run->records.items[run->records.count - 1];
        if (last->type != RECORD_END)
            page_add_text(page, STYLE_WARNING, "%s is incomplete: it was killed or is still running.", name);
        else if (last->status == STATUS_INTERRUPTED)
            page_add_text(page, STYLE_WARNING, "%s is incomplete: it was interrupted.", name);
    }
}

static void add_failure_count(struct page *page, const struct results_view *results)
{
    size_t failed_count = 0;
    FOR_EACH_RECORD(results->records, point, point)
        failed_count += point->status == STATUS_FAILED;
    if (failed_count > 0)
        page_add_text(page, STYLE_FAILURE, "%zu of %zu measurements failed; the reasons are listed below the tables.",
                      failed_count, record_list_count_type(results->records, RECORD_POINT));
}

static void add_summary_header(struct page *page, const struct results_view *results)
{
    static const struct {
        const char *headline_prefix, *table_cell;
    } labels[] = {[STYLE_WARNING] = {"Warning: ", "warning"}, [STYLE_FAILURE] = {"Fail: ", "fail"}};
    AUTO_FREE_LIST struct page_conclusion_list conclusions = collect_conclusions(results);
    const struct page_conclusion *items = conclusions.items;
    if (conclusions.count > 0)
        page_add_text(page, STYLE_HEADLINE, "%s%s", labels[items[0].style].headline_prefix ?: "", items[0].text);
    else if (results->hops.count > 0 || (results->runs.count > 0 && results->runs.items[0].is_cluster_check))
        page_add_text(page, STYLE_HEADLINE, "The check reached no verdict.");
    else
        page_add_text(page, STYLE_HEADLINE, "Nothing was measured.");
    add_incomplete_run_warnings(page, results);
    add_failure_count(page, results);
    for (size_t i = 1; i < MIN(conclusions.count, MAX_HEADER_CONCLUSIONS); i++)
        page_add_text(page, items[i].style, "%s", items[i].text);

    struct report_table *overflow_table = table_create_with_columns(",More conclusions");
    for (size_t i = MAX_HEADER_CONCLUSIONS; i < conclusions.count; i++) {
        table_add_text_cell(overflow_table, labels[items[i].style].table_cell);
        table_add_text_cell(overflow_table, items[i].text);
    }
    page_add_table(page, overflow_table);
}

static char *format_page_title(const struct results_view *results)
{
    if (results->runs.count != 1)
        return xasprintf("iohop: %zu runs", results->runs.count);
    const struct run_record *run = results->runs.items[0].start;
    char *title = xasprintf("iohop %s", string_list_get(&run->command, 1) ?: "results");
    if (run->hosts.count > 1)
        text_append(&title, " ", "on %zu hosts", run->hosts.count);
    else if (run->hosts.count == 1 && run->hosts.items[0].name)
        text_append(&title, " ", "on %s", run->hosts.items[0].name);
    if (run->started)
        text_append(&title, ", ", "%.10s", run->started);
    return title;
}

struct page *page_create_from_results(const struct record_list *records)
{
    struct results_view results = results_create_view(records);
    AUTO_FREE char *title = format_page_title(&results);
    struct page *page = page_create_document(title);
    add_summary_header(page, &results);
    page_add_text_section(page, "What each fix would save", whatif_print_text, records);
    page_add_text_section(page, "The fastest protocol", net_print_rankings, records);
    page_add_data_path_section(page, &results);
    LIST_FOR_EACH(&results.runs, run)
        if (run->is_cluster_check)
            page_add_cluster_sections(page, run);
    LIST_FOR_EACH(&results.hops, hop)
        page_add_hop_section(page, &results, &hop->points);
    LIST_FOR_EACH(&results.sweeps, sweep)
        page_add_sweep_section(page, &results, &sweep->points);
    page_add_method_section(page, &results);
    results_free_view(&results);
    return page;
}
