// The methodology section: the command line that reproduces each run, and the properties of its system.
#include "report/page/results_sections.h"

#include "advice/machine_facts.h"

static void add_command_line(struct page *page, const struct run_record *run)
{
    AUTO_FREE char *command = run->ranks > 1 ? xasprintf("mpirun -n %jd", (intmax_t)run->ranks) : nullptr;
    LIST_FOR_EACH(&run->command, argument) {
        AUTO_FREE char *quoted = text_quote_for_shell(*argument);
        text_append(&command, " ", "%s", quoted);
    }
    if (command)
        page_add_text(page, STYLE_COMMAND, "%s", command);
}

static void add_system_table(struct page *page, const struct results_run *run)
{
    AUTO_CLEAR_FACTS struct machine_facts facts = {};
    machine_facts_add_value(&facts, "started", run->start->started ?: "-");
    FOR_EACH_POINTER(&run->records, record)
        machine_facts_add_record(&facts, record);
    struct report_table *table = table_create_with_columns(",");
    for (size_t i = 0; i < facts.names.count; i++) {
        table_add_text_cell(table, facts.names.keys[i]);
        table_add_list_cell(table, (const char **)facts.values[i].keys, facts.values[i].count);
    }
    page_add_table(page, table);
}

void page_add_method_section(struct page *page, const struct results_view *results)
{
    page_begin_section(page, "How it was measured");
    page_add_text(page, STYLE_PLAIN,
                  "Unless its parameters specify otherwise, each point ran until steady state or its time limit, "
                  "writes were synced, reads used a cold cache, and a sample of the data was verified. "
                  "The elapsed time is that of the slowest rank. The command below reproduces the run.");
    LIST_FOR_EACH(&results->runs, run) {
        if (results->runs.count > 1)
            page_add_text(page, STYLE_HEADING, "%s", run->name);
        add_command_line(page, run->start);
        add_system_table(page, run);
    }
}
