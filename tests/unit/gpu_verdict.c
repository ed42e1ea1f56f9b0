// GPU verdicts on synthetic points.
#include "unit.h"

#include "advice/gpu_verdict.h"
#include "copy/flow.h"
#include "measure/point.h"

static const struct pci_link gen5_x16 = {32, 16}, gen5_x4 = {32, 4}, gen3_x16 = {8, 16};

static void add_gpu_point(struct record_list *records, double gigabytes_per_s, struct pci_link trained,
                          struct pci_link attainable, const char *narrowest_address)
{
    struct point *point = point_create(TEST_COPY, (struct value_map){});
    point_set_param(point, PARAM_DIRECTION, value_from_string("h2d"));
    struct device gpu = {(int)records->count, "model", "ffff:fe:00.0"};
    struct pci_device pci = {.max_link = gen5_x16, .bottleneck_link = trained, .max_bottleneck_link = attainable};
    snprintf(pci.bottleneck_address, sizeof pci.bottleneck_address, "%s", narrowest_address ?: gpu.pci_address);
    point->status = STATUS_OK;
    point->hop = HOP_GPU;
    point->bytes_per_s = gigabytes_per_s * 1e9;
    flow_record_path(&(struct copy_flow){&gpu}, &(struct device_path){}, point);
    flow_record_pci_link(&pci, point);
    record_list_append(records, &point->record);
}

// Asserts that three healthy GPUs plus the given one produce exactly one verdict.
static void assert_verdict(double gigabytes_per_s, struct pci_link trained, struct pci_link attainable,
                           const char *narrowest_address, const char *expected_level, const char *expected_text)
{
    AUTO_CLEAR_RECORDS struct record_list records = {};
    for (int i = 0; i < 3; i++)
        add_gpu_point(&records, 55 + i, gen5_x16, gen5_x16, nullptr);
    add_gpu_point(&records, gigabytes_per_s, trained, attainable, narrowest_address);
    AUTO_CLEAR_RECORDS struct record_list verdicts = gpu_compute_verdicts(&records);
    assert_int_equal(verdicts.count, 1);
    const struct verdict *verdict = RECORD_AS(verdict, verdicts.items[0]);
    assert_string_equal(verdict_level_names[verdict->level], expected_level);
    assert_contains(verdict->text, expected_text);
}

static void test_healthy_links_pass(void **)
{
    assert_verdict(51, gen5_x16, gen5_x16, nullptr, "ok", "51 to 57 GB/s, at least 81%");
}

static void test_degraded_link_is_reported(void **)
{
    assert_verdict(14, gen5_x4, gen5_x16, nullptr, "warn", "GPU 3 reaches 14 GB/s of 63: its link trained at x4");
    assert_verdict(13, gen3_x16, gen5_x16, "0000:c1:00.0", "warn", "upstream link at 0000:c1:00.0 trained at Gen3 x16");
}

static void test_narrow_slot_is_detected_against_siblings(void **)
{
    assert_verdict(14, gen5_x4, gen5_x4, nullptr, "warn",
                   "siblings reach 57: its slot or an upstream bridge allows only x4");
}

static void test_slow_gpu_is_not_attributed_to_healthy_link(void **)
{
    assert_verdict(43, gen5_x16, gen5_x16, nullptr, "warn", "of 63: its link trained at the expected rate");
}

static void test_exceeded_link_rate_is_not_used_as_ceiling(void **)
{
    assert_verdict(56, gen5_x4, gen5_x4, nullptr, "ok", "55 to 57 GB/s");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_healthy_links_pass),
        cmocka_unit_test(test_degraded_link_is_reported),
        cmocka_unit_test(test_narrow_slot_is_detected_against_siblings),
        cmocka_unit_test(test_slow_gpu_is_not_attributed_to_healthy_link),
        cmocka_unit_test(test_exceeded_link_rate_is_not_used_as_ceiling),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
