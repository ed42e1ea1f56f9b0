// The trial runner, on fake workloads. No assertion depends on the machine's speed.
#include "unit.h"

#include "measure/trial.h"

#include <pthread.h>
#include <stdatomic.h>

constexpr int MAX_WORKERS = 4;
constexpr uint64_t ENDLESS_PASS = UINT64_MAX;

struct fake_workload {
    uint64_t ops_per_pass, bytes_per_op; // of each worker
    int failing_worker_number;           // the index plus 1, or 0 for none
    struct fake_workload *partner;       // if set, no operation completes until the partner's sample has begun

    struct thread_pool *pool;
    struct {
        uint64_t pass_op_count, total_op_count;
        pthread_t thread;
    } workers[MAX_WORKERS];
    atomic_bool has_begun_sample, has_changed_thread;
    atomic_int open_trial_count, open_pass_count, begun_pass_count;
    int measured_pass_count, open_pass_count_at_start;
    uint64_t warm_up_op_count;
};

static uint64_t count_all_ops(const struct fake_workload *fake)
{
    uint64_t op_count = 0;
    for (int i = 0; i < MAX_WORKERS; i++)
        op_count += fake->workers[i].total_op_count;
    return op_count;
}

static bool begin_trial(void *context, int worker_index, struct error *)
{
    struct fake_workload *fake = context;
    fake->workers[worker_index].thread = pthread_self();
    fake->open_trial_count++;
    return true;
}

static bool end_trial(void *context, int worker_index, struct error *)
{
    struct fake_workload *fake = context;
    fake->has_changed_thread |= !pthread_equal(fake->workers[worker_index].thread, pthread_self());
    fake->open_trial_count--;
    return true;
}

static bool begin_pass(void *context, int worker_index, struct error *)
{
    struct fake_workload *fake = context;
    fake->workers[worker_index].pass_op_count = 0;
    fake->begun_pass_count++;
    fake->open_pass_count++;
    return true;
}

static bool end_pass(void *context, int, struct error *)
{
    ((struct fake_workload *)context)->open_pass_count--;
    return true;
}

static bool run_sample(void *context, int worker_index, struct meter *meter, struct error *err)
{
    struct fake_workload *fake = context;
    auto worker = &fake->workers[worker_index];
    fake->has_changed_thread |= !pthread_equal(worker->thread, pthread_self());
    fake->has_begun_sample = true;
    for (uint64_t start_ns = clock_get_ns(); fake->partner && !fake->partner->has_begun_sample;) {
        if (clock_get_seconds_since(start_ns) > 30)
            return raise_error(err, "the workloads did not overlap");
        clock_sleep_seconds(1e-3);
    }
    if (worker_index + 1 == fake->failing_worker_number)
        return raise_usage_error(err, "injected fault");
    while (worker->pass_op_count < fake->ops_per_pass && meter_should_continue(meter, clock_get_fast_ns())) {
        clock_sleep_seconds(1e-4 * (worker_index + 1));
        worker->pass_op_count++;
        worker->total_op_count++;
        meter_record_op(meter, fake->bytes_per_op, 1000);
    }
    meter->pass_finished = worker->pass_op_count == fake->ops_per_pass;
    return true;
}

static void record_warm_up(void *context)
{
    struct fake_workload *fake = context;
    fake->warm_up_op_count = count_all_ops(fake);
    fake->open_pass_count_at_start = fake->open_pass_count;
}

static void count_measured_pass(void *context, double)
{
    ((struct fake_workload *)context)->measured_pass_count++;
}

static struct workload create_workload(struct fake_workload *fake, int worker_count)
{
    fake->pool = thread_pool_create(worker_count, -1, &group_singleton, IGNORE_ERROR);
    assert_non_null(fake->pool);
    return (struct workload){
        .context = fake,
        .pool = fake->pool,
        .group = &group_singleton,
        .run_sample = run_sample,
        .begin_trial = begin_trial,
        .end_trial = end_trial,
        .begin_pass = begin_pass,
        .end_pass = end_pass,
        .after_warm_up = record_warm_up,
        .after_measured_pass = count_measured_pass,
    };
}

// Also asserts what holds after every trial, failed or not.
static void destroy_workload(struct fake_workload *fake)
{
    thread_pool_destroy(fake->pool);
    assert_int_equal(fake->open_trial_count, 0);
    assert_int_equal(fake->open_pass_count, 0);
    assert_false(fake->has_changed_thread);
}

static void pass_count_is_exact(void **)
{
    struct fake_workload fake = {.ops_per_pass = 5, .bytes_per_op = 100};
    struct workload workload = create_workload(&fake, 2);
    workload.files_per_pass = 4;
    struct trial trial;
    assert_true(trial_run(&workload, 1, (struct stopping_rule){.pass_count = 3}, &trial, IGNORE_ERROR));
    destroy_workload(&fake);
    assert_int_equal(trial.pass_count, 3);
    assert_int_equal(fake.measured_pass_count, 3);
    assert_int_equal(fake.begun_pass_count, 3 * 4 * 2);
    assert_int_equal(trial.op_count, 3 * 4 * 2 * 5);
    assert_int_equal(trial.byte_count, 100 * trial.op_count);
    assert_int_equal(histogram_get_count(&trial.latency), trial.op_count);
}

