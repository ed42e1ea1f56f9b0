// Fuzzes expectations: parses each input line and evaluates it against fixed points.
#include "fuzz.h"

#include "advice/expectation.h"
#include "measure/registry.h"

static const char *const point_lines[] = {
    // NOLINTNEXTLINE(readability-redundant-parentheses): they silence -Wstring-concatenation
    ("{'type':'point','status':'ok','params':{'op':'read','size':4096},'bytes_per_s':4e8,"
     "'ops_per_s':1e5,'ceiling':8e9,'latency_ns':{'mean':1e4,'p50':9e3,'p99':5e4,'max':1e6}}"),
    "{'type':'point','status':'ok','params':{'op':'write','size':1048576},'bytes_per_s':2e9}",
    "{'type':'point','status':'failed','params':{'op':'mixed'},'reason':'synthetic'}"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_copy_string(data, size);
    AUTO_CLEAR_RECORDS struct record_list records = {};
    AUTO_FREE_LIST struct point_list points = {};
    for (size_t i = 0; i < COUNT_OF(point_lines); i++) {
        record_list_append(&records, record_parse_line(point_lines[i], false));
        point_list_append(&points, RECORD_AS(point, records.items[i]));
    }
    struct settings *settings = settings_create(registry_find_benchmark(TEST_IO)->options);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct expectation expectation;
        struct error err;
        if (expectation_parse(line, settings, &expectation, &err))
            record_free(expectation_evaluate_step(&expectation, "step", &points));
        else
            error_print(&err);
        expectation_free(&expectation);
    }
    settings_free(settings);
    return 0;
}
