// Tests the rules on synthetic profiles with exactly known times.
#include "unit.h"

#include "advice/findings.h"
#include "advice/whatif/experiment.h"
#include "base/memory.h"

#include <fcntl.h>

constexpr int64_t SECOND = 1000000000;

// Calls that one worker makes to one file, evenly distributed from `start` to `end` seconds.
struct test_call_spec {
    enum profile_call_type call;
    int64_t count, size;
    double start, end, busy_seconds; // `busy_seconds` is the time in the calls; 0 means `end` - `start`
    const char *path;
    uint32_t process, thread, call_site;
    enum profile_layer layer;
    enum access_order order;
    int flags, open_flags;
    int64_t extent;     // 0 means 1 TiB
    int64_t misaligned; // requests not aligned to 4 KiB
};

static struct profile *create_profile(double seconds, int process_count, bool is_mpi_job)
{
    struct profile *profile = profile_create("synthetic");
    profile->run_ns = (int64_t)(seconds * SECOND);
    for (int i = 0; i < process_count; i++) {
        struct profile_process *process = profile_add_process(profile, is_mpi_job ? i : 0);
        process->start_ns = 0;
        process->end_ns = profile->run_ns;
    }
    for (int line = 1; line <= 4; line++)
        *APPEND(profile->call_sites, profile->call_site_count) = (struct profile_call_site){"f", "f.c", line};
    return profile;
}

static void add_calls(struct profile *profile, struct test_call_spec calls)
{
    int64_t bytes = calls.count * calls.size;
    struct profile_activity activity = {
        calls.process,
        calls.thread,
        profile_add_file(profile, calls.path ?: "/scratch/out"),
        calls.call_site,
        calls.layer,
        calls.call,
        calls.flags,
        (int64_t)(calls.start * SECOND),
        (int64_t)(calls.end * SECOND),
        calls.count,
        bytes,
        (int64_t)((calls.busy_seconds > 0 ? calls.busy_seconds : calls.end - calls.start) * SECOND),
        calls.order == ORDER_STRIDED ? calls.count : 0,
        calls.order == ORDER_RANDOM ? calls.count : 0};
    *APPEND(profile->timeline, profile->timeline_count) = activity;
    *APPEND(profile->by_call_site, profile->by_call_site_count) = activity;

    struct profile_counters counters = counters_create_absent();
    counters.values[COUNTER_NESTED_NS] = calls.flags & CALL_NESTED ? activity.ns : 0;
    counters.values[COUNTER_OPEN_FLAGS] = calls.open_flags;
    if (calls.call <= CALL_WRITE) {
        counters.values[COUNTER_READS + calls.call] = calls.count;
        counters.values[COUNTER_BYTES_READ + calls.call] = bytes;
        counters.values[COUNTER_READ_NS + calls.call] = activity.ns;
        counters.values[COUNTER_MISALIGNED] = calls.misaligned;
        counters.values[COUNTER_ALIGNMENT] = 4 * KIB;
        counters.values[COUNTER_READ_EXTENT + calls.call] = calls.extent ?: INT64_C(1) << 40;
    } else if (calls.call == CALL_SYNC) {
        counters.values[COUNTER_SYNCS] = calls.count;
        counters.values[COUNTER_SYNC_NS] = activity.ns;
    }
    profile_add_record(profile, (struct profile_record){activity.file, calls.process, .layer = calls.layer}, &counters);
}

#define ADD_CALLS(profile, ...) add_calls(profile, (struct test_call_spec){__VA_ARGS__})

static struct findings *analyze_profile(struct profile *profile)
{
    profile_finalize_records(profile);
    return findings_analyze_profile(profile);
}

static void free_findings_and_profile(struct findings *findings)
{
    struct profile *profile = (struct profile *)findings->analysis.profile;
    findings_free(findings);
    profile_free(profile);
}

static void assert_only_finding(struct profile *profile, const char *expected_id, double expected_seconds)
{
    struct findings *findings = analyze_profile(profile);
    assert_int_equal(findings->count, expected_id != nullptr);
    if (expected_id) {
        assert_string_equal(finding_get_id(findings->items->kind), expected_id);
        assert_near(findings->items->seconds, expected_seconds, 1e-3);
    }
    free_findings_and_profile(findings);
}

