// Fuzzes a results file through every format that needs no plug-in, and every command that evaluates saved records.
#include "fuzz.h"

#include "measure/results.h"

// The last run is compared with the runs before it. A single run (offset 0) is compared with itself.
static size_t find_last_run_offset(const char *text)
{
    const char *last = text;
    for (const char *cursor = text; (cursor = strstr(cursor, "\n{\"type\":\"run\""));)
        last = ++cursor;
    return last - text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_copy_string(data, size);
    size_t split = find_last_run_offset(text);
    AUTO_FREE char *old = xstrdup(fuzz_write_file("old.jsonl", data, split ?: size));
    char *new = fuzz_write_file("new.jsonl", data + split, size - split);
    if (!results_is_recognized_file(old) || RUN_IOHOP("report", old) != EXIT_OK)
        return 0;
    for (const char *const *format = CHOICES("text", "json", "csv", "html", "prometheus"); *format; format++)
        RUN_IOHOP("report", "--format", (char *)*format, split ? fuzz_get_directory() : new);
    RUN_IOHOP("compare", old, new);
    RUN_IOHOP("check", "--from", new, "--baseline", old);
    RUN_IOHOP("check", "--from", new, "--json");
    return 0;
}
