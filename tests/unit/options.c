// Tests of units, option values, sweeps and text escaping.
#include "unit.h"

#include "base/settings.h"
#include "base/text.h"
#include "base/units.h"

static struct error err;

static void test_parse_bytes_accepts_only_valid_sizes(void **)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } valid_cases[] = {
        {"47008", 47008}, {"4k", 4096},     {"4KiB", 4096},        {"4KB", 4000},   {"1 MiB", MIB},
        {"1m", MIB},      {"1mb", 1000000}, {"1.5G", 3 * GIB / 2}, {" 512B ", 512}, {"9223372036854775807", INT64_MAX}};
    static const char *const invalid_cases[] = {
        "", "K", "4X", "4 K B", "0x10", "1.5", "nan", "inf", "1e400", "8192P", "9223372036854775808"};
    int64_t bytes;
    for (size_t i = 0; i < COUNT_OF(valid_cases); i++) {
        assert_true(parse_bytes(valid_cases[i].text, &bytes, &err));
        assert_int_equal(bytes, valid_cases[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(invalid_cases); i++)
        if (parse_bytes(invalid_cases[i], &bytes, &err))
            fail_msg("'%s' was accepted as a size", invalid_cases[i]);
}

static void test_formatted_size_round_trips(void **)
{
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        int64_t size = (int64_t)(random_next_uint64(&seed) << i % 50 >> 1), parsed;
        assert_true(parse_bytes(format_exact_size(size).text, &parsed, &err));
        assert_int_equal(parsed, size);
    }
}

static void test_values_format_with_three_digits(void **)
{
    double seconds;
    assert_string_equal(format_byte_rate(104857600).text, "100 MiB/s");
    assert_string_equal(format_bytes(1023.0 * MIB).text, "1.00 GiB");
    assert_string_equal(format_count(39612).text, "39.6k");
    assert_string_equal(format_seconds(0.00099996).text, "1.00 ms");
    assert_true(parse_seconds("1.5min", &seconds, &err));
    assert_near(seconds, 90, 0);
}

struct options_test_params {
    int64_t size;
    int color;
    const char *const *tags;
};

static const struct option_spec table[] = {
    {"size", OPTION_BYTES, offsetof(struct options_test_params, size), "", .sweepable = true, .default_text = "1M",
     .min = 1},
    {"color", OPTION_CHOICE, offsetof(struct options_test_params, color), "", .sweepable = true,
     .choices = CHOICES("red", "blue")},
    {"tag", OPTION_TEXT_LIST, offsetof(struct options_test_params, tags), ""},
    {},
};

static void test_sweep_is_cartesian_product(void **)
{
    static const int64_t sizes[] = {3, 4096, 8192, 16384, 20480};
    struct settings *settings = settings_create(OPTION_TABLES(table));
    struct options_test_params params;
    settings_fill_struct(settings, table, &params);
    assert_true(params.size == MIB && params.color == UNSET && !params.tags);

    assert_true(settings_set_options(
        settings, SETTINGS("size", "3, 4K..20K", "color", "Blue,red", "tag", "a,b", "tag", "c"), &err));
    assert_int_equal(settings_count_combinations(settings), 10);
    for (size_t i = 0; i < 10; i++) {
        settings_fill_combination(settings, i, table, &params);
        assert_int_equal(params.size, sizes[i / 2]);
        assert_int_equal(params.color, !(i % 2));
    }
    assert_string_equal(params.tags[0], "a,b");
    assert_string_equal(params.tags[1], "c");
    assert_null(params.tags[2]);
    settings_free(settings);
}

static void test_invalid_options_report_cause(void **)
{
    static const char *const cases[][3] = {
        {"size", "0", "the minimum is 1"},       {"size", "1M..4K", "write 4K..1M"},
        {"size", "47,008", "a comma separates"}, {"size", "4K,", "not a size"},
        {"color", "bleu", "did you mean blue"},  {"szie", "1", "did you mean size"},
    };
    struct settings *settings = settings_create(OPTION_TABLES(table));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(settings_set_option(settings, cases[i][0], cases[i][1], &err));
        assert_contains(err.message, cases[i][2]);
    }
    settings_free(settings);
}

static void test_text_escaping_and_shell_quoting(void **)
{
    AUTO_FREE char *printable = text_escape_unprintable("é\033[2J\n\xff\xc2\x9b\xed\xa0\x80");
    AUTO_FREE char *valid = text_escape_invalid_utf8("é\n\xe2\x82");
    AUTO_FREE char *quoted = text_quote_for_shell("it's $(x)");
    assert_string_equal(printable, "é\\x1b[2J\\x0a\\xff\\xc2\\x9b\\xed\\xa0\\x80");
    assert_string_equal(valid, "é\n\\xe2\\x82");
    assert_string_equal(quoted, "'it'\\''s $(x)'");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parse_bytes_accepts_only_valid_sizes),
        cmocka_unit_test(test_formatted_size_round_trips),
        cmocka_unit_test(test_values_format_with_three_digits),
        cmocka_unit_test(test_sweep_is_cartesian_product),
        cmocka_unit_test(test_invalid_options_report_cause),
        cmocka_unit_test(test_text_escaping_and_shell_quoting),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
