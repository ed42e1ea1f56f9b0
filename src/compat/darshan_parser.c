// The command line compatible with darshan-parser.
#include "base/memory.h"
#include "compat/compat.h"
#include "compat/darshan_cli.h"
#include "compat/darshan_lines.h"
#include "compat/darshan_totals.h"

#include <byteswap.h>

constexpr int SHOW_SUMS = SHOW_TOTAL | SHOW_PERF | SHOW_FILES;

// darshan-parser corrupts some columns when it upgrades an old record. Existing scripts depend on its output, so this
// command prints the same values; all other reports use the correct ones.
static const struct darshan_parser_bug {
    enum darshan_module_id module;
    uint32_t first_version, last_version;
    const char *first_column;
    int column_count;
    enum : uint8_t { BUG_ZEROED, BUG_NOT_BYTE_SWAPPED } kind;
} upstream_bugs[] = {
    {DARSHAN_POSIX, 2, 2, "F_FASTEST_RANK_TIME", 2, BUG_ZEROED},
    {DARSHAN_POSIX, 2, 3, "F_VARIANCE_RANK_TIME", 2, BUG_ZEROED},
    {DARSHAN_POSIX, 1, 3, "F_META_TIME", 3, BUG_NOT_BYTE_SWAPPED},
};

constexpr int UPSTREAM_BUG_COUNT = COUNT_OF(upstream_bugs);

// Sets `first_columns[i]` to the first column affected by bug i in this module, or -1, and prints a warning.
static void find_and_report_upstream_bugs(const struct darshan_cursor *cursor, int first_columns[UPSTREAM_BUG_COUNT])
{
    bool warned = false;
    for (int i = 0; i < UPSTREAM_BUG_COUNT; i++) {
        const struct darshan_parser_bug *bug = &upstream_bugs[i];
        bool applies = cursor->module == &darshan_modules[bug->module] && cursor->version >= bug->first_version &&
                       cursor->version <= bug->last_version && (bug->kind == BUG_ZEROED || cursor->log->byte_swapped);
        first_columns[i] = applies ? darshan_find_column_index(cursor->module, bug->first_column) : -1;
        for (int j = 0; applies && j < bug->column_count; j++, warned = true)
            printf("%s %s_%s",
                   warned ? "," : "\n# WARNING: darshan-parser misreads these in this log, and so does this front:",
                   cursor->module->prefix, cursor->module->columns[first_columns[i] + j].name);
    }
    if (warned)
        puts("\n# 'iohop report' reads the log correctly.");
}

static void emulate_upstream_bugs(struct darshan_record *record, const int first_columns[UPSTREAM_BUG_COUNT])
{
    for (int i = 0; i < UPSTREAM_BUG_COUNT; i++)
        for (int j = 0; first_columns[i] >= 0 && j < upstream_bugs[i].column_count; j++) {
            int64_t *bits = &record->values[first_columns[i] + j].integer;
            *bits = upstream_bugs[i].kind == BUG_ZEROED ? 0 : (int64_t)bswap_64(*bits);
        }
}

static bool has_module_totals(int module)
{
    return module == DARSHAN_POSIX || module == DARSHAN_MPIIO || module == DARSHAN_STDIO;
}

static void print_column_headings()
{
    puts("\n#<module>\t<rank>\t<record id>\t<counter>\t<value>\t<file name>\t<mount pt>\t<fs type>");
}

[[nodiscard]] static bool print_counter_records(struct darshan_cursor *cursor, int flags)
{
    int bug_columns[UPSTREAM_BUG_COUNT];
    find_and_report_upstream_bugs(cursor, bug_columns);
    if (flags & SHOW_BASE)
        print_column_headings();
    struct darshan_totals *totals = flags & SHOW_SUMS ? darshan_totals_create(cursor) : nullptr;
    for (struct darshan_record record; darshan_read_record(cursor, &record);) {
        emulate_upstream_bugs(&record, bug_columns);
        if (flags & SHOW_BASE)
            darshan_print_record(cursor, &record);
        if (totals)
            darshan_totals_add_record(totals, &record);
    }
    bool valid = darshan_close_cursor(cursor);
    if (totals)
        darshan_totals_print_and_free(totals, valid ? flags : 0);
    return valid;
}

[[nodiscard]] static bool print_module(const struct darshan_log *log, int module, int flags, struct error *err)
{
    if (!darshan_cli_print_module_heading(log, module, flags, err))
        return false;
    if (!darshan_has_module(log, module))
        return true;
    struct darshan_cursor cursor = darshan_open_cursor(log, module, err);
    if (cursor.module->columns)
        return print_counter_records(&cursor, has_module_totals(module) ? flags : flags & ~SHOW_SUMS);
    print_column_headings();
    if (module == DARSHAN_LUSTRE)
        darshan_print_layouts(&cursor);
    else
        darshan_print_heatmaps(&cursor);
    return darshan_close_cursor(&cursor);
}

[[nodiscard]] static bool print_counter_modules(const struct darshan_log *log, int flags, struct error *err)
{
    flags |= flags & SHOW_SUMS ? 0 : SHOW_BASE;
    bool empty = true;
    for (int module = 0; module < DARSHAN_SLOT_COUNT; module++) {
        bool is_dxt = module == DARSHAN_DXT_POSIX || module == DARSHAN_DXT_MPIIO;
        empty &= !darshan_has_module(log, module);
        if (is_dxt || !(darshan_has_module(log, module) || darshan_is_module_partial(log, module)))
            continue;
        if (module >= DARSHAN_MODULE_COUNT || !darshan_modules[module].version)
            printf("\n# The %s module is skipped.\n", darshan_get_module_name(module));
        else if ((flags & SHOW_BASE || has_module_totals(module)) && !print_module(log, module, flags, err))
            return false;
    }
    if (empty)
        puts("\n# no module data available.");
    return true;
}

int darshan_parser_run_command(int argc, char **argv)
{
    static const struct option options[] = {{"base", no_argument, nullptr, SHOW_BASE},
                                            {"total", no_argument, nullptr, SHOW_TOTAL},
                                            {"perf", no_argument, nullptr, SHOW_PERF},
                                            {"file", no_argument, nullptr, SHOW_FILES},
                                            {"all", no_argument, nullptr, SHOW_BASE | SHOW_SUMS | SHOW_INCOMPLETE},
                                            DARSHAN_COMMON_OPTIONS};
    static const struct darshan_cli cli = {
        "darshan-parser",
        "  --base             Every counter of every record (the default)\n"
        "  --total            Each module's counters, summed\n"
        "  --perf             Each module's I/O time and bandwidth, by its slowest rank\n"
        "  --file             File counts by access type\n"
        "  --all              All of the above and below\n",
        options,
        print_counter_modules,
    };
    return darshan_cli_run_parser(&cli, argc, argv);
}