static void isolates_inefficient_phase(void **)
{
    struct profile *profile = create_profile(10, 1, false);
    ADD_CALLS(profile, CALL_WRITE, 4000, MIB, 0, 4);
    ADD_CALLS(profile, CALL_WRITE, 1000000, 100, 4, 6, .order = ORDER_RANDOM, .extent = GIB);
    ADD_CALLS(profile, CALL_WRITE, 4000, MIB, 6, 10, .call_site = 1);
    struct findings *findings = analyze_profile(profile);
    assert_int_equal(findings->count, 1);
    assert_near(findings->items->seconds, 2, 1e-6);
    assert_near(findings->items->start, 4, 1e-6);
    assert_near(findings->items->end, 6, 1e-6);
    assert_int_equal(findings->phase_count, 3);
    assert_string_equal(findings->phases[1].pattern, "random writes of 100 B");
    free_findings_and_profile(findings);
}

static void ignores_misalignment_of_sub_block_requests(void **)
{
    for (int misaligned = 0; misaligned <= 1; misaligned++) {
        struct profile *profile = create_profile(10, 1, false);
        ADD_CALLS(profile, CALL_WRITE, 1000, 4 * KIB, 0, 4, .open_flags = O_DIRECT, .misaligned = misaligned * 1000);
        ADD_CALLS(profile, CALL_WRITE, 2000, 512, 4, 5, .call_site = 1, .open_flags = O_DIRECT, .misaligned = 1750);
        struct findings *findings = analyze_profile(profile);
        assert_string_equal(finding_get_id(findings->items->kind), misaligned ? "misaligned" : "small-requests");
        free_findings_and_profile(findings);
    }
}

static void omits_findings_under_two_percent(void **)
{
    for (int reported = 0; reported <= 1; reported++) {
        struct profile *profile = create_profile(100, 1, false);
        ADD_CALLS(profile, CALL_WRITE, 1000000, 100, 0, reported ? 2.1 : 1.9);
        assert_only_finding(profile, reported ? "small-requests" : nullptr, 2.1);
    }
}

static void counts_nested_layers_once(void **)
{
    struct profile *profile = create_profile(10, 1, false);
    ADD_CALLS(profile, CALL_WRITE, 1000000, 100, 0, 5, .layer = LAYER_HDF5);
    ADD_CALLS(profile, CALL_WRITE, 1000000, 100, 0, 5, 4, .layer = LAYER_MPIIO, .flags = CALL_NESTED);
    ADD_CALLS(profile, CALL_WRITE, 1000000, 100, 0, 5, 3, .flags = CALL_NESTED);
    assert_only_finding(profile, "small-requests", 5);
}

static void sums_only_sequential_workers(void **)
{
    for (int concurrent = 0; concurrent <= 1; concurrent++) {
        struct profile *profile = create_profile(10, 1, false);
        for (int i = 0; i < 4; i++)
            ADD_CALLS(profile, CALL_WRITE, 1000000, 100, concurrent ? 0 : 2 * i, concurrent ? 2 : 2 * i + 2,
                      .thread = i + 1);
        assert_only_finding(profile, "small-requests", concurrent ? 2 : 8);
    }
}

static void discounts_io_overlapped_by_compute(void **)
{
    for (int busy = 0; busy <= 1; busy++) {
        struct profile *profile = create_profile(10, 2, false);
        profile->processes[0].cpu_ns = (busy ? 10 : 7) * SECOND;
        ADD_CALLS(profile, CALL_READ, 1000000, 100, 0, 8, .process = 1);
        assert_only_finding(profile, busy ? nullptr : "small-requests", 3);
    }
}

