// Completion scripts for bash and zsh.
#include "reference.h"

#include "base/text.h"

#include <string.h>

static char *join_option_choices(const struct option_spec *option)
{
    char *words = nullptr;
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        text_append(&words, " ", "%s", *choice);
    return words;
}

static void print_bash_cases(const struct command *command)
{
    struct settings *settings = command_create_settings(command);
    AUTO_FREE char *names = xstrdup("--help");
    for (size_t i = 0; i < settings->count; i++) {
        const struct option_spec *option = settings->entries[i].option;
        AUTO_FREE char *choices = join_option_choices(option);
        text_append(&names, " ", "--%s", option->name);
        if (choices)
            printf("    '%s --%s '*) words='%s' ;;\n", command->name, option->name, choices);
    }
    printf("    '%s '*' -'*) words='%s' ;;\n", command->name, names);
    settings_free(settings);
}

void completion_print_bash()
{
    puts("_iohop() {\n"
         "    local word=$2 before=$3 words='' listed=''\n"
         "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $word != *,* ]] || listed=${word%,*},\n"
         "    case \"${COMP_WORDS[1]} $before $word\" in");
    AUTO_FREE char *names = nullptr;
    FOR_EACH_COMMAND(command) {
        text_append(&names, " ", "%s", command->name);
        print_bash_cases(command);
    }
    printf("    esac\n"
           "    ((COMP_CWORD > 1)) || words='%s'\n"
           "    mapfile -t COMPREPLY < <(compgen -P \"$listed\" -W \"$words\" -- \"${word##*,}\")\n"
           "}\n"
           "complete -o default -F _iohop iohop\n",
           names);
}

static void print_zsh_word(const char *text)
{
    AUTO_FREE char *word = text_quote_for_shell(text);
    printf(" \\\n        %s", word);
}

static void print_zsh_option(const struct option_spec *option)
{
    AUTO_FREE char *help = xstrdup(option->help), *choices = join_option_choices(option);
    for (char *bracket; (bracket = strpbrk(help, "[]"));)
        *bracket = *bracket == '[' ? '(' : ')';
    bool flag = option->type == OPTION_FLAG;
    AUTO_FREE char *spec = xasprintf("*--%s%s[%s]", option->name, flag ? "" : "=", help);
    if (choices)
        text_append(&spec, "", ":value:_values -s , %s %s", option->name, choices);
    else if (!flag)
        text_append(&spec, "", ":value:%s", option->type == OPTION_TEXT ? "_files" : " ");
    print_zsh_word(spec);
}

void completion_print_zsh()
{
    fputs("#compdef iohop\nif ((CURRENT == 2)); then\n    local -a names\n    set -A names", stdout);
    FOR_EACH_COMMAND(command)
        print_zsh_word(text_intern_format("%s:%s", command->name, command->summary));
    puts("\n    _describe command names\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    FOR_EACH_COMMAND(command) {
        struct settings *settings = command_create_settings(command);
        printf("%s)\n    _arguments -S '*:file:_files'", command->name);
        for (size_t i = 0; i < settings->count; i++)
            print_zsh_option(settings->entries[i].option);
        puts("\n    ;;");
        settings_free(settings);
    }
    puts("esac");
}
