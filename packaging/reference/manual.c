// Manual pages, in roff.
#include "reference.h"

#include "base/memory.h"

#include <string.h>

// Escapes `text` for roff. A newline becomes a line break, and a blank line starts a paragraph.
static void print_roff_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n' && text[1] == '\n')
            fputs("\n.PP\n\\&", stdout), text++;
        else if (*text == '\n')
            fputs("\n.br\n\\&", stdout);
        else if (strchr("-\\'", *text))
            fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_page_header(const char *name, const char *summary, const char *synopsis)
{
    printf(".TH %s 1 \"\" \"iohop " IOHOP_VERSION "\"\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", name, name, summary);
    print_roff_text(synopsis);
}

static void print_tagged_paragraph(const char *tag, const char *text)
{
    fputs(".TP\n.B ", stdout);
    print_roff_text(tag);
    print_roff_text(text);
}

static void print_option(const struct option_spec *option)
{
    AUTO_FREE char *value = option_format_placeholder(option), *help = option_format_help(option);
    AUTO_FREE char *letter = option->short_name ? xasprintf("-%c, ", option->short_name) : xstrdup("");
    const char *format = !value ? "%s--%s" : option->type == OPTION_FLAG ? "%s--%s[=%s]" : "%s--%s %s";
    AUTO_FREE char *tag = xasprintf(format, letter, option->name, value);
    print_tagged_paragraph(tag, help);
}

void manual_print_command(const struct command *command)
{
    AUTO_FREE char *name = xasprintf("iohop-%s", command->name);
    AUTO_FREE char *synopsis = xasprintf("iohop %s [OPTION...] %s", command->name, command->operands ?: "");
    print_page_header(name, command->summary, synopsis);
    if (command->details) {
        puts(".SH DESCRIPTION");
        print_roff_text(command->details);
    }
    puts(".SH OPTIONS");
    struct settings *settings = command_create_settings(command);
    for (size_t i = 0; i < settings->count; i++)
        print_option(settings->entries[i].option);
    settings_free(settings);
    puts(".SH SEE ALSO\n.BR iohop (1)");
}

void manual_print_overview()
{
    print_page_header("iohop", "find where your data slows down, and what would fix it", "iohop COMMAND [OPTION...]");
    puts(".SH COMMANDS\nEach has its own page, such as\n.BR iohop\\-check (1).");
    FOR_EACH_COMMAND(command)
        if (!command->is_compatible)
            print_tagged_paragraph(command->name, command->summary);
    puts(".SH COMPATIBLE COMMAND LINES\nThese accept other tools' flags and print their output formats.");
    FOR_EACH_COMMAND(command)
        if (command->is_compatible)
            print_tagged_paragraph(command->name, command->summary);
    puts(".SH EXIT STATUS");
    print_tagged_paragraph("0", "Success");
    print_tagged_paragraph("1", "A measurement failed");
    print_tagged_paragraph("2", "Invalid usage or input, or an explicitly requested feature or device is unavailable");
    print_tagged_paragraph("3", "An expectation was not met");
    puts(".SH SEE ALSO\nThe manual, in share/doc/iohop/docs.");
}
