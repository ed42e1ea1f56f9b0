#include "report/page/profile_page.h"

#include "base/text.h"
#include "report/findings.h"
#include "report/profile.h"
#include "report/profile_cells.h"
#include "report/profile_tables.h"

#include <string.h>

enum { MOST_ROWS = 1000, MOST_PHASES = 100, LONGEST_SUBJECT = 160 };

static void add_answer(struct page *page, const struct profile_view *view)
{
    AUTO_FREE char *headline = findings_headline(view->findings);
    AUTO_FREE char *totals = profile_totals_text(view->profile, &view->summary, " ");
    bool clean = view->findings->count == 0 && findings_io_matters(view->findings);
    page_headline(page, "%s%s", headline, clean ? " No fault was found in it." : "");
    page_text(page, TONE_PLAIN, "%s", totals);
    for (size_t i = 0; view->profile->incomplete && i < view->profile->note_count; i++)
        page_text(page, TONE_WARNING, "%s", view->profile->notes[i]);
}

static void add_preface(struct page *page, const struct profile_view *view)
{
    if (!view->preface)
        return;
    page_section(page, "%s", view->preface->title);
    page_table(page, view->preface->table);
    page_text(page, TONE_ASIDE, "%s", view->preface->text);
}

static void add_findings(struct page *page, const struct profile_view *view)
{
    page_section(page, "Findings");
    for (size_t i = 0; i < view->findings->count; i++) {
        struct finding_text text = finding_describe(view->findings, i);
        page_heading(page, "%zu. %s", i + 1, text.title);
        page_text(page, TONE_ASIDE, "%s", text.place);
        page_text(page, TONE_PLAIN, "%s %s", view->findings->list[i].evidence, text.caveats);
        page_text(page, TONE_GOOD, "Fix: %s", view->findings->list[i].fix);
        finding_text_free(&text);
    }
}

static void add_titled(struct page *page, struct titled_table titled)
{
    if (table_rows(titled.table) > 0)
        page_heading(page, "%s", titled.title);
    page_table(page, titled.table);
    free(titled.title);
}

static void add_layers(struct page *page, const struct profile_view *view)
{
    page_section(page, "Time");
    page_figure(page, plot_layer_times(&view->summary));
    add_titled(page, layers_table(view->profile, &view->summary));
    page_figure(page, plot_activity(view->profile));
    add_titled(page, phases_table(view->findings, MOST_PHASES));
}

static void add_offsets(struct page *page, const struct profile_view *view)
{
    page_section(page, "Trace");
    page_figure(page, json_object_get(view->offsets));
}

static void add_requests(struct page *page, const struct profile_view *view)
{
    page_section(page, "Sizes and patterns");
    page_figure(page, plot_sizes(view->profile));
    page_figure(page, plot_patterns(&view->summary));
    page_figure(page, plot_call_counts(&view->summary));
    add_titled(page, requests_table(view->profile, &view->summary));
}

static void add_places(struct page *page, const struct profile_view *view)
{
    page_section(page, "Files and call sites");
    page_figure(page, plot_mounts(view->profile));
    for (size_t i = 0; cost_tables[i]; i++)
        add_titled(page, cost_tables[i](view->profile, MOST_ROWS));
}

static void add_origin(struct page *page, const struct profile_view *view)
{
    const struct profile *profile = view->profile;
    AUTO_FREE char *origin = profile_origin_text(profile), *path = text_shell_word(profile->path);
    page_section(page, "How it was recorded");
    page_text(page, TONE_PLAIN, "%s.", origin);
    if (profile->command)
        page_command(page, profile->command);
    for (size_t i = 0; !profile->incomplete && i < profile->note_count; i++)
        page_text(page, TONE_ASIDE, "%s", profile->notes[i]);
    if (profile->stdio_library_calls && view->summary.layers[LAYER_STDIO].files)
        page_text(page, TONE_ASIDE, STDIO_CALLS_NOTE);
    if (!profile->trace.visit)
        page_text(page, TONE_ASIDE,
                  "There is no trace. With iohop profile --trace, or Darshan's DXT, this page "
                  "shows each request's offset and time.");
    AUTO_FREE char *again = xasprintf("iohop report --format html %s", path);
    page_text(page, TONE_PLAIN, "This page comes from:");
    page_command(page, again);
}

static void (*const sections[])(struct page *page, const struct profile_view *view) = {
    add_answer,  add_preface,  add_findings, add_layers,
    add_offsets, add_requests, add_places,   add_origin,
};

struct page *profile_page(const struct profile *profile, const struct preface *preface,
                          struct error *err)
{
    AUTO_PUT json_object *offsets = plot_offsets(profile, err);
    if (!offsets)
        return NULL;
    struct profile_view view = {profile, profile_summarize(profile), findings_new(profile), preface,
                                offsets};
    const char *command = profile->command ?: profile->path;
    AUTO_FREE char *subject = xasprintf("I/O of %.*s%s", LONGEST_SUBJECT, command,
                                        strlen(command) > LONGEST_SUBJECT ? "..." : "");
    struct page *page = page_new(subject);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        sections[i](page, &view);
    findings_free(view.findings);
    return page;
}

struct page *jobs_page(const struct collection *jobs)
{
    AUTO_FREE char *subject =
        xasprintf("I/O of %zu job%s", jobs->job_count, jobs->job_count == 1 ? "" : "s");
    struct page *page = page_new(subject);
    const struct job_row *first = jobs->jobs;
    page_headline(page, "The job with the most I/O time is %s: %s in a run of %s.",
                  basename(first->path), cell_ns(first->slowest_ns).text,
                  format_seconds(first->seconds).text);
    page_section(page, "Jobs");
    page_text(page, TONE_ASIDE,
              "I/O time is that of the slowest process. Name one job to get its own page.");
    page_table(page, jobs_table(jobs));
    return page;
}
