// One run of a command: its ranks and its records. Only rank 0 stores records. It writes each immediately, so that the
// results of a killed job are preserved.
#pragma once

#include "base/settings.h"
#include "base/string_map.h"
#include "measure/record.h"

struct session_options {
    bool json, force, dry_run;
    const char *output;
};

extern const struct option_spec session_option_table[];

struct session {
    const struct group *world;
    struct session_options options;
    char **argv;
    char *path;        // the results file, or null
    char *report_path; // the report that is written when the run ends, or null
    FILE *file;
    bool has_begun;
    bool is_quiet;                     // a failed point prints no notice
    bool is_resumable;                 // so each finished point says so in `finishes`
    struct record_list records;        // all records so far
    struct record labels;              // its present members, such as `step`, are set in every later record
    struct string_map finished_points; // the points to skip after session_resume_run()
    enum exit_status status;
};

// Validates the output path without creating it. If default_name_kind is set, the records are saved even without -o,
// under a timestamped name. Collective, like all functions below except session_add_record().
[[nodiscard]] bool session_open(struct session *session, struct session_options options, char **argv,
                                const char *default_name_kind, struct error *err);

// Writes the run record; call it once the input is validated. Later calls do nothing.
[[nodiscard]] bool session_begin_run(struct session *session, struct error *err);

// Resumes the run saved at session->path, instead of session_begin_run(). On rank 0, `saved` holds its records, loaded
// with RESULTS_KEEP_SOURCE, and is left empty. Those after the last finished point are truncated from the file.
[[nodiscard]] bool session_resume_run(struct session *session, struct record_list *saved, struct error *err);

// Whether the run finished the point before it was resumed, i.e. a record has `identity` as its "finishes" member.
bool session_has_finished_point(const struct session *session, const char *identity);

// Creates a session for another `group` or for a dry run. It inherits the labels, and holds its records in memory
// without saving or printing them. Not collective, and neither is session_free().
struct session session_create_child(const struct session *session, const struct group *group);
void session_free(struct session *session);

// Takes ownership of `record`, which the caller must not use afterwards. A failed point or verdict sets the exit
// status.
void session_add_record(struct session *session, struct record *record);

// Adds each of `records`, and leaves the list empty. Not collective.
void session_add_records(struct session *session, struct record_list *records);

// Prints a fatal error, on rank 0 only, and sets the exit status.
void session_report_error(struct session *session, const struct error *err);

// Whether any rank received a stop signal.
bool session_is_interrupted(const struct session *session);

// Writes the end record and closes the results file. Rank 0 retains its records, for printing.
void session_end_run(struct session *session);

// Ends and frees the session. Returns rank 0's exit status on every rank.
int session_close(struct session *session);
