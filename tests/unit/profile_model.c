#include "unit.h"

#include "base/memory.h"
#include "profile/summary.h"

static void add_timed_record(struct profile *profile, struct profile_record record, int64_t ns,
                             enum profile_counter extra_counter, int64_t value)
{
    struct profile_counters counters = counters_create_absent();
    counters.values[COUNTER_WRITE_NS] = ns;
    counters.values[extra_counter] = value;
    profile_add_record(profile, record, &counters);
}

static struct profile *create_profile_with_ranks(int rank_count)
{
    struct profile *profile = profile_create("test");
    profile->run_ns = 1000;
    for (int rank = 0; rank < rank_count; rank++)
        profile_add_process(profile, rank);
    profile_add_file(profile, "/a/one");
    profile_add_file(profile, "/a/two");
    return profile;
}

static void test_packed_counters_distinguish_absent_from_zero(void **)
{
    struct profile *profile = create_profile_with_ranks(1);
    uint64_t seed = 1;
    for (int i = 0; i < 200; i++) {
        struct profile_counters counters, sum = counters_create_absent();
        for (enum profile_counter counter = 0; counter < COUNTER_COUNT; counter++)
            counters.values[counter] = (int64_t)random_next_below(&seed, i % 2 ? 3 : INT64_MAX) - 1;
        profile_add_record(profile, (struct profile_record){}, &counters);
        for (enum profile_counter counter = 0; counter < COUNTER_COUNT; counter++)
            assert_int_equal(record_get_counter(&profile->records[i], counter), counters.values[counter]);
        record_merge_counters(&profile->records[i], &sum);
        assert_memory_equal(&sum, &counters, sizeof sum);
    }
    profile_free(profile);
}

static void test_files_resolve_to_containing_mount(void **)
{
    static const struct {
        const char *path, *type;
        bool system;
    } cases[] = {{"/scratch/a", "lustre"}, {"/scratch2/a", "ext4"},      {"/scratch", "lustre"},
                 {"/dev/shm/a", "ext4"},   {"/usr/lib/a", "ext4", true}, {"/var/a", "ext4"}};
    struct profile *profile = profile_create("test");
    profile_add_mount(profile, "/", "ext4");
    profile_add_mount(profile, "/scratch", "lustre");
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++)
        assert_int_equal(profile_add_file(profile, cases[i % COUNT_OF(cases)].path), i % COUNT_OF(cases));
    profile_finalize_records(profile);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(profile->mounts[profile->files[i].mount].type, cases[i].type);
        assert_int_equal(profile->files[i].is_system, cases[i].system);
    }
    profile_free(profile);
}

static void test_nested_time_is_counted_once(void **)
{
    struct profile *profile = create_profile_with_ranks(2);
    add_timed_record(profile, (struct profile_record){0, 1, .layer = LAYER_MPIIO}, 100, COUNTER_NESTED_NS, 0);
    add_timed_record(profile, (struct profile_record){0, 1}, 90, COUNTER_NESTED_NS, 70);
    add_timed_record(profile, (struct profile_record){1, 0}, 110, COUNTER_NESTED_NS, 0);
    profile_finalize_records(profile);
    struct profile_summary summary = profile_summarize(profile);
    assert_int_equal(summary.slowest_process, 1);
    assert_int_equal(summary.slowest_ns, 120);
    assert_int_equal(summary.unexplained_bytes, ABSENT);
    profile_free(profile);
}

static void test_shared_records_use_slowest_rank_time(void **)
{
    struct profile *profile = create_profile_with_ranks(5);
    add_timed_record(profile, (struct profile_record){0, 0, 4, LAYER_MPIIO}, 400, COUNTER_SLOWEST_RANK_NS, 150);
    add_timed_record(profile, (struct profile_record){0, 0, 4}, 300, COUNTER_SLOWEST_RANK_NS, 140);
    add_timed_record(profile, (struct profile_record){1, 2}, 10, COUNTER_OPENS, 1);
    add_timed_record(profile, (struct profile_record){1, 4}, 155, COUNTER_OPENS, 1);
    profile_finalize_records(profile);
    struct profile_summary summary = profile_summarize(profile);
    assert_int_equal(summary.slowest_process, 2);
    assert_int_equal(summary.slowest_ns, 160);
    profile_free(profile);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_packed_counters_distinguish_absent_from_zero),
        cmocka_unit_test(test_files_resolve_to_containing_mount),
        cmocka_unit_test(test_nested_time_is_counted_once),
        cmocka_unit_test(test_shared_records_use_slowest_rank_time),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
