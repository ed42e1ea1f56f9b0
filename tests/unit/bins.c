#include "unit.h"

#include "base/memory.h"
#include "report/page/bins.h"

constexpr int SAMPLE_COUNT = 3000;

// For every range of coordinates, each bin's count equals the number of samples inside it.
static void test_bin_counts_match_samples(void **state)
{
    (void)state;
    for (uint64_t iteration = 0, seed = 1; iteration < 64; iteration++) {
        uint64_t samples[SAMPLE_COUNT][2];
        size_t max_bins = 1 + random_next_below(&seed, 500), total = 0;
        struct adaptive_histogram histogram = bins_create_histogram(2 * max_bins);
        for (size_t i = 0; i < SAMPLE_COUNT; i++) {
            samples[i][0] = random_next_uint64(&seed) >> iteration;
            samples[i][1] = i * iteration;
            bins_add_sample(&histogram, samples[i][0], samples[i][1]);
        }
        bins_finalize_histogram(&histogram, max_bins);
        assert_in_range(histogram.bin_count, 1, max_bins);
        for (const struct histogram_bin *bin = histogram.slots; bin < histogram.slots + histogram.bin_count; bin++) {
            size_t expected_count = 0;
            for (size_t i = 0; i < SAMPLE_COUNT; i++)
                expected_count += samples[i][0] >> histogram.shift[0] == bin_get_column(bin) &&
                                  samples[i][1] >> histogram.shift[1] == bin_get_row(bin);
            assert_int_equal(bin->sample_count, expected_count);
            assert_true(bin == histogram.slots || bin[-1].key < bin->key);
            total += expected_count;
        }
        assert_int_equal(total, SAMPLE_COUNT);
        free(histogram.slots);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_bin_counts_match_samples)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
