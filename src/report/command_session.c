#include "report/command_session.h"

#include "machine/output.h"
#include "report/formats.h"
#include "report/page/page.h"

#include <string.h>
#include <sys/stat.h>

// If the output's extension selects a report format, the records go to a .jsonl file beside it. Otherwise the output
// holds the records, and with `always_saves` an HTML report is written beside it.
[[nodiscard]] static bool choose_output_paths(struct session *session, bool always_saves, struct error *err)
{
    const struct report_format *format = report_find_format(nullptr, session->path, err);
    struct stat status;
    if (!strcmp(format->name, "text") || !strcmp(format->name, "json")) {
        bool is_stream = stat(session->path, &status) == 0 && !S_ISREG(status.st_mode);
        if (always_saves && !session->options.dry_run && !is_stream && strncmp(session->path, "/dev/std", 8) != 0)
            session->report_path = output_make_sibling_path(session->path, "html",
                                                            session->options.force ? page_is_generated_file : nullptr);
        return true;
    }
    session->report_path = session->path;
    session->path = output_make_sibling_path(session->report_path, "jsonl", nullptr);
    if (!format->write_results && !format->is_page)
        return raise_usage_error(err, "the %s format is for profiles, not results", format->name);
    struct report report = {.path = session->report_path, .force = session->options.force};
    return report_check_output(&report, format, err) && output_validate_path(session->path, false, err);
}

static void save_report(struct session *session)
{
    const char *path = session->report_path;
    struct report report = {.path = path, .force = session->options.force};
    struct error err;
    if (report_write_output(report, report_find_format(nullptr, path, &err), &(struct report_input){&session->records},
                            &err)) {
        print_notice("saved the report in %s, and the records in %s", path, session->path);
        return;
    }
    err.code = ERROR_FAILED;
    session_report_error(session, &err);
    print_notice("saved the records in %s", session->path);
}

bool command_open_session(struct session *session, const struct invocation *invocation, const char *default_name_kind,
                          struct error *err)
{
    struct session_options options = {};
    settings_fill_struct(invocation->settings, session_option_table, &options);
    return session_open(session, options, invocation->argv, default_name_kind, err) &&
           group_reduce_status(session->world, !session->path || choose_output_paths(session, default_name_kind, err),
                               err);
}

int command_close_session(struct session *session, const struct error *err)
{
    if (err)
        session_report_error(session, err);
    bool saved = session->file;
    session_end_run(session);
    if (!session->options.json)
        results_print_text(&session->records, stdout);
    fflush(stdout);
    if (saved && session->report_path)
        save_report(session);
    else if (saved && !session->options.output)
        print_notice("saved the records in %s", session->path);
    return session_close(session);
}
