#include "lab/lab.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/option.h"
#include "base/units.h"
#include "lab/lessons.h"
#include "machine/host.h"
#include "machine/output.h"
#include "profile/open.h"
#include "report/findings.h"
#include "report/page/profile_page.h"
#include "report/table.h"

#include <inttypes.h>
#include <string.h>

constexpr int MAX_SHOWN_FINDINGS = 3;
constexpr int MAX_SHOWN_PHASES = 8;

static void print_lesson_list(const struct string_list *lessons)
{
    LIST_FOR_EACH(lessons, lesson)
        print_escaped_line(stdout, "%s", lesson_read_title(*lesson));
    puts("\n  iohop lab N            runs a lesson under the profiler\n"
         "  iohop lab --copy DIR   copies the sources, each with its questions and answers\n"
         "  iohop lab DIR          builds and runs those that you have edited");
}

static const char cache_note[] =
    "The first time column excludes the syncs: it is what a program observes while its data fits in the page cache.";

static struct report_table *build_variant_table(const struct lesson_variant_list *variants)
{
    struct report_table *table =
        table_create_with_columns("Variant,>To page cache,>Throughput,>To storage,>Throughput");
    LIST_FOR_EACH(variants, variant) {
        table_add_text_cell(table, variant->name);
        table_add_text_cell(table, format_seconds(variant->cached_seconds).text);
        table_add_text_cell(table, format_byte_rate(variant->bytes / variant->cached_seconds).text);
        table_add_text_cell(table, format_seconds(variant->synced_seconds).text);
        table_add_text_cell(table, format_byte_rate(variant->bytes / variant->synced_seconds).text);
    }
    return table;
}

[[nodiscard]] static bool write_lesson_page(const struct profile *profile, const char *title,
                                            const struct lesson_variant_list *variants, const char *path, bool force,
                                            struct error *err)
{
    struct page *page = page_create_from_profile(
        profile, &(struct profile_page_preface){title, cache_note, build_variant_table(variants)}, err);
    FILE *file = page ? output_create_file(path, force, err) : nullptr;
    if (file)
        page_write_html(page, file);
    if (page)
        page_free_document(page);
    return file && output_close_or_remove_file(file, path, true, err);
}

// Returns the page's path without ".html". With `has_several_lessons`, appends the lesson's name.
static char *make_output_stem(const struct lab_options *options, const char *lesson, bool has_several_lessons)
{
    AUTO_FREE char *page = options->output ? xstrdup(options->output) : output_make_timestamped_name("lab", "html");
    const char *dot = strrchr(basename(page), '.');
    int length = (int)(dot && !strcmp(dot, ".html") ? dot - page : (ptrdiff_t)strlen(page));
    return xasprintf("%.*s%s%s", length, page, has_several_lessons ? "-" : "",
                     has_several_lessons ? basename(lesson) : "");
}

[[nodiscard]] static bool run_lesson(const struct lab_options *options, const char *lesson, bool has_several_lessons,
                                     struct error *err)
{
    const char *title = lesson_read_title(lesson);
    AUTO_FREE char *stem = make_output_stem(options, lesson, has_several_lessons);
    AUTO_FREE char *page = xasprintf("%s.html", stem);
    AUTO_FREE char *profile_path = xasprintf("%s.iohop", stem);
    if (!output_validate_path(page, options->force, err) || !output_validate_path(profile_path, options->force, err))
        return false;
    print_escaped_line(stdout, "%s Ranks: %" PRId64 ", with %s each.", title, options->setup.ranks,
                       format_bytes((double)options->setup.volume).text);
    putchar('\n');
    fflush(stdout);

    AUTO_FREE_LIST struct lesson_variant_list variants = {};
    struct profile *profile = lab_build_and_run_lesson(lesson, &options->setup, profile_path, &variants, err)
                                  ? profile_open(profile_path, err)
                                  : nullptr;
    if (profile) {
        table_print_and_free(build_variant_table(&variants), stdout, 2);
        printf("\n%s\n\n", cache_note);
        struct findings *findings = findings_analyze_profile(profile);
        findings_print_text(findings, MAX_SHOWN_FINDINGS, stdout);
        titled_table_print_and_free(findings_build_phase_table(findings, MAX_SHOWN_PHASES), stdout);
        findings_free(findings);
    }
    bool ok = profile && write_lesson_page(profile, title, &variants, page, options->force, err);
    if (ok) {
        putchar('\n');
        print_escaped_line(stdout, "Page:      %s", page);
        print_escaped_line(stdout, "Profile:   %s", profile_path);
        print_escaped_line(stdout, "Questions: %s/README.md", lesson);
    }
    profile_free(profile);
    return ok;
}

[[nodiscard]] static bool run_lessons(struct lab_options *options, const struct string_list *lessons, struct error *err)
{
    if (options->setup.ranks == UNSET)
        options->setup.ranks = CLAMP(host_count_usable_cpus(), 2, 4);
    interrupt_install_handlers();
    for (size_t i = 0; i < lessons->count; i++) {
        fputs(i ? "\n" : "", stdout);
        if (!run_lesson(options, lessons->items[i], lessons->count > 1, err))
            return false;
    }
    return true;
}

bool lab_run_course(struct lab_options *options, const char *selector, struct error *err)
{
    AUTO_FREE_LIST struct string_list lessons = {};
    bool ok = lessons_find_selected(selector, &lessons, err);
    if (ok && options->copy_directory && (ok = lessons_copy_sources(&lessons, options->copy_directory, err)))
        print_escaped_line(stdout, "The sources are in %s. Edit a lesson.c, then run 'iohop lab %s'.",
                           options->copy_directory, options->copy_directory);
    else if (ok && !selector)
        print_lesson_list(&lessons);
    else if (ok)
        ok = run_lessons(options, &lessons, err);
    return ok;
}