static void detects_single_writer_and_imbalance(void **)
{
    const struct {
        int64_t other_rank_requests;
        const char *id;
        double seconds;
    } cases[] = {{0, "single-writer", 6}, {1000, "rank-imbalance", 5.25}, {7000, nullptr}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile *profile = create_profile(10, 4, true);
        ADD_CALLS(profile, CALL_WRITE, 8000, MIB, 0, 8, .process = 2);
        for (uint32_t rank = 0; rank < 4 && cases[i].other_rank_requests; rank++)
            if (rank != 2)
                ADD_CALLS(profile, CALL_WRITE, cases[i].other_rank_requests, MIB, 0,
                          cases[i].other_rank_requests / 1000.0, .process = rank);
        assert_only_finding(profile, cases[i].id, cases[i].seconds);
    }
}

static void classifies_interleaving_by_layer(void **)
{
    for (int mpi = 0; mpi <= 1; mpi++) {
        struct profile *profile = create_profile(10, 2, true);
        for (uint32_t rank = 0; rank < 2; rank++)
            ADD_CALLS(profile, CALL_WRITE, 100000, 512, 0, 3 + rank, .process = rank, .order = ORDER_STRIDED,
                      .layer = mpi ? LAYER_MPIIO : LAYER_POSIX);
        assert_only_finding(profile, mpi ? "independent-mpiio" : "shared-file-contention", 4);
    }
}

static void detects_collective_overhead(void **)
{
    struct profile *profile = create_profile(10, 2, true);
    for (uint32_t rank = 0; rank < 2; rank++)
        ADD_CALLS(profile, CALL_WRITE, 10, 64 * MIB, 0, 5 + rank, .process = rank, .layer = LAYER_MPIIO,
                  .flags = CALL_COLLECTIVE);
    ADD_CALLS(profile, CALL_WRITE, 80, 16 * MIB, 0, 5, 2, .flags = CALL_NESTED);
    assert_only_finding(profile, "collective-overhead", 3);
}

static void detects_narrow_striping(void **)
{
    for (size_t stripes = 1; stripes <= 8; stripes *= 8) {
        struct profile *profile = create_profile(10, 8, true);
        for (uint32_t rank = 0; rank < 8; rank++)
            ADD_CALLS(profile, CALL_WRITE, 1000, MIB, 0, 8, .process = rank);
        profile->files->striping = &(struct profile_striping){MIB, stripes};
        assert_only_finding(profile, stripes == 1 ? "narrow-striping" : nullptr, 7);
    }
}

static void identifies_slow_ost_or_mount(void **)
{
    static const int64_t targets[] = {3, 5, 8, 13};
    static const char *const paths[] = {"/a/0", "/a/1", "/a/2", "/b/3"};
    for (int lustre = 0; lustre <= 1; lustre++) {
        struct profile *profile = create_profile(10, 4, true);
        profile_add_mount(profile, lustre ? "/" : "/a", "lustre");
        profile_add_mount(profile, lustre ? "/c" : "/b", "nfs");
        for (uint32_t rank = 0; rank < 4; rank++) {
            ADD_CALLS(profile, CALL_WRITE, 1000, MIB, 0, rank == 3 ? 9 : 1, .path = paths[rank], .process = rank);
            struct profile_striping striping = {MIB, 1, &targets[rank]};
            profile->files[rank].striping = lustre ? profile_copy_bytes(profile, &striping, sizeof striping) : nullptr;
        }
        struct findings *findings = analyze_profile(profile);
        assert_int_equal(findings->count, 1);
        assert_near(findings->items->seconds, 8, 1e-3);
        assert_contains(findings->items->evidence, lustre ? "OST 13" : "on /b");
        free_findings_and_profile(findings);
    }
}

static void reports_unexplained_io(void **)
{
    struct profile *profile = create_profile(10, 1, false);
    profile->processes->cpu_ns = 6 * SECOND;
    profile->processes->unexplained_bytes[DIRECTION_WRITE] = GIB;
    assert_only_finding(profile, "unexplained-io", 4);
}

