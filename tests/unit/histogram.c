#include "unit.h"

#include "base/histogram.h"
#include "base/memory.h"

static int compare_uint64(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void test_bucket_midpoint_error_is_bounded(void **)
{
    uint64_t seed = 1;
    for (int i = 0; i < 200000; i++) {
        uint64_t value = random_next_uint64(&seed) >> (64 - HISTOGRAM_RANGE_BITS + i % HISTOGRAM_RANGE_BITS);
        unsigned bucket = log_linear_get_bucket(value, HISTOGRAM_PRECISION_BITS);
        assert_in_range(bucket, 0, HISTOGRAM_BUCKET_COUNT - 1);
        assert_near((double)histogram_get_bucket_midpoint(bucket), (double)value, 0.016);
    }
}

static void test_merged_quantiles_are_within_two_percent(void **)
{
    constexpr int VALUE_COUNT = 20000;
    constexpr int PART_COUNT = 5;
    static uint64_t values[VALUE_COUNT];
    static struct histogram parts[PART_COUNT], merged, expected;
    uint64_t seed = 2;
    for (int i = 0; i < VALUE_COUNT; i++) {
        values[i] = (uint64_t)exp(10 + 3 * random_next_normal(&seed));
        histogram_add_value(&parts[i % PART_COUNT], values[i]);
        histogram_add_value(&expected, values[i]);
    }
    for (int i = 0; i < PART_COUNT; i++)
        histogram_merge(&merged, &parts[i]);
    assert_memory_equal(&merged, &expected, sizeof expected);

    qsort(values, VALUE_COUNT, sizeof *values, compare_uint64);
    assert_int_equal(histogram_get_min(&merged), values[0]);
    assert_int_equal(merged.max, values[VALUE_COUNT - 1]);
    for (int rank = 1; rank <= VALUE_COUNT; rank += 37)
        assert_near((double)histogram_get_quantile(&merged, (rank - 0.5) / VALUE_COUNT), (double)values[rank - 1],
                    0.02);
}

static void test_min_and_max_are_exact(void **)
{
    static struct histogram histogram;
    assert_int_equal(histogram_get_quantile(&histogram, 0.5), 0);
    histogram_add_value(&histogram, 0);
    histogram_add_value(&histogram, UINT64_C(1) << 60);
    assert_int_equal(histogram_get_count(&histogram), 2);
    assert_int_equal(histogram_get_min(&histogram), 0);
    assert_int_equal(histogram.max, UINT64_C(1) << 60);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bucket_midpoint_error_is_bounded),
        cmocka_unit_test(test_merged_quantiles_are_within_two_percent),
        cmocka_unit_test(test_min_and_max_are_exact),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
