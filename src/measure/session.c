#include "measure/session.h"

#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/text.h"
#include "machine/affinity.h"
#include "machine/host.h"
#include "machine/output.h"
#include "machine/watchdog.h"
#include "measure/progress.h"
#include "measure/results.h"
#include "measure/timeout_record.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct session_options, name)

const struct option_spec session_option_table[] = {
    {"json", OPTION_FLAG, FIELD(json), "Print the records, as JSON Lines, instead of the table"},
    {"output", OPTION_TEXT, FIELD(output),
     "Save the records; with .html, .svg, .png, .csv or .prom, write that report and save the records next to it",
     .short_name = 'o', .value_name = "FILE"},
    {"force", OPTION_FLAG, FIELD(force), "Replace the output file if it exists"},
    {"dry-run", OPTION_FLAG, FIELD(dry_run), "List the points without measuring them"},
    {},
};

bool session_open(struct session *session, struct session_options options, char **argv, const char *default_name_kind,
                  struct error *err)
{
    *session = (struct session){group_get_world(false, err), options, argv};
    if (!session->world) {
        session->world = &group_singleton;
        return false;
    }
    watchdog_monitor_signals();
    bool is_root = session->world->rank == 0;
    if (is_root && options.output)
        session->path = xstrdup(options.output);
    else if (is_root && default_name_kind && !options.dry_run)
        session->path = output_make_timestamped_name(default_name_kind, "jsonl");
    bool ok = !session->path || output_validate_path(session->path, options.force, err);
    return group_reduce_status(session->world, ok, err);
}

static struct host_record create_host_record()
{
    struct utsname system;
    uname(&system);
    struct cpu_mask nodes = numa_get_online_nodes();
    AUTO_FREE char *model = host_read_cpu_model();
    return (struct host_record){
        .name = text_intern(host_get_name()),
        .kernel = text_intern(system.release),
        .architecture = text_intern(system.machine),
        .cpu = text_intern(model),
        .cpus = sysconf(_SC_NPROCESSORS_ONLN),
        .numa_nodes = cpu_mask_count_bits(&nodes),
        .memory = host_get_total_memory(),
        .vector_path = pattern_get_simd_variant(),
    };
}

static struct run_record *create_run_record(const struct session *session)
{
    time_t now = time(nullptr);
    char date[32];
    strftime(date, sizeof date, "%FT%TZ", gmtime(&now));

    struct run_record *run = RECORD_CREATE(run_record);
    run->format = RESULTS_FORMAT_VERSION;
    run->id = text_intern_format("%016" PRIx64, random_get_entropy());
    run->version = IOHOP_VERSION;
    run->started = text_intern(date);
    run->ranks = session->world->size;
    for (char **argument = session->argv; *argument; argument++)
        string_list_append(&run->command, *argument);
    if (session->world->local_rank == 0)
        *LIST_APPEND(&run->hosts) = create_host_record();
    schema_gather_list(&host_record_schema, &run->hosts, session->world);
    return run;
}

static void mark_session_begun(struct session *session)
{
    session->has_begun = true;
    const struct run_record *run = RECORD_AS(run_record, record_list_get(&session->records, 0));
    timeout_record_enable(session->world, session->file ? session->path : nullptr, run ? run->id : nullptr,
                          session->options.json);
    // Open MPI 5.0 splits a long line of standard output if a line of standard error arrives at the same time.
    bool would_interleave = session->options.json && getenv("PRTE_LAUNCHED");
    if (session->world->rank == 0 && !session->options.dry_run && !would_interleave)
        progress_enable();
}

