#include "check/hop.h"

void check_record_error(struct session *session, const struct error *err, bool requested)
{
    if (requested || !error_is_rejection(err)) {
        session_report_error(session, err);
        return;
    }
    struct record *absent = record_create(RECORD_ABSENT);
    absent->reason = err->message;
    session_add_record(session, absent);
}

void check_begin_step(struct check_context *check, enum check_step_role role, const char *format, ...)
{
    AUTO_FREE char *name = FORMAT_ARGUMENTS(format);
    struct record *labels = &check->session->labels;
    labels->step = text_intern(name);
    labels->on_path = role == STEP_ON_PATH;
    labels->probe = role == STEP_PROBE;
}

bool check_measure_step(struct sweep *sweep, const char *const *common_pairs, const char *const *step_pairs,
                        struct error *err)
{
    struct settings *settings = settings_create(sweep->benchmark->options);
    bool ok = settings_set_options(settings, common_pairs, err);
    for (const char *const *pair = step_pairs; ok && *pair; pair += 2)
        ok = !pair[1] || settings_set_options(settings, SETTINGS(pair[0], pair[1]), err);
    ok = ok && sweep_run_step(sweep, settings, err);
    settings_free(settings);
    return ok;
}
