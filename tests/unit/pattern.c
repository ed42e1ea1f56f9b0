#include "unit.h"

#include "base/memory.h"
#include "base/pattern.h"

constexpr int STREAM_SIZE = 16 * PATTERN_BLOCK_SIZE;
constexpr int KEY = 42;

static char expected_stream[STREAM_SIZE], buffer[STREAM_SIZE];

static int fill_expected_stream(void **)
{
    pattern_fill_buffer(KEY, 0, expected_stream, STREAM_SIZE);
    return 0;
}

// Files retained with --keep contain this stream, so it must be identical in every version and on every CPU.
static void test_all_simd_variants_match_known_digest(void **)
{
    static const char *const variants[] = {"sse2", "neon", "avx2", "avx512"};
    int tested_count = 0;
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (!pattern_select_simd_variant(variants[i]))
            continue;
        uint64_t digest = 0, mismatch_offset;
        pattern_fill_buffer(pattern_derive_key(1, 2, 3), UINT64_C(1) << 40, buffer, STREAM_SIZE);
        for (size_t offset = 0; offset < STREAM_SIZE; offset++)
            digest = random_mix_bits(digest + (unsigned char)buffer[offset]);
        assert_int_equal(digest, UINT64_C(0xa4f45c11f5fe09b4));
        assert_true(pattern_verify_buffer(VERIFY_FULL, KEY, 0, expected_stream, STREAM_SIZE, &mismatch_offset));
        assert_false(pattern_verify_buffer(VERIFY_FULL, KEY + 1, 0, expected_stream, STREAM_SIZE, &mismatch_offset));
        tested_count++;
    }
    assert_true(tested_count > 0);
}

static void test_any_range_matches_stream(void **)
{
    uint64_t seed = 1, mismatch_offset;
    for (int iteration = 0; iteration < 3000; iteration++) {
        size_t offset = random_next_below(&seed, STREAM_SIZE / 2),
               size = 1 + random_next_below(&seed, iteration % 2 ? 200 : STREAM_SIZE / 3);
        char *data = buffer + iteration % 64;
        pattern_fill_buffer(KEY, offset, data, size);
        assert_memory_equal(data, expected_stream + offset, size);
        assert_true(pattern_verify_buffer(VERIFY_SAMPLE, KEY, offset, data, size, &mismatch_offset));

        size_t corrupt_index = random_next_below(&seed, size);
        data[corrupt_index] ^= (char)(1 << iteration % 8);
        assert_false(pattern_verify_buffer(VERIFY_FULL, KEY, offset, data, size, &mismatch_offset));
        assert_int_equal(mismatch_offset, offset + corrupt_index);

        memset(data, 0, size);
        pattern_fill_sample_words(KEY, offset, data, size);
        assert_true(pattern_verify_buffer(VERIFY_SAMPLE, KEY, offset, data, size, &mismatch_offset));
    }
}

static void test_sampling_detects_any_corrupt_block(void **)
{
    for (size_t block = 0; block < STREAM_SIZE / PATTERN_BLOCK_SIZE; block++) {
        size_t offset = block * PATTERN_BLOCK_SIZE;
        uint64_t mismatch_offset;
        memcpy(buffer, expected_stream, STREAM_SIZE);
        if (block % 2) // alternate between stale data and data from the wrong offset
            pattern_fill_buffer(KEY + 1, offset, buffer + offset, PATTERN_BLOCK_SIZE);
        else
            memcpy(buffer + offset, expected_stream + offset + PATTERN_BLOCK_SIZE, PATTERN_BLOCK_SIZE);
        assert_false(pattern_verify_buffer(VERIFY_SAMPLE, KEY, 0, buffer, STREAM_SIZE, &mismatch_offset));
        assert_in_range(mismatch_offset, offset, offset + 2);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_simd_variants_match_known_digest),
        cmocka_unit_test(test_any_range_matches_stream),
        cmocka_unit_test(test_sampling_detects_any_corrupt_block),
    };
    return cmocka_run_group_tests(tests, fill_expected_stream, nullptr);
}
