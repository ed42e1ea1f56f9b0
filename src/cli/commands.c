// The command table, and dispatch to a command's entry point.
#include "cli/command.h"

#include "cli/benchmarks.h"
#include "cli/environment.h"
#include "machine/launcher.h"
#include "machine/output.h"
#include "measure/registry.h"

#include <string.h>

extern const struct command check_command, topo_command, profile_command, whatif_command, report_command,
    compare_command, run_command, lab_command, gdsio_command, rvs_command, h5perf_command, darshan_parser_command,
    darshan_dxt_parser_command;

// The commands that follow check and the benchmarks.
static const struct command *const other_commands[] = {
    &topo_command,
    &profile_command,
    &whatif_command,
    &report_command,
    &compare_command,
    &run_command,
    &lab_command,
    &gdsio_command,
    &rvs_command,
    &h5perf_command,
    &darshan_parser_command,
    &darshan_dxt_parser_command,
    &(const struct command){},
};

const struct command *command_get_table()
{
    static struct command *table;
    if (table)
        return table;
    benchmarks_register_all();
    size_t count = 0;
    *APPEND(table, count) = check_command;
    const struct benchmark *benchmark;
    for (size_t i = 0; (benchmark = registry_get_benchmark(i)); i++)
        if (benchmark->summary)
            *APPEND(table, count) = (struct command){benchmark->name,    benchmark->summary, benchmark->operand_name,
                                                     benchmark->details, benchmark->options, .benchmark = benchmark};
    for (size_t i = 0; i < COUNT_OF(other_commands); i++)
        *APPEND(table, count) = *other_commands[i];
    return table;
}

const struct command *command_find_by_name(const char *name)
{
    FOR_EACH_COMMAND(command)
        if (text_equals(name, command->name) || text_equals(name, command->alias))
            return command;
    return nullptr;
}

[[nodiscard]] static bool apply_operand_setting(const struct benchmark *benchmark, const struct invocation *invocation,
                                                struct error *err)
{
    if (invocation->operand_count > 1)
        return raise_usage_error(err,
                                 "%s takes one %s, so '%s' is unexpected; separate list values with commas, as in 1,4",
                                 benchmark->name, benchmark->operand_name, invocation->operands[1]);
    return invocation->operand_count == 0 ||
           settings_set_options(invocation->settings, SETTINGS(benchmark->operand_option, invocation->operands[0]),
                                err);
}

static void protect_input_options(const struct settings *settings)
{
    for (const char *const *name = CHOICES("file", "baseline", "from", "config"); *name; name++) {
        const struct setting *setting = settings_find_option(settings, *name);
        for (size_t i = 0; setting && setting->option->type == OPTION_TEXT && i < setting->value_count; i++)
            output_protect_input(setting->values[i].text);
    }
}

int command_run_invocation(const struct command *command, const struct invocation *invocation)
{
    protect_input_options(invocation->settings);
    if (command->run)
        return command->run(invocation);
    struct session session;
    struct error err;
    bool ok = command_open_session(&session, invocation, nullptr, &err) &&
              apply_operand_setting(command->benchmark, invocation, &err) &&
              sweep_run(&session, command->benchmark, invocation->settings, &err);
    return command_close_session(&session, ok ? nullptr : &err);
}

int command_parse_and_run(const struct command *command, int argc, char **argv, int name_index)
{
    int count = argc - name_index;
    struct error err;
    // A profiled job must run whatever the variables of the benchmarks hold.
    if (strcmp(command->name, profile_command.name) != 0 && !environment_validate_variables(&err)) {
        launcher_exit_unless_rank_zero(EXIT_USAGE);
        return error_print(&err);
    }
    if (command->parse_and_run)
        return command->parse_and_run(count, argv + name_index);

    // argp permutes the arguments, so parse a copy: the records store them in their original order.
    AUTO_FREE char **arguments = xcalloc(count + 1, sizeof *arguments);
    memcpy(arguments, argv + name_index, count * sizeof *arguments);
    if (command->rewrite_arguments)
        count = command->rewrite_arguments(count, arguments);
    arguments[count] = nullptr;
    struct invocation invocation = {command_create_settings(command), .argv = argv};
    bool parsed = command_parse_arguments(command, count, arguments, &invocation, &err);
    if (!parsed)
        launcher_exit_unless_rank_zero(EXIT_USAGE);
    int status = parsed ? command_run_invocation(command, &invocation) : error_print(&err);
    settings_free(invocation.settings);
    return status;
}
