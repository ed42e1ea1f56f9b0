#include "unit.h"

#include "report/digits.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

static void assert_fixed_matches_printf(double value, int width, int decimals)
{
    char actual[DIGITS_MAX_LENGTH + 1], expected[DIGITS_MAX_LENGTH + 1];
    *digits_write_fixed(actual, value, width, decimals) = '\0';
    snprintf(expected, sizeof expected, "%*.*f", width, decimals, value);
    assert_string_equal(actual, expected);
}

static void test_fixed_point_matches_printf(void **state)
{
    (void)state;
    static const double edge_cases[] = {0,      -0.0,  -1,     0.5,      0.03125,  0.00005,
                                        1e-320, -1e-9, 0x1p40, -DBL_MAX, INFINITY, NAN};
    for (size_t i = 0; i < sizeof edge_cases / sizeof *edge_cases; i++)
        for (int decimals = 1; decimals <= 9; decimals++)
            assert_fixed_matches_printf(edge_cases[i], 12, decimals);
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        assert_fixed_matches_printf(ldexp(random_next_double(&seed) - 0.5, (int)random_next_below(&seed, 80) - 30),
                                    i % 14, 1 + i % 9);
        assert_fixed_matches_printf(((double)random_next_below(&seed, UINT64_C(1) << i % 44) + 0.5) / 1e6, 0, 6);
    }
}

static void test_integers_match_printf(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        int64_t value = i ? (int64_t)random_next_uint64(&seed) >> i % 64 : INT64_MIN;
        char actual[64], expected[64];
        *digits_write_unsigned(digits_write_signed(actual, value, i % 24), value, i % 7) = '\0';
        snprintf(expected, sizeof expected, "%*" PRId64 "%*" PRIu64, i % 24, value, i % 7, (uint64_t)value);
        assert_string_equal(actual, expected);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_fixed_point_matches_printf),
                                       cmocka_unit_test(test_integers_match_printf)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
