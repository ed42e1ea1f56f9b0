// Tests the time breakdown, and the rules that start from samples, on synthetic profiles with exactly known times.
#include "unit.h"

#include "advice/findings.h"
#include "base/memory.h"

static const struct profile_stack loader_stack = {{"__next__", "/env/site-packages/torch/utils/data/dataloader.py"}};
static const struct profile_stack dataset_stack = {{"__getitem__", "/home/train.py"}, &loader_stack};

static int64_t convert_to_ns(double seconds)
{
    return llround(seconds * NS_PER_S);
}

// A Python process of 10 s with one child.
static struct profile *create_python_profile()
{
    struct profile *profile = profile_create("synthetic");
    profile->run_ns = convert_to_ns(10);
    for (int i = 0; i < 2; i++) {
        struct profile_process *process = profile_add_process(profile, 0);
        process->parent = i ? 0 : NO_INDEX;
        process->start_ns = 0;
        process->end_ns = profile->run_ns;
        process->is_python = true;
    }
    *APPEND(profile->call_sites, profile->call_site_count) = (struct profile_call_site){"train", "train.py", 7};
    return profile;
}

// The run waits for all of `sample` if it belongs to process 0.
static struct profile_sample *add_sample(struct profile *profile, double start, double end,
                                         struct profile_sample sample)
{
    sample.start_ns = convert_to_ns(start);
    sample.ns = convert_to_ns(end - start);
    sample.critical_ns = sample.process ? 0 : sample.ns;
    sample.is_main_thread = true;
    sample.is_on_cpu |= sample.activity == TIME_COMPUTE || sample.activity == TIME_IO_LIBRARY;
    *APPEND(profile->samples, profile->sample_count) = sample;
    return &profile->samples[profile->sample_count - 1];
}

#define ADD_SAMPLE(profile, start, end, ...) add_sample(profile, start, end, (struct profile_sample){__VA_ARGS__})

static void add_transfers(struct profile *profile, const char *path, struct profile_activity calls, double seconds)
{
    calls.file = profile_add_file(profile, path);
    calls.end_ns = profile->run_ns;
    calls.ns = convert_to_ns(seconds);
    *APPEND(profile->timeline, profile->timeline_count) = calls;
    *APPEND(profile->by_call_site, profile->by_call_site_count) = calls;
    struct profile_counters counters = counters_create_absent();
    counters.values[COUNTER_READS + calls.call] = calls.count;
    counters.values[COUNTER_BYTES_READ + calls.call] = counters.values[COUNTER_READ_EXTENT + calls.call] = calls.bytes;
    counters.values[COUNTER_READ_NS + calls.call] = calls.ns;
    profile_add_record(profile, (struct profile_record){calls.file, calls.process}, &counters);
}

#define ADD_TRANSFERS(profile, path, seconds, ...) \
    add_transfers(profile, path, (struct profile_activity){__VA_ARGS__}, seconds)

// Frees `profile`. A null `expected_id` means no finding.
static void assert_diagnosis(struct profile *profile, const char *expected_id, double expected_seconds,
                             const char *expected_advice)
{
    profile_finalize_records(profile);
    struct findings *findings = findings_analyze_profile(profile);
    assert_int_equal(findings->count, expected_id != nullptr);
    if (expected_id) {
        assert_string_equal(finding_get_id(findings->items->kind), expected_id);
        assert_near(findings->items->seconds, expected_seconds, 1e-3);
        assert_string_equal(findings->items->call_site->function, "train");
        assert_contains(findings->items->fix, expected_advice);
    }
    findings_free(findings);
    profile_free(profile);
}