static void warm_up_is_discarded(void **)
{
    struct fake_workload fake = {.ops_per_pass = ENDLESS_PASS};
    struct workload workload = create_workload(&fake, 2);
    struct trial trial;
    assert_true(trial_run(&workload, 1, (struct stopping_rule){0.1, 0.02, 0.02}, &trial, IGNORE_ERROR));
    destroy_workload(&fake);
    assert_true(fake.warm_up_op_count > 0);
    assert_int_equal(trial.op_count, count_all_ops(&fake) - fake.warm_up_op_count);
    assert_int_equal(histogram_get_count(&trial.latency), trial.op_count);
    assert_int_equal(trial.pass_count, 0);
}

static void failed_worker_stops_the_other_workers(void **)
{
    struct fake_workload fake = {.ops_per_pass = ENDLESS_PASS, .failing_worker_number = 2};
    struct workload workload = create_workload(&fake, 3);
    struct error err;
    assert_false(trial_run(&workload, 1, (struct stopping_rule){.pass_count = 1}, &(struct trial){}, &err));
    destroy_workload(&fake);
    assert_string_equal(err.message, "injected fault");
}

static void lockstep_workers_perform_equal_op_counts(void **)
{
    struct fake_workload fake = {.ops_per_pass = ENDLESS_PASS};
    struct workload workload = create_workload(&fake, 3);
    workload.lockstep = true;
    struct trial trial;
    assert_true(trial_run(&workload, 1, (struct stopping_rule){0, 0.03, 0.03}, &trial, IGNORE_ERROR));
    destroy_workload(&fake);
    assert_true(trial.op_count > 0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(3 * fake.workers[i].total_op_count, trial.op_count);
}

static void workloads_overlap_and_have_their_own_totals(void **)
{
    struct fake_workload fakes[2] = {{5, 100, .partner = &fakes[1]}, {7, 1000, .partner = &fakes[0]}};
    struct workload workloads[] = {create_workload(&fakes[0], 1), create_workload(&fakes[1], 4)};
    struct trial trials[2], part_trials[2], sum = {};
    workloads[1].part_count = 2;
    workloads[1].part_trials = part_trials;
    assert_true(trial_run(workloads, 2, (struct stopping_rule){.pass_count = 2}, trials, IGNORE_ERROR));
    assert_true(pthread_equal(fakes[0].workers[0].thread, pthread_self()));
    for (int i = 0; i < 2; i++) {
        destroy_workload(&fakes[i]);
        trial_add_concurrent(&sum, &trials[i]);
        assert_int_equal(trials[i].pass_count, 2);
        assert_true(fakes[i].open_pass_count_at_start > 0);
        assert_int_equal(part_trials[i].op_count, 2 * 2 * 7);
    }
    assert_int_equal(trials[0].byte_count, 2 * 1 * 5 * 100);
    assert_int_equal(trials[1].byte_count, 2 * 4 * 7 * 1000);
    assert_int_equal(sum.byte_count, trials[0].byte_count + trials[1].byte_count);
    assert_int_equal(histogram_get_count(&sum.latency), sum.op_count);
    assert_true(sum.seconds == fmax(trials[0].seconds, trials[1].seconds));
}

static void timed_workloads_each_discard_their_warm_up(void **)
{
    struct fake_workload fakes[2] = {{ENDLESS_PASS}, {ENDLESS_PASS}};
    struct workload workloads[] = {create_workload(&fakes[0], 1), create_workload(&fakes[1], 2)};
    workloads[0].lockstep = true;
    struct trial trials[2];
    assert_true(trial_run(workloads, 2, (struct stopping_rule){0.02, 0.02, 0.1, 0.01}, trials, IGNORE_ERROR));
    for (int i = 0; i < 2; i++) {
        destroy_workload(&fakes[i]);
        assert_int_equal(trials[i].op_count, count_all_ops(&fakes[i]) - fakes[i].warm_up_op_count);
    }
}

static void failed_workload_stops_the_other_workloads(void **)
{
    for (int failing_index = 0; failing_index < 2; failing_index++) {
        struct fake_workload fakes[2] = {{ENDLESS_PASS, .partner = &fakes[1]}, {ENDLESS_PASS, .partner = &fakes[0]}};
        fakes[failing_index].failing_worker_number = 2;
        struct workload workloads[] = {create_workload(&fakes[0], 2), create_workload(&fakes[1], 2)};
        struct trial trials[2];
        struct error err;
        assert_false(trial_run(workloads, 2, (struct stopping_rule){.pass_count = 1}, trials, &err));
        destroy_workload(&fakes[0]);
        destroy_workload(&fakes[1]);
        assert_int_equal(err.code, ERROR_USAGE);
        assert_string_equal(err.message, "injected fault");
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pass_count_is_exact),
        cmocka_unit_test(warm_up_is_discarded),
        cmocka_unit_test(failed_worker_stops_the_other_workers),
        cmocka_unit_test(lockstep_workers_perform_equal_op_counts),
        cmocka_unit_test(workloads_overlap_and_have_their_own_totals),
        cmocka_unit_test(timed_workloads_each_discard_their_warm_up),
        cmocka_unit_test(failed_workload_stops_the_other_workloads),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
