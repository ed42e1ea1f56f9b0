// Command-line parsing and --help, through argp, from the option tables.
#include "cli/command.h"

#include "base/text.h"

#include <argp.h>
#include <string.h>

constexpr int KEY_HELP = 'h';
constexpr int KEY_FIRST_LONG = 0x100;

struct argument_parser {
    const struct command *command;
    struct invocation *invocation;
    struct argp_option *argp_options;
    struct error *err;
};

static int get_option_key(const struct settings *settings, size_t index)
{
    return settings->entries[index].option->short_name ?: KEY_FIRST_LONG + (int)index;
}

static struct argp_option *make_argp_options(const struct settings *settings)
{
    struct argp_option *argp_options = xcalloc(settings->count + 2, sizeof *argp_options);
    for (size_t i = 0; i < settings->count; i++) {
        const struct option_spec *option = settings->entries[i].option;
        argp_options[i] = (struct argp_option){
            .name = option->name,
            .key = get_option_key(settings, i),
            .arg = option_format_placeholder(option),
            .flags = option->type == OPTION_FLAG ? OPTION_ARG_OPTIONAL : 0,
            .doc = option_format_help(option),
            .group = (int)i + 1, // keeps the table's order
        };
    }
    argp_options[settings->count] = (struct argp_option){"help", KEY_HELP, .doc = "Show this help", -1};
    return argp_options;
}

static void free_argp_options(struct argp_option *argp_options)
{
    for (struct argp_option *row = argp_options; row->key != KEY_HELP; row++) {
        free((char *)row->arg);
        free((char *)row->doc);
    }
    free(argp_options);
}

// argp reports no cause for a parse error, so derive one from the rejected `argument`.
static void raise_option_error(const struct argument_parser *parser, const char *argument)
{
    const char *command = parser->command->name;
    AUTO_FREE char *word = xstrdup(argument);
    char *value = strchrnul(word, '=');
    bool has_value = *value;
    *value = '\0';
    const char *name = word + strspn(word, "-");
    for (const struct argp_option *row = parser->argp_options; row->name; row++) {
        if (name - word == 1 ? name[0] == row->key && !name[1]
                             : !strcmp(name, row->name) && (has_value ? !row->arg : !!row->arg)) {
            raise_usage_error(parser->err, has_value ? "%s takes no value" : "%s needs a value", word);
            return;
        }
    }
    const char *suggestion = settings_suggest_name(parser->invocation->settings, name);
    if (suggestion)
        raise_usage_error(parser->err, "%s has no option %s; did you mean --%s?", command, word, suggestion);
    else
        raise_usage_error(parser->err, "%s has no option %s; see 'iohop %s --help'", command, word, command);
}

// Returns the argument that getopt rejected. Within a cluster such as "-size", state->next has not advanced yet.
static const char *get_rejected_argument(const struct argp_state *state)
{
    const char *last = state->argv[MAX(state->next, 1) - 1];
    const char *next = state->next < state->argc ? state->argv[state->next] : "";
    bool in_cluster = strspn(next, "-") == 1 && strlen(next) > 2;
    return last[0] != '-' && in_cluster ? next : last;
}

static error_t handle_argp_key(int key, char *text, struct argp_state *state)
{
    struct argument_parser *parser = state->input;
    struct invocation *invocation = parser->invocation;
    if (key == KEY_HELP) {
        argp_help(state->root_argp, stdout, ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK,
                  (char *)text_intern_format("iohop %s", parser->command->name));
        exit(EXIT_OK);
    }
    if (key == ARGP_KEY_ARGS) {
        invocation->operands = state->argv + state->next;
        // Scripts for other tools quote optional flags, which may be empty.
        for (int i = state->next; i < state->argc; i++)
            if (*state->argv[i] || !parser->command->is_compatible)
                invocation->operands[invocation->operand_count++] = state->argv[i];
        invocation->operands[invocation->operand_count] = nullptr;
        return 0;
    }
    if (key == ARGP_KEY_ERROR && parser->err->code == ERROR_NONE)
        raise_option_error(parser, get_rejected_argument(state));
    for (size_t i = 0; i < invocation->settings->count; i++) {
        if (key == get_option_key(invocation->settings, i)) {
            const char *name = invocation->settings->entries[i].option->name;
            bool ok = settings_set_options(invocation->settings, SETTINGS(name, text ?: "yes"), parser->err);
            return ok ? 0 : EINVAL;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

struct settings *command_create_settings(const struct command *command)
{
    struct settings *settings = settings_create(command->options);
    if (command->benchmark)
        settings_add_table(settings, session_option_table);
    return settings;
}

bool command_parse_arguments(const struct command *command, int argc, char **argv, struct invocation *invocation,
                             struct error *err)
{
    struct argument_parser parser = {command, invocation, make_argp_options(invocation->settings), err};
    AUTO_FREE char *description = xasprintf("%s.\v%s", command->summary, command->details ?: "");
    struct argp argp = {parser.argp_options, handle_argp_key, command->operands, description};
    unsigned flags = ARGP_SILENT | (command->operand_ends_options ? ARGP_IN_ORDER : 0);

    *err = (struct error){};
    invocation->operands = argv + argc;
    bool parsed = argp_parse(&argp, argc, argv, flags, nullptr, &parser) == 0;
    free_argp_options(parser.argp_options);
    if (parsed && invocation->operand_count > 0 && !command->operands)
        return raise_usage_error(err, "%s takes only options, not '%s'", command->name, invocation->operands[0]);
    return parsed;
}