// Prints a notice if so.
static bool is_dry_run_over_file(const struct session *session)
{
    const char *path = session->options.output ?: session->path;
    struct stat status;
    if (!session->options.dry_run || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return false;
    print_notice("a dry run does not replace %s", path);
    return true;
}

bool session_begin_run(struct session *session, struct error *err)
{
    if (session->has_begun)
        return true;
    bool creates_file = session->path && !is_dry_run_over_file(session);
    if (creates_file)
        session->file = output_create_file(session->path, session->options.force, err);
    if (!group_reduce_status(session->world, session->file || !creates_file, err))
        return false;
    session_add_record(session, &create_run_record(session)->record);
    mark_session_begun(session);
    return true;
}

// `step` is escaped as in a saved record.
static char *format_finished_point_key(const char *step, const char *identity)
{
    return xasprintf("%s\n%s", value_from_string(step).text ?: "", identity);
}

bool session_has_finished_point(const struct session *session, const char *identity)
{
    AUTO_FREE char *key = session->is_resumable ? format_finished_point_key(session->labels.step, identity) : nullptr;
    return key && group_reduce_max(session->world, string_map_find_key(&session->finished_points, key) >= 0) > 0;
}

// Restores the records of `saved` up to the last finished point or plan record, and returns their count.
static size_t restore_saved_records(struct session *session, struct record_list *saved)
{
    size_t count = 0;
    for (size_t i = 0; i < saved->count; i++) {
        const struct point *point = RECORD_AS(point, saved->items[i]);
        if (point && point->finishes) {
            AUTO_FREE char *key = format_finished_point_key(point->step, point->finishes);
            string_map_add_key(&session->finished_points, key);
        }
        if ((point && point->finishes) || saved->items[i]->type == RECORD_PLAN)
            count = i + 1;
    }
    while (saved->count > count)
        record_free(saved->items[--saved->count]);
    session_add_records(session, saved);
    return count;
}

static bool truncate_after_records(FILE *file, size_t record_count)
{
    AUTO_FREE char *line = nullptr;
    size_t capacity = 0;
    bool has_newline = true;
    while (record_count > 0 && getline(&line, &capacity, file) > 0) {
        record_count -= strchr(line, '{') != nullptr;
        has_newline = strchr(line, '\n');
    }
    // NOLINTNEXTLINE(*unix.Malloc): AUTO_FREE frees the line
    return !ferror(file) && ftruncate(fileno(file), ftello(file)) == 0 && fseeko(file, 0, SEEK_END) == 0 &&
           (has_newline || fputc('\n', file) != EOF);
}

[[nodiscard]] static bool reopen_results_file(struct session *session, struct record_list *saved, struct error *err)
{
    FILE *file = fopen(session->path, "r+e");
    if (!file)
        return raise_usage_error(err, "cannot write %s: %m", session->path);
    bool ok = output_lock_file(fileno(file), session->path, err) &&
              (truncate_after_records(file, restore_saved_records(session, saved)) ||
               raise_usage_error(err, "cannot write %s: %m", session->path));
    if (ok)
        session->file = file;
    else
        fclose(file);
    return ok;
}

bool session_resume_run(struct session *session, struct record_list *saved, struct error *err)
{
    bool ok = true;
    if (session->world->rank == 0 && session->options.dry_run)
        restore_saved_records(session, saved);
    else if (session->world->rank == 0)
        ok = reopen_results_file(session, saved, err);
    if (!group_reduce_status(session->world, ok, err))
        return false;
    mark_session_begun(session);
    return true;
}

struct session session_create_child(const struct session *session, const struct group *group)
{
    return (struct session){group, .options.dry_run = session->options.dry_run, .has_begun = true,
                            .labels = session->labels};
}

void session_free(struct session *session)
{
    record_list_clear(&session->records);
    string_map_clear(&session->finished_points);
    free(session->path);
    free(session->report_path);
}

// A failed measurement takes precedence over a failed expectation.
static void escalate_exit_status(struct session *session, enum exit_status status)
{
    if (session->status == EXIT_OK || session->status == EXIT_EXPECTATION_FAILED)
        session->status = status;
}

static void write_record_line(struct session *session, const char *line)
{
    off_t valid_size = ftello(session->file);
    if (fprintf(session->file, "%s\n", line) >= 0 && fflush(session->file) == 0)
        return;
    print_notice("cannot write %s: %m; the earlier records are preserved", session->path);
    escalate_exit_status(session, EXIT_FAILED);
    fclose(session->file);
    session->file = nullptr;
    if (valid_size >= 0 && truncate(session->path, valid_size) != 0)
        print_notice("the last line of the results file may be truncated");
}

static void output_record(struct session *session, const struct record *record)
{
    AUTO_FREE char *line = record_serialize_line(record);
    pthread_mutex_lock(&record_output_lock);
    if (session->file)
        write_record_line(session, line);
    if (session->options.json) {
        if (isatty(STDOUT_FILENO) && isatty(STDERR_FILENO))
            fputs("\r\033[K", stderr); // the progress bar
        puts(line);
        fflush(stdout);
    }
    pthread_mutex_unlock(&record_output_lock);
}

void session_add_record(struct session *session, struct record *record)
{
    const struct verdict *verdict = RECORD_AS(verdict, record);
    if (record->status == STATUS_FAILED)
        escalate_exit_status(session, EXIT_FAILED);
    if (verdict && verdict->level == VERDICT_FAIL)
        escalate_exit_status(session, EXIT_EXPECTATION_FAILED);
    if (session->world->rank != 0) {
        record_free(record);
        return;
    }
    if (!record->source_path) {
        // A copy's strings outlive the caller's, and are escaped as in the file.
        AUTO_FREE_RECORD struct record *original = record;
        record = record_copy(original);
    }
    if (session->has_begun)
        schema_merge_object(&record_schema, record, &session->labels);
    record_list_append(&session->records, record);
    if (session->file || session->options.json)
        output_record(session, record);
}

void session_add_records(struct session *session, struct record_list *records)
{
    FOR_EACH_POINTER(records, record)
        session_add_record(session, record);
    records->count = 0;
    record_list_clear(records);
}

void session_report_error(struct session *session, const struct error *err)
{
    if (session->world->rank == 0)
        error_print(err);
    escalate_exit_status(session, error_get_exit_status(err));
}

bool session_is_interrupted(const struct session *session)
{
    return group_reduce_max(session->world, interrupt_get_signal()) > 0;
}

void session_end_run(struct session *session)
{
    progress_disable();
    if (!session->has_begun)
        return;
    bool failed = session->status == EXIT_FAILED || session->status == EXIT_USAGE;
    struct record *end = record_create(RECORD_END);
    end->status = session_is_interrupted(session) ? STATUS_INTERRUPTED : failed ? STATUS_FAILED : STATUS_OK;
    watchdog_set_expiry_handler(nullptr);
    session->has_begun = false;
    session_add_record(session, end);
    struct error err;
    if (session->file && !output_close_file(session->file, session->path, &err))
        session_report_error(session, &err);
    session->file = nullptr;
}

int session_close(struct session *session)
{
    session_end_run(session);
    session_free(session);
    group_broadcast_bytes(session->world, &session->status, sizeof session->status, 0);
    return (int)session->status;
}