static void replay_preserves_cache_and_sync_modes(void **)
{
    struct profile *profile = create_profile(10, 1, false);
    ADD_CALLS(profile, CALL_WRITE, 8192, 4 * KIB, 0, 8, .open_flags = O_DIRECT, .extent = 32 * MIB);
    ADD_CALLS(profile, CALL_SYNC, 1, 0, 8, 9);
    struct findings *findings = analyze_profile(profile);
    struct whatif_experiment experiment;
    assert_true(finding_design_experiment(findings->items, false, &experiment, IGNORE_ERROR));
    assert_near(experiment.recorded_seconds, 9, 1e-6);
    const struct replay_pattern *variants[] = {experiment.recorded.patterns, experiment.fixed.patterns};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        assert_int_equal(variants[i]->size, i ? MIB : 4 * KIB);
        assert_near(variants[i]->request_count * (double)variants[i]->size, 32.0 * MIB, 1e-9);
        assert_int_equal(variants[i]->cache, CACHE_DIRECT);
        assert_int_equal(variants[i]->sync, SYNC_END);
    }
    free_findings_and_profile(findings);
}

static void replay_stays_aligned_with_extra_sync(void **)
{
    struct profile *profile = create_profile(10, 1, false);
    ADD_CALLS(profile, CALL_WRITE, 4096, 16 * KIB, 0, 9, 1, .extent = 64 * MIB);
    ADD_CALLS(profile, CALL_SYNC, 4097, 0, 0, 9, 8);
    struct findings *findings = analyze_profile(profile);
    struct whatif_experiment experiment;
    assert_true(finding_design_experiment(findings->items, false, &experiment, IGNORE_ERROR));
    assert_int_equal(experiment.recorded.patterns->sync, SYNC_EACH);
    assert_int_equal(experiment.recorded.patterns->size, 16 * KIB);
    free_findings_and_profile(findings);
}

// A single worker's calls never overlap, so the sum of its findings cannot exceed its I/O time.
static void random_profiles_attribute_time_once(void **)
{
    static const char *const paths[] = {"/s/a", "/s/b", "/t/c"};
    static const enum profile_call_type kinds[] = {CALL_READ, CALL_WRITE, CALL_WRITE, CALL_SYNC, CALL_STAT, CALL_OPEN};
    uint64_t seed = 9;
#define PICK(bound) random_scale_to_bound(random_next_uint64(&seed), bound)
    for (int round = 0; round < 300; round++) {
        struct profile *profile = create_profile(12, 1, false);
        for (int second = 0; second < 12; second++) {
            enum profile_call_type call = kinds[PICK(COUNT_OF(kinds))];
            ADD_CALLS(profile, call, INT64_C(1) << PICK(20), call <= CALL_WRITE ? INT64_C(1) << PICK(22) : 0, second,
                      second + random_next_double(&seed), .path = paths[PICK(3)], .call_site = PICK(4),
                      .order = PICK(3), .open_flags = PICK(4) ? 0 : O_DSYNC, .extent = INT64_C(1) << PICK(34));
        }
        struct findings *findings = analyze_profile(profile);
        double sum = 0;
        for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
            assert_true(finding->seconds >= 0.24 &&
                        (finding == findings->items || finding->seconds <= finding[-1].seconds));
            sum += finding->seconds;
            struct whatif_experiment experiment;
            if (finding_design_experiment(finding, false, &experiment, IGNORE_ERROR))
                assert_true(experiment.recorded.pattern_count > 0 && experiment.fixed.pattern_count > 0);
        }
        assert_true(sum <= findings->io_seconds + 1e-6);
        free_findings_and_profile(findings);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(isolates_inefficient_phase),
        cmocka_unit_test(ignores_misalignment_of_sub_block_requests),
        cmocka_unit_test(omits_findings_under_two_percent),
        cmocka_unit_test(counts_nested_layers_once),
        cmocka_unit_test(sums_only_sequential_workers),
        cmocka_unit_test(discounts_io_overlapped_by_compute),
        cmocka_unit_test(detects_single_writer_and_imbalance),
        cmocka_unit_test(classifies_interleaving_by_layer),
        cmocka_unit_test(detects_collective_overhead),
        cmocka_unit_test(detects_narrow_striping),
        cmocka_unit_test(identifies_slow_ost_or_mount),
        cmocka_unit_test(reports_unexplained_io),
        cmocka_unit_test(replay_preserves_cache_and_sync_modes),
        cmocka_unit_test(replay_stays_aligned_with_extra_sync),
        cmocka_unit_test(random_profiles_attribute_time_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
