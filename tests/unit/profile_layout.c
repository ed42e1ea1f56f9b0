#include "unit.h"

#include "profile/native/read_internal.h"
#include "profile/native/trace_codec.h"

static void test_size_class_separates_powers_of_two(void **)
{
    assert_int_equal(layout_get_size_class(0), 0);
    for (unsigned bit = 2; bit < 58; bit++) {
        uint64_t power = UINT64_C(1) << bit;
        assert_int_equal(layout_get_size_class(power - 1) + 1, layout_get_size_class(power));
        assert_int_equal(layout_get_size_class(power) + 1, layout_get_size_class(power + 1));
        assert_int_equal(layout_get_size_class(power + 1), layout_get_size_class(2 * power - 1));
    }
}

static void test_latency_class_width_doubles(void **)
{
    assert_int_equal(layout_get_latency_class(255), 0);
    assert_int_equal(layout_get_latency_class(256), 1);
    assert_int_equal(layout_get_latency_class(511), 1);
    assert_int_equal(layout_get_latency_class(UINT64_MAX), LATENCY_CLASS_COUNT - 1);
}

static void test_zigzag_round_trip(void **)
{
    uint64_t random = 1;
    for (int i = 0; i < 1000; i++) {
        int64_t value = (int64_t)random_next_uint64(&random) >> i % 64;
        assert_int_equal(trace_decode_zigzag(trace_encode_zigzag(value)), value);
    }
}

// lov_user_md_v1 with two objects, on targets 7 and 3, in stripes of 1 MiB.
#define PLAIN_LAYOUT 0x0bd10bd0, 1, 0, 0, 0, 0, 1 << 20, 2, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 3

static void assert_layout_decodes(const uint32_t *words, size_t size)
{
    struct profile *profile = profile_create("");
    const struct profile_striping *striping = striping_decode_attribute(profile, words, size, 1);
    assert_non_null(striping);
    assert_int_equal(striping->stripe_size, 1 << 20);
    assert_int_equal(striping->stripe_count, 2);
    assert_int_equal(striping->targets[0], 7);
    assert_int_equal(striping->targets[1], 3);
    while (size-- > 0)
        assert_null(striping_decode_attribute(profile, words, size, 1));
    profile_free(profile);
}

static void test_lustre_layout_decodes_only_when_complete(void **)
{
    static const uint32_t plain[] = {PLAIN_LAYOUT};
    // Two components, of which only the first is instantiated.
    static const uint32_t composite[] = {
        0x0bd60bd0, [3] = 2 << 16, [8 + 1] = 0x10, [8 + 4] = 1 << 30, [8 + 6] = 128, sizeof plain, [32] = PLAIN_LAYOUT,
    };
    assert_layout_decodes(plain, sizeof plain);
    assert_layout_decodes(composite, sizeof composite);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_size_class_separates_powers_of_two),
        cmocka_unit_test(test_latency_class_width_doubles),
        cmocka_unit_test(test_zigzag_round_trip),
        cmocka_unit_test(test_lustre_layout_decodes_only_when_complete),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
