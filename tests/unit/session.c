// Tests of the session: its file, labels, exit status, resumption and the records of a timeout.
#include "unit.h"

#include "fake_benchmark.h"
#include "measure/results.h"

#include <sys/wait.h>

static char path[] = "/tmp/iohop-session-XXXXXX";
static struct session session;
static struct error err;

static int create_results_file(void **)
{
    return close(mkstemp(path));
}

static int remove_results_file(void **)
{
    return unlink(path);
}

static void open_session()
{
    static char *argv[] = {"iohop", "fake", nullptr};
    assert_true(session_open(&session, (struct session_options){.force = true, .output = path}, argv, nullptr, &err));
    fake_calls = (struct fake_calls){};
}

static void begin_session()
{
    open_session();
    assert_true(session_begin_run(&session, &err));
}

static struct record_list load_results()
{
    struct record_list records = {};
    assert_true(results_load_file(path, RESULTS_KEEP_SOURCE, &records, &err));
    return records;
}

static void run_sweep(struct session *target, const char *fault)
{
    assert_true(sweep_run_with_options(target, &fake_benchmark, SETTINGS("size", "1,2,3", "fault", fault), &err));
}

static void add_verdict(struct session *target, enum verdict_level level)
{
    struct verdict *verdict = RECORD_CREATE(verdict);
    verdict->level = level;
    verdict->hop = HOP_HOST;
    session_add_record(target, &verdict->record);
}

static void test_each_record_is_saved_at_once_between_run_and_end(void **)
{
    begin_session();
    run_sweep(&session, "none");
    AUTO_CLEAR_RECORDS struct record_list partial = load_results();
    assert_string_equal(format_statuses(&partial), "- ok ok ok");
    assert_int_equal(session_close(&session), EXIT_OK);

    AUTO_CLEAR_RECORDS struct record_list complete = load_results();
    const struct run_record *run = RECORD_AS(run_record, complete.items[0]);
    assert_string_equal(string_list_join(&run->command, " "), "iohop fake");
    assert_true(run->ranks == 1 && run->hosts.count == 1);
    assert_string_equal(format_statuses(&complete), "- ok ok ok ok");
    assert_int_equal(complete.items[4]->type, RECORD_END);
}

static void test_labels_apply_to_later_records_and_to_a_child(void **)
{
    begin_session();
    session.labels = (struct record){.step = "first", .again = 2};
    struct session child = session_create_child(&session, &group_singleton);
    session.labels.hop = HOP_NET;
    add_verdict(&session, VERDICT_OK);
    add_verdict(&child, VERDICT_FAIL);
    assert_string_equal(session.records.items[1]->hop, HOP_NET);
    assert_string_equal(child.records.items[0]->hop, HOP_HOST);
    assert_string_equal(child.records.items[0]->step, "first");
    assert_int_equal(child.records.items[0]->again, 2);
    session_free(&child);
    assert_int_equal(session_close(&session), EXIT_OK);

    AUTO_CLEAR_RECORDS struct record_list saved = load_results();
    assert_int_equal(saved.count, 3);
    assert_string_equal(saved.items[1]->step, "first");
    assert_null(saved.items[2]->step);
}

static void test_failed_point_outranks_failed_verdict(void **)
{
    begin_session();
    add_verdict(&session, VERDICT_WARN);
    assert_int_equal(session.status, EXIT_OK);
    add_verdict(&session, VERDICT_FAIL);
    assert_int_equal(session.status, EXIT_EXPECTATION_FAILED);
    run_sweep(&session, "fail");
    add_verdict(&session, VERDICT_FAIL);
    assert_int_equal(session_close(&session), EXIT_FAILED);
    AUTO_CLEAR_RECORDS struct record_list saved = load_results();
    assert_string_equal(format_statuses(&saved), "- - - ok failed ok - failed");
}

// Runs the sweep in a process that the watchdog ends at the second point, and returns the saved records.
static struct record_list run_until_timeout(bool in_child_session)
{
    fflush(nullptr);
    if (fork() == 0) {
        begin_session();
        session.is_resumable = true;
        session.labels.step = "\xff";
        struct session child = session_create_child(&session, &group_singleton);
        run_sweep(in_child_session ? &child : &session, "hang");
        _exit(EXIT_OK);
    }
    int status;
    wait(&status);
    assert_int_equal(WEXITSTATUS(status), EXIT_FAILED);
    return load_results();
}

static void test_timeout_in_child_session_leaves_failed_point(void **)
{
    AUTO_CLEAR_RECORDS struct record_list saved = run_until_timeout(true);
    assert_string_equal(format_statuses(&saved), "- failed failed");
    const struct point *point = RECORD_AS(point, saved.items[1]);
    assert_string_equal(point->key, "fake size=2 verify=sample");
    assert_string_equal(point->step, "\\xff");
    assert_contains(point->reason, "read on fake timed out");
    assert_true(isnan(point->bytes_per_s));
}

static void test_resume_measures_only_unfinished_points(void **)
{
    AUTO_CLEAR_RECORDS struct record_list saved = run_until_timeout(false);
    assert_string_equal(format_statuses(&saved), "- ok failed failed");
    open_session();
    session.is_resumable = true;
    assert_true(session_resume_run(&session, &saved, &err));
    session.labels.step = "\xff";
    run_sweep(&session, "none");
    assert_int_equal(fake_calls.measure_count, 2);
    session.labels.step = "another step";
    run_sweep(&session, "none");
    assert_int_equal(fake_calls.measure_count, 5);
    assert_int_equal(session_close(&session), EXIT_OK);
    AUTO_CLEAR_RECORDS struct record_list resumed = load_results();
    assert_string_equal(format_statuses(&resumed), "- ok ok ok ok ok ok ok");
}

int main()
{
    const struct CMUnitTest tests[] = {
        // These two come first, since a forked child does not inherit the watchdog thread that a session starts.
        cmocka_unit_test(test_timeout_in_child_session_leaves_failed_point),
        cmocka_unit_test(test_resume_measures_only_unfinished_points),
        cmocka_unit_test(test_each_record_is_saved_at_once_between_run_and_end),
        cmocka_unit_test(test_labels_apply_to_later_records_and_to_a_child),
        cmocka_unit_test(test_failed_point_outranks_failed_verdict),
    };
    return cmocka_run_group_tests(tests, create_results_file, remove_results_file);
}
