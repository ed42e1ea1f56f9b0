// Fuzzes command lines: options, lists and ranges. Sweeps get a dry run in the temporary directory; nothing is
// measured or saved.
#include "fuzz.h"

#include "compat/gdsio_config.h"
#include "compat/h5perf_options.h"

#include <unistd.h>

constexpr int MAX_ARGUMENTS = 64;
constexpr int MAX_FUZZ_POINTS = 100;

static bool is_help_option(const char *argument)
{
    return !strncmp(argument, "--h", 3) ? !strncmp(argument, "--help", strcspn(argument, "="))
                                        : argument[0] == '-' && argument[1] != '-' && strchr(argument, 'h');
}

// Every accepted value must parse again after option_format_value().
static void assert_values_round_trip(const struct setting *setting)
{
    for (size_t i = 0; i < setting->value_count; i++) {
        AUTO_FREE char *text = option_format_value(setting->option, setting->values[i]);
        union option_value reparsed;
        struct error err;
        if (!option_parse_value(setting->option, text, &reparsed, &err)) {
            error_print(&err);
            abort();
        }
    }
}

static void dry_run_sweep(const struct command *command, struct invocation *invocation)
{
    struct error err;
    for (const char *const *name = CHOICES("output", "file"); *name; name++)
        settings_reset_option(invocation->settings, *name);
    const char *operand = command->benchmark->operand_option; // null ends the list
    if (!settings_set_options(invocation->settings, SETTINGS("dry-run", "yes", operand, fuzz_get_directory()), &err))
        abort();
    if (settings_count_combinations(invocation->settings) <= MAX_FUZZ_POINTS)
        command_run_invocation(command, invocation);
}

static void exercise_options(const struct command *command, struct invocation *invocation)
{
    struct h5perf_config plan = {};
    struct error err;
    for (size_t i = 0; i < invocation->settings->count; i++)
        assert_values_round_trip(&invocation->settings->entries[i]);
    invocation->operand_count = 0;
    if (command->benchmark)
        dry_run_sweep(command, invocation);
    else if (!strcmp(command->name, "compare"))
        command->run(invocation); // parses --tolerance, then fails for lack of operands
    else if (!strcmp(command->name, "h5perf") && !h5perf_resolve_config(&plan, invocation->settings, 4, &err))
        error_print(&err);
    for (size_t i = 0; i < plan.hint_count; i++)
        free(plan.hints[i]);
    free(plan.hints);
}

static void parse_command_line(const struct command *command, int count, char **arguments)
{
    struct error err;
    if (!strcmp(command->name, "gdsio")) {
        struct gdsio_config config;
        optind = 0;
        if (!gdsio_config_parse_arguments(count, arguments, &config, &err))
            error_print(&err);
        gdsio_config_free(&config);
        return;
    }
    struct invocation invocation = {command_create_settings(command), .argv = arguments};
    if (command_parse_arguments(command, count, arguments, &invocation, &err))
        exercise_options(command, &invocation);
    else
        error_print(&err);
    settings_free(invocation.settings);
}

// Drops help options, which would exit, and arguments with a slash, which could name a file outside the test.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_copy_string(data, size);
    fuzz_get_directory();
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        char *arguments[MAX_ARGUMENTS + 1] = {};
        int count = 0;
        for (char *argument; count < MAX_ARGUMENTS && (argument = strsep(&line, " "));)
            if (!is_help_option(argument) && !strchr(argument, '/'))
                arguments[count++] = argument;
        const struct command *command = count ? command_find_by_name(arguments[0]) : nullptr;
        if (command)
            parse_command_line(command, count, arguments);
    }
    return 0;
}
