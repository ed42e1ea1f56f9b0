// What every row of cli/benchmarks.c must provide.
#include "unit.h"

#include "cli/benchmarks.h"
#include "cli/command.h"
#include "measure/registry.h"

static void test_every_benchmark_has_a_documented_command(void **)
{
    const struct benchmark *benchmark;
    for (size_t i = 0; (benchmark = registry_get_benchmark(i)); i++) {
        if (!benchmark->summary)
            continue;
        const struct command *command = command_find_by_name(benchmark->name);
        assert_ptr_equal(registry_find_benchmark(benchmark->name), benchmark);
        assert_ptr_equal(command->benchmark, benchmark);
        assert_non_null(command->summary);
        assert_non_null(command->details);
        assert_int_equal(!benchmark->operand_name, !benchmark->operand_option);

        struct settings *settings = command_create_settings(command);
        assert_non_null(settings_find_option(settings, PARAM_REPEAT));
        assert_true(!benchmark->operand_option || settings_find_option(settings, benchmark->operand_option));
        settings_free(settings);
    }
}

static void test_lookup_finds_only_benchmarks(void **)
{
    for (const char *const *name = CHOICES(TEST_IO, TEST_META, TEST_COPY, TEST_NET, "gdsio"); *name; name++)
        assert_non_null(registry_find_benchmark(*name));
    assert_null(registry_find_benchmark("report"));
}

int main()
{
    benchmarks_register_all();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_benchmark_has_a_documented_command),
        cmocka_unit_test(test_lookup_finds_only_benchmarks),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
