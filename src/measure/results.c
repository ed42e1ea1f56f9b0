#include "measure/results.h"

#include "base/text.h"

#include <errno.h>

static const char *skip_bom_and_whitespace(const char *line)
{
    line += strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return line + strspn(line, " \t\r\n");
}

// If `text` starts as records do after another program has rewritten them, returns the cause and the remedy.
static const char *diagnose_rewritten_records(const char *text)
{
    if (!strncmp(text, "\xff\xfe{", 3))
        return "is UTF-16; convert it with: iconv -f UTF-16 -t UTF-8";
    text = skip_bom_and_whitespace(text);
    // NOLINTNEXTLINE(*ArrayBound): the text is terminated
    const char *next = *text ? skip_bom_and_whitespace(text + 1) : text;
    if (*text == '[' && (*next == '{' || !*next))
        return "is a JSON array, but results have one record on each line; convert it with: jq -c '.[]'";
    if (*text == '{' && !*next)
        return "has indented JSON, but results have one record on each line; convert it with: jq -c .";
    return nullptr;
}

bool results_is_recognized_file(const char *path)
{
    char header[256] = "";
    FILE *file = fopen(path, "re");
    bool read = file && fread(header, 1, sizeof header - 1, file) > 0;
    if (file)
        fclose(file);
    // NOLINTNEXTLINE(*ArrayBound): the string is null-terminated
    return read && (*skip_bom_and_whitespace(header) == '{' || diagnose_rewritten_records(header));
}

[[nodiscard]] static bool validate_run_record(const struct run_record *run, const char *path, struct error *err)
{
    if (!run || !(run->format >= 1))
        return raise_usage_error(err, "%s is not an iohop results file: it does not start with a run record", path);
    if (run->format > RESULTS_FORMAT_VERSION)
        return raise_usage_error(err, "%s has results format %.0f, newer than this iohop's %d; upgrade iohop", path,
                                 run->format, RESULTS_FORMAT_VERSION);
    return true;
}

struct results_reader {
    const char *path;
    enum results_source source;
    struct record_list *records;
    size_t line_number;
    const struct record *last;
};

// `is_unterminated` allows a line to be incomplete, as it is if the writer was killed.
[[nodiscard]] static bool read_record(struct results_reader *reader, const char *line, bool is_unterminated,
                                      struct error *err)
{
    const char *path = reader->path;
    errno = 0;
    struct record *record = record_parse_line(line, reader->source == RESULTS_KEEP_SOURCE);
    if (!record && errno == ENOMEM)
        return raise_error(err, "cannot read %s: out of memory at line %zu", path, reader->line_number);
    const char *diagnosis = record || reader->last ? nullptr : diagnose_rewritten_records(line);
    if (diagnosis)
        return raise_usage_error(err, "%s %s", path, diagnosis);
    if (!record && !is_unterminated && strstr(line, "\u00a0"))
        return raise_usage_error(err, "%s:%zu: JSON allows no no-break space between values; use plain spaces", path,
                                 reader->line_number);
    const struct run_record *run = RECORD_AS(run_record, record);
    if ((!reader->last || run) && !validate_run_record(run, path, err)) {
        record_free(record);
        return false;
    }
    if (!record)
        return is_unterminated ||
               raise_usage_error(err, "%s is corrupt: line %zu is not a record", path, reader->line_number);
    record->source_path = path;
    record_list_append(reader->records, record);
    reader->last = record;
    return true;
}

[[nodiscard]] static bool read_records(FILE *file, const char *path, enum results_source source,
                                       struct record_list *records, struct error *err)
{
    struct results_reader reader = {path, source, records};
    AUTO_FREE char *buffer = nullptr;
    size_t capacity = 0;
    while (getline(&buffer, &capacity, file) > 0) {
        // A lone CR ends a line too.
        for (char *rest = buffer, *line; (line = strsep(&rest, "\r"));) {
            reader.line_number += line == buffer || *line != '\n';
            const char *content = skip_bom_and_whitespace(line);
            // NOLINTNEXTLINE(*ArrayBound): the string is null-terminated
            if (*content && !read_record(&reader, content, !rest && feof(file), err))
                return false;
        }
    }
    // NOLINTNEXTLINE(*unix.Malloc): AUTO_FREE frees the buffer
    if (!feof(file)) // ENOMEM does not set the error flag
        return raise_usage_error(err, "cannot read %s: %m", path);
    if (reader.last && reader.last->type != RECORD_END)
        print_notice("%s is incomplete: its run was killed or is still in progress", path);
    return reader.last || raise_usage_error(err, "%s is empty", path);
}

bool results_load_file(const char *path, enum results_source source, struct record_list *records, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return raise_usage_error(err, "cannot open %s: %m", path);
    bool ok = read_records(file, text_intern(path), source, records, err);
    fclose(file);
    return ok;
}
