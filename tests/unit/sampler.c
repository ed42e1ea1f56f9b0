#include "unit.h"

#include "base/memory.h"
#include "base/random.h"
#include "profile/sampler/critical_path.h"
#include "profile/sampler/python_layout.h"

#include <string.h>

constexpr int64_t RUN_NS = 1000000;

// Each thread's samples tile the run.
static void make_random_set(struct sample_set *set, uint64_t *state)
{
    sample_set_init(set);
    uint32_t frame = sample_set_add_frame(set, (struct sampled_frame){sample_set_add_string(set, "main")});
    uint32_t stack = sample_set_add_stack(set, (uint32_t[]){frame, frame}, 2);
    for (uint32_t process = 0, count = 1 + random_next_below(state, 6); process < count; process++) {
        *APPEND(set->processes, set->process_count) = (struct sampled_process){
            100 * (int32_t)(process + 1), process ? random_next_below(state, process) : NO_INDEX};
        for (int thread = 0, thread_count = 1 + (int)random_next_below(state, 3); thread < thread_count; thread++) {
            for (int64_t start_ns = 0, ns; start_ns < RUN_NS; start_ns += ns) {
                ns = 1 + (int64_t)random_next_below(state, RUN_NS / 5);
                *APPEND(set->samples, set->sample_count) = (struct thread_sample){
                    start_ns, MIN(ns, RUN_NS - start_ns), set->thread_count, stack,
                    .state = random_next_below(state, 2) ? THREAD_RUNNING : THREAD_WAITING_FOR_CHILD};
            }
            *APPEND(set->threads, set->thread_count) =
                (struct sampled_thread){process, .tid = set->processes[process].pid + thread};
        }
    }
}

static void test_critical_time_adds_up_to_the_run(void **)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct sample_set set;
        make_random_set(&set, &(uint64_t){seed});
        AUTO_FREE struct profile_sample *samples = xcalloc(set.sample_count, sizeof *samples);
        for (size_t i = 0; i < set.sample_count; i++) {
            bool is_running = set.samples[i].state == THREAD_RUNNING;
            samples[i] = (struct profile_sample){
                set.samples[i].start_ns, set.samples[i].ns,
                .call_site = NO_INDEX,   .activity = is_running ? TIME_COMPUTE : TIME_OTHER_WAIT,
                .is_on_cpu = is_running, .is_main_thread = set.threads[set.samples[i].thread].tid % 100 == 0};
        }
        critical_path_weigh_samples(&set, (int32_t[6]){}, samples);
        int64_t total_ns = 0;
        for (size_t i = 0; i < set.sample_count; i++) {
            bool is_root_running = !set.samples[i].thread && samples[i].is_on_cpu;
            assert_in_range(samples[i].critical_ns, is_root_running ? samples[i].ns : 0, samples[i].ns);
            total_ns += samples[i].critical_ns;
        }
        assert_in_range(total_ns, RUN_NS - RUN_NS / 1000, RUN_NS); // shares are rounded down
        sample_set_clear(&set);
    }
}

static bool is_parsed(const char *bytes, size_t size)
{
    struct sample_set set = {};
    bool ok = sample_set_parse_bytes(&set, bytes, size);
    sample_set_clear(&set);
    return ok;
}

static void test_stored_set_is_restored_and_validated(void **)
{
    struct sample_set set, copy = {};
    make_random_set(&set, &(uint64_t){7});
    AUTO_FREE char *bytes = nullptr;
    size_t size = 0;
    FILE *out = xopen_memstream(&bytes, &size);
    sample_set_write_bytes(&set, out);
    fclose(out);
    assert_true(sample_set_parse_bytes(&copy, bytes, size));
    assert_int_equal(copy.sample_count, set.sample_count);
    assert_memory_equal(copy.samples, set.samples, set.sample_count * sizeof *set.samples);
    assert_string_equal(sample_set_get_string(&copy, copy.frames->function), "main");
    for (size_t length = 0; length < size; length++)
        assert_false(is_parsed(bytes, length));
    size_t nodes_offset = 2 * sizeof(uint64_t) + sizeof *set.frames;
    memcpy(bytes + nodes_offset + 2 * sizeof *set.nodes, &(struct stack_node){.caller = 2},
           sizeof *set.nodes); // a cycle
    assert_false(is_parsed(bytes, size));
    sample_set_clear(&set);
    sample_set_clear(&copy);
}

// Each table gives line 10 to bytes 0 to 3, line 12 to bytes 4 to 9, and line 11 to bytes 10 and 11.
static void test_python_line_tables_are_decoded(void **)
{
    static const struct {
        int minor_version;
        size_t size;
        uint8_t bytes[12];
    } tables[] = {
        {9, 4, {4, 2, 6, 0xff}},
        {10, 6, {4, 0, 6, 2, 2, 0xff}},
        {13, 7, {0x81, 0x12, 0xe2, 4, 9, 0xe8, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (int offset = 0; offset < 12; offset += 2)
            assert_int_equal(python_decode_line(tables[i].minor_version, tables[i].bytes, tables[i].size, 10, offset),
                             offset < 4    ? 10
                             : offset < 10 ? 12
                                           : 11);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_critical_time_adds_up_to_the_run),
        cmocka_unit_test(test_stored_set_is_restored_and_validated),
        cmocka_unit_test(test_python_line_tables_are_decoded),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
