#include "compat/gdsio_job_file.h"

#ifdef HAVE_INIH
#include "base/text.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_LINE_COUNT = 100000;
constexpr int MAX_DIAGNOSTIC_COUNT = 50;

struct gdsio_job_parser {
    const char *path;
    FILE *file;
    int line_number, diagnostic_count;
    bool new_section, stopped;
    struct gdsio_config *config;
    struct error *err;
};

static void report_diagnostic(struct gdsio_job_parser *parser, int line_number, const char *message)
{
    if (parser->diagnostic_count++ > 0)
        error_print(parser->err);
    raise_usage_error(parser->err, "%s:%d: %s", parser->path, line_number, message);
    parser->stopped |= parser->diagnostic_count == MAX_DIAGNOSTIC_COUNT;
}

// Returns CR and CRLF as LF.
static int read_character(FILE *file)
{
    int character = getc(file);
    if (character != '\r')
        return character;
    character = getc(file);
    if (character != '\n' && character != EOF)
        ungetc(character, file);
    return '\n';
}

static bool read_line_with_any_ending(char *line, int size, FILE *file)
{
    int length = 0;
    for (int character = 0; character != '\n' && length < size - 1 && (character = read_character(file)) != EOF;)
        line[length++] = (char)character;
    line[text_normalize_spaces(line, length)] = '\0';
    return length > 0;
}

// inih's line reader. Strips comments, and indentation, which inih would parse as a continuation of the last value.
static char *read_next_line(char *line, int size, void *context)
{
    struct gdsio_job_parser *parser = context;
    if (parser->stopped || !read_line_with_any_ending(line, size, parser->file))
        return nullptr;
    parser->line_number++;
    bool complete = strchr(line, '\n') || feof(parser->file);
    for (char *cursor = line; (cursor = strchr(cursor, '#')); cursor++) {
        if (cursor == line || isspace((unsigned char)cursor[-1])) {
            for (int character = 0; !complete && character != '\n' && character != EOF;)
                character = read_character(parser->file);
            complete = true;
            *cursor = '\0';
            break;
        }
    }
    if (!complete || parser->line_number > MAX_LINE_COUNT) {
        report_diagnostic(parser, parser->line_number,
                          text_intern_format("expected at most %d lines of UTF-8 text, each of at most %d bytes",
                                             MAX_LINE_COUNT, size - 3));
        parser->stopped = true;
        return nullptr;
    }
    const char *start = line + strspn(line, " \t");
    parser->new_section |= *start == '[' || parser->line_number == 1;
    return memmove(line, start, strlen(start) + 1);
}

// Replaces $NAME and ${NAME} from the environment, and strips enclosing quotes.
[[nodiscard]] static bool expand_environment_variables(const char *text, char **expanded, struct error *err)
{
    static const char name_characters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    size_t length = strlen(text);
    bool quoted = length > 1 && strchr("\"'", *text) && text[length - 1] == *text;
    *expanded = xstrdup("");
    for (const char *cursor = text + quoted, *end = text + length - quoted; cursor < end;) {
        bool braced = cursor[0] == '$' && cursor[1] == '{';
        int name_length = *cursor == '$' ? (int)strspn(cursor + 1 + braced, name_characters) : 0;
        AUTO_FREE char *name = xasprintf("%.*s", name_length, cursor + 1 + braced);
        if (name_length > 0 && !getenv(name))
            return raise_usage_error(err, "$%s is not set", name);
        text_append(expanded, "", "%.*s", name_length > 0 ? -1 : 1, name_length > 0 ? getenv(name) : cursor);
        cursor += name_length > 0 ? 1 + name_length + braced + (braced && cursor[2 + name_length] == '}') : 1;
    }
    return true;
}

static const struct option_spec *find_option_by_key(option_table table, struct suggestion *suggestion)
{
    for (; table->name; table++) {
        if (!strcasecmp(table->name, suggestion->input))
            return table;
        suggestion_add_candidate(suggestion, table->name);
    }
    return nullptr;
}

[[nodiscard]] static bool set_job_file_key(struct gdsio_config *config, bool global, const char *key, const char *text,
                                           struct error *err)
{
    struct suggestion suggestion = {.input = key};
    const struct option_spec *job_option = find_option_by_key(gdsio_job_options, &suggestion),
                             *run_option = find_option_by_key(gdsio_run_options, &suggestion);
    if (!job_option && !run_option)
        return suggestion.best_match ? raise_usage_error(err, "no such key; did you mean %s?", suggestion.best_match)
                                     : raise_usage_error(err, "no such key");
    if (run_option && !global)
        return raise_usage_error(err, "this key is valid only in [global]");
    AUTO_FREE char *value = nullptr;
    void *object = run_option ? (void *)config : global ? &config->job_defaults : &config->jobs[config->job_count - 1];
    return expand_environment_variables(text, &value, err) &&
           gdsio_set_option(job_option ?: run_option, text_expand_home_directory(value), object, err);
}

static int handle_ini_entry(void *context, const char *section, const char *key, const char *text)
{
    struct gdsio_job_parser *parser = context;
    struct error cause;
    const char *name = section + strspn(section, " ");
    bool global = !*section || !strcasecmp(name, "global") || !strncasecmp(name, "global ", 7);
    if (!global && parser->new_section)
        gdsio_add_job(parser->config);
    parser->new_section = false;
    if (!set_job_file_key(parser->config, global, key, text, &cause))
        report_diagnostic(parser, parser->line_number, text_intern_format("%s: %s", key, cause.message));
    return true;
}

bool gdsio_read_job_file(const char *path, struct gdsio_config *config, struct error *err)
{
    struct gdsio_job_parser parser = {path, fopen(path, "re"), .config = config, .err = err};
    if (!parser.file)
        return raise_usage_error(err, "cannot read %s: %m", path);
    int error_line = ini_parse_stream(read_next_line, &parser, handle_ini_entry, &parser);
    bool ok = !ferror(parser.file) || raise_usage_error(err, "cannot read %s: %m", path);
    fclose(parser.file);
    if (error_line > 0)
        report_diagnostic(&parser, error_line, "expected [SECTION] or KEY=VALUE");
    return ok && parser.diagnostic_count == 0;
}
#else
bool gdsio_read_job_file(const char *path, struct gdsio_config *, struct error *err)
{
    return raise_unavailable_error(err, "this build cannot read %s; install the inih headers and rebuild", path);
}
#endif