static void divides_wait_for_unsampled_child(void **)
{
    struct profile *profile = create_python_profile();
    ADD_SAMPLE(profile, 0, 2, .activity = TIME_COMPUTE);
    ADD_SAMPLE(profile, 2, 9, .activity = TIME_OTHER_WAIT);
    ADD_TRANSFERS(profile, "/data/out", 3, .process = 1, .call = CALL_WRITE, .count = 1, .bytes = GIB);
    profile->processes[1].cpu_ns = convert_to_ns(4);
    struct time_breakdown breakdown = time_breakdown_compute(profile);
    assert_near(breakdown.seconds[TIME_IO], 3, 1e-6);
    assert_near(breakdown.seconds[TIME_COMPUTE], 3, 1e-6);
    assert_near(breakdown.seconds[TIME_OTHER_WAIT], 4, 1e-6);
    assert_near(breakdown.unsampled_seconds, 4, 1e-6);
    profile_free(profile);
}

static void prices_worker_calls_by_wait(void **)
{
    for (int wait_seconds = 0; wait_seconds <= 2; wait_seconds += 2) {
        struct profile *profile = create_python_profile();
        ADD_SAMPLE(profile, 0, 10 - wait_seconds, .activity = TIME_OTHER_WAIT);
        ADD_SAMPLE(profile, 2, 10, .process = 1, .activity = TIME_IO, .path = "/data/in")->critical_ns =
            convert_to_ns(wait_seconds);
        ADD_TRANSFERS(profile, "/data/in", 8, .process = 1, .call = CALL_READ, .count = 1000000, .bytes = 100000000);
        assert_diagnosis(profile, wait_seconds ? "small-requests" : nullptr, 2, "");
    }
}

static void reports_loader_only_if_loop_keeps_waiting(void **)
{
    for (int is_starved = 0; is_starved <= 1; is_starved++) {
        struct profile *profile = create_python_profile();
        for (int step = 0; step < 5; step++) {
            double start = 2 * step, wait_end = start + (is_starved || !step ? 1.5 : 0);
            ADD_SAMPLE(profile, start, wait_end, .activity = TIME_OTHER_WAIT, .contexts = CONTEXT_LOADER,
                       .python_stack = &loader_stack);
            ADD_SAMPLE(profile, wait_end, start + 2, .activity = TIME_COMPUTE);
        }
        ADD_SAMPLE(profile, 0, 9, .process = 1, .activity = TIME_IO, .path = "/data/in",
                   .contexts = CONTEXT_LOADER_WORKER);
        ADD_TRANSFERS(profile, "/data/in", 9, .process = 1, .call = CALL_READ, .count = 1000000, .bytes = 100000000);
        assert_diagnosis(profile, is_starved ? "data-loader-wait" : nullptr, 7.5, "num_workers=4");
    }
}

static void ignores_loader_that_only_collates(void **)
{
    for (int runs_dataset = 0; runs_dataset <= 1; runs_dataset++) {
        struct profile *profile = create_python_profile();
        for (int step = 0; step < 10; step++) {
            ADD_SAMPLE(profile, step, step + 0.5, .contexts = CONTEXT_LOADER,
                       .python_stack = runs_dataset ? &dataset_stack : &loader_stack);
            ADD_SAMPLE(profile, step + 0.5, step + 1, .activity = TIME_COMPUTE);
        }
        assert_diagnosis(profile, runs_dataset ? "data-loader-wait" : nullptr, 5, "num_workers=2");
    }
}

static void reports_text_only_if_it_reaches_a_file(void **)
{
    for (int is_written = 0; is_written <= 1; is_written++) {
        struct profile *profile = create_python_profile();
        ADD_SAMPLE(profile, 0, 4, .activity = TIME_IO_LIBRARY, .library = LIBRARY_TEXT);
        ADD_TRANSFERS(profile, "/data/out", 0.01, .call = CALL_WRITE, .count = 1, .bytes = is_written ? 80 * MIB : 80);
        assert_diagnosis(profile, is_written ? "text-formatting" : nullptr, 4, "Write a binary format");
    }
}

