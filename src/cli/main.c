#include "base/interrupt.h"
#include "base/text.h"
#include "cli/command.h"
#include "machine/group.h"
#include "machine/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void print_command_list(FILE *out, const char *title, bool is_compatible)
{
    FOR_EACH_COMMAND(command) {
        if (command->is_compatible == is_compatible) {
            fprintf(out, "%s  %-19s %s\n", title, command->name, command->summary);
            title = "";
        }
    }
}

static void print_usage(FILE *out)
{
    fputs("Usage: iohop COMMAND [OPTION...]\n"
          "Finds where your data slows down, and what would fix it.\n",
          out);
    print_command_list(out, "\nCommands:\n", false);
    print_command_list(out, "\nCompatible command lines, with other tools' flags and output formats:\n", true);
    fputs("\nStart with 'iohop check'. 'iohop COMMAND --help' lists a command's options.\n", out);
}

static int report_unknown_command(const char *name)
{
    struct suggestion suggestion = {.input = name};
    FOR_EACH_COMMAND(command)
        suggestion_add_candidate(&suggestion, command->name);
    if (suggestion.best_match)
        print_notice("'%s' is not a command; did you mean %s?", name, suggestion.best_match);
    else
        print_notice("'%s' is not a command; see 'iohop --help'", name);
    return EXIT_USAGE;
}

static int dispatch_command(int argc, char **argv)
{
    const struct command *command = command_find_by_name(program_invocation_short_name);
    if (command && command->is_compatible)
        return command_parse_and_run(command, argc, argv, 0);
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "help") && argc > 2)
        return dispatch_command(3, (char *[]){argv[0], argv[2], "--help", nullptr});
    if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
        print_usage(stdout);
        return EXIT_OK;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("iohop " IOHOP_VERSION "\nBuilt with: " IOHOP_FEATURES);
        return EXIT_OK;
    }
    command = command_find_by_name(argv[1]);
    return command ? command_parse_and_run(command, argc, argv, 1) : report_unknown_command(argv[1]);
}

// Opens /dev/null on each closed descriptor from 0 to 2; otherwise the next opened file would receive printed output.
// O_RDONLY makes every write fail, and O_CLOEXEC closes them again for a profiled program.
static void reserve_standard_descriptors()
{
    int fd;
    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    int status = dispatch_command(argc, argv);
    if (!output_flush_file(stdout) && !interrupt_get_signal()) {
        print_notice("cannot write to standard output: %m");
        status = status ?: EXIT_FAILED;
    }
    group_finalize_world();
    interrupt_reraise_signal();
    return status;
}
