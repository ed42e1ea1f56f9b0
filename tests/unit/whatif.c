// Tests what-if's predictions on synthetic findings with exactly known times.
#include "unit.h"

#include "advice/whatif/installation.h"
#include "advice/whatif/prediction.h"
#include "advice/whatif/sampled_designs.h"

static struct profile empty_profile = {.rank_count = 1};

static struct whatif_record predict_from_model(experiment_designer *design, const struct finding *finding)
{
    struct whatif_experiment experiment;
    struct whatif_record record = {.run_seconds = finding->analysis->run_seconds, .expected_run_seconds = NAN};
    struct error err;
    experiment_init(&experiment, finding, false);
    assert_true(design(&experiment, &err));
    prediction_record_from_model(&record, &experiment, 0);
    assert_non_null(record.basis);
    free(record.notes.items);
    return record;
}

static void test_work_shrinks_in_proportion_to_bytes_or_chunks(void **)
{
    struct access_analysis analysis = {&empty_profile, 10};
    struct finding finding = {.analysis = &analysis, .seconds = 6, .max_saving = 10};
    finding.fix_facts = (struct fix_facts){nullptr, 8, 400 * MIB, 100 * MIB, 1000, 10};
    assert_near(predict_from_model(design_reduced_amplification, &finding).expected_run_seconds, 4, 1e-9);
    assert_near(predict_from_model(design_larger_chunks, &finding).expected_run_seconds, 2.08, 1e-9);
    finding.is_upper_bound = true;
    struct number_range range = predict_from_model(design_reduced_amplification, &finding).expected_run_range;
    assert_near(range.low, 4, 1e-9);
    assert_near(range.high, 10, 1e-9);
}

static double predict_checkpoints(double step_seconds, double run_seconds)
{
    struct access_analysis analysis = {&empty_profile, run_seconds};
    struct finding finding = {.analysis = &analysis, .seconds = 400, .end = 400 + 3 * step_seconds, .max_saving = 1e9};
    finding.fix_facts = (struct fix_facts){.recorded_bytes = 4 * KIB, .recorded_count = 4};
    return predict_from_model(design_background_checkpoint, &finding).expected_run_seconds;
}

// Four checkpoints take 100 s each.
static void test_background_checkpoints_are_hidden_only_by_other_work(void **)
{
    assert_near(predict_checkpoints(200, 1200), 800, 0.02);
    assert_near(predict_checkpoints(200, 1000), 700, 0.02); // the last write ends the run
    assert_near(predict_checkpoints(50, 550), 400, 0.02);   // the writes queue up
}

// In each of 10 iterations, the loop loads a batch for 3 s, blocked on a server, and then steps for 1 s.
static double predict_loader(double worker_count)
{
    constexpr int64_t SECOND = 1000000000;
    struct profile_stack fetch = {{"fetch"}};
    struct profile_process process = {};
    struct profile_sample samples[20];
    for (int i = 0; i < 20; i++) {
        bool is_step = i % 2;
        int64_t ns = (is_step ? 1 : 3) * SECOND;
        samples[i] = (struct profile_sample){(i / 2 * 4 + 3 * is_step) * SECOND,
                                             ns,
                                             ns,
                                             .call_site = NO_INDEX,
                                             .python_stack = is_step ? nullptr : &fetch,
                                             .activity = TIME_OTHER_WAIT,
                                             .contexts = is_step ? 0 : CONTEXT_LOADER};
    }
    struct profile profile = {
        .rank_count = 1, .process_count = 1, .processes = &process, .sample_count = 20, .samples = samples};
    struct sample_state states[20] = {};
    struct access_analysis analysis = {&profile, 40, .sample_states = states};
    struct finding finding = {
        .analysis = &analysis, .seconds = 30, .max_saving = 40, .fix_facts.fixed_count = worker_count};
    return predict_from_model(design_faster_loader, &finding).expected_run_seconds;
}

static void test_loader_workers_help_until_the_steps_are_the_limit(void **)
{
    assert_near(predict_loader(2), 16, 1e-9); // 15 s of loading, and the last step
    assert_near(predict_loader(8), 10, 1e-9);
}

static enum whatif_outcome evaluate_replay(double replayed_seconds, double fixed_seconds, bool is_recorded_mount)
{
    struct access_analysis analysis = {&empty_profile, 11};
    struct finding finding = {.analysis = &analysis, .max_saving = 11};
    struct whatif_experiment experiment = {&finding, .recorded_seconds = 10};
    struct whatif_record record = {.run_seconds = 11};
    prediction_record_from_replay(
        &record, &experiment, &(struct replay_target){.is_recorded_mount = is_recorded_mount},
        (struct trial_times){{replayed_seconds, replayed_seconds}, {fixed_seconds, fixed_seconds}});
    return record.outcome;
}

static void test_an_inexact_replay_predicts_only_if_its_error_does_not_matter(void **)
{
    assert_int_equal(evaluate_replay(3, 0.02, true), WHATIF_HELPS);
    assert_int_equal(evaluate_replay(3, 1, true), WHATIF_UNPREDICTABLE);
    assert_int_equal(evaluate_replay(3, 0.02, false), WHATIF_UNPREDICTABLE);
    assert_int_equal(evaluate_replay(9, 8.5, true), WHATIF_NO_GAIN);
}

static void test_system_directories_are_installations(void **)
{
    for (const char *const *path = CHOICES("/usr", "/usr/lib64/x", "/usr/local/share", "/lib", "/a/site-packages/b");
         *path; path++)
        assert_true(installation_contains_directory(*path));
    for (const char *const *path = CHOICES("/usr/workspace/a", "/library", "/scratch/a/lib"); *path; path++)
        assert_false(installation_contains_directory(*path));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_work_shrinks_in_proportion_to_bytes_or_chunks),
        cmocka_unit_test(test_background_checkpoints_are_hidden_only_by_other_work),
        cmocka_unit_test(test_loader_workers_help_until_the_steps_are_the_limit),
        cmocka_unit_test(test_an_inexact_replay_predicts_only_if_its_error_does_not_matter),
        cmocka_unit_test(test_system_directories_are_installations),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