static void reports_only_repeated_checkpoints(void **)
{
    for (int count = 1; count <= 2; count++) {
        struct profile *profile = create_python_profile();
        for (int i = 1; i <= count; i++)
            ADD_SAMPLE(profile, 4 * i, 4 * i + 2, .activity = TIME_IO, .call = CALL_WRITE, .path = "/data/a.ckpt");
        ADD_SAMPLE(profile, 6, 8, .activity = TIME_COMPUTE);
        ADD_TRANSFERS(profile, "/data/a.ckpt", 2 * count, .call = CALL_WRITE, .count = count, .bytes = GIB);
        assert_diagnosis(profile, count > 1 ? "blocking-checkpoint" : nullptr, 4, "background");
    }
}

static void reports_only_imports_that_wait(void **)
{
    for (int is_cached = 0; is_cached <= 1; is_cached++) {
        struct profile *profile = create_python_profile();
        ADD_SAMPLE(profile, 3, 5, .activity = TIME_COMPUTE, .contexts = CONTEXT_IMPORT);
        ADD_SAMPLE(profile, 5, 8, .activity = TIME_IO, .contexts = CONTEXT_IMPORT, .is_on_cpu = is_cached);
        ADD_TRANSFERS(profile, "/env/site-packages/a.pyc", 3, .call = CALL_READ, .count = 1000000, .bytes = 10000000);
        assert_diagnosis(profile, is_cached ? nullptr : "slow-imports", 3, "local disk");
    }
}

static void prices_page_faults_without_other_waits(void **)
{
    struct profile *profile = create_python_profile();
    profile->processes->major_faults = 1000;
    struct profile_counters counters = counters_create_absent();
    counters.values[COUNTER_BYTES_MAPPED] = GIB;
    profile_add_record(profile, (struct profile_record){profile_add_file(profile, "/data/a.npy")}, &counters);
    profile_add_record(profile, (struct profile_record){profile_add_file(profile, "/dev/shm/batch")}, &counters);
    ADD_SAMPLE(profile, 0, 1, .activity = TIME_PAGE_FAULT, .path = "/data/a.npy");
    ADD_SAMPLE(profile, 1, 2, .activity = TIME_PAGE_FAULT, .path = "/dev/shm/batch");
    ADD_SAMPLE(profile, 2, 3, .activity = TIME_PAGE_FAULT, .path = "/env/bin/python3");
    ADD_SAMPLE(profile, 3, 10, .activity = TIME_OTHER_WAIT);
    assert_diagnosis(profile, "mmap-faults", 1, "MADV_WILLNEED");
}

static void compares_mounts_only_on_uncached_reads(void **)
{
    for (int is_cached = 0; is_cached <= 1; is_cached++) {
        struct profile *profile = create_python_profile();
        profile_add_mount(profile, "/slow", "ext4");
        profile_add_mount(profile, "/fast", "ext4");
        profile->processes->device_bytes[DIRECTION_READ] = (is_cached ? 100 : 200) * MIB;
        ADD_TRANSFERS(profile, "/slow/a", 5, .call = CALL_READ, .count = 100, .bytes = 100 * MIB);
        ADD_TRANSFERS(profile, "/fast/a", 0.05, .call = CALL_READ, .count = 100, .bytes = 100 * MIB);
        assert_diagnosis(profile, is_cached ? nullptr : "slow-target", 4.95, "/fast");
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(divides_wait_for_unsampled_child),
        cmocka_unit_test(prices_worker_calls_by_wait),
        cmocka_unit_test(reports_loader_only_if_loop_keeps_waiting),
        cmocka_unit_test(ignores_loader_that_only_collates),
        cmocka_unit_test(reports_text_only_if_it_reaches_a_file),
        cmocka_unit_test(reports_only_repeated_checkpoints),
        cmocka_unit_test(reports_only_imports_that_wait),
        cmocka_unit_test(prices_page_faults_without_other_waits),
        cmocka_unit_test(compares_mounts_only_on_uncached_reads),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
