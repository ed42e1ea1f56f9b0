#include "compat/rvs_summary.h"

#include "report/table.h"

#include <ctype.h>

constexpr int TABLE_WIDTH = 69; // between the borders

static void print_rule(char character)
{
    char rule[TABLE_WIDTH];
    printf("+%.*s+\n", TABLE_WIDTH, (char *)memset(rule, character, sizeof rule));
}

static void print_heading(const char *title, char rule_character)
{
    int indent = (TABLE_WIDTH - (int)strlen(title)) / 2;
    printf("|%*s%-*s|\n", indent, "", TABLE_WIDTH - indent, title);
    print_rule(rule_character);
}

static void print_action_row(const char *name, const char *module, const char *result)
{
    print_escaped_line(stdout, "| %-32s | %-14s | %-14s  |", name, module, result);
}

void rvs_print_summary(const struct rvs_outcome_list *outcomes, const struct device_list *devices)
{
    print_rule('=');
    print_heading("ROCm Validation Suite (RVS) Summary", '=');
    print_heading("System Overview", '-');
    printf("| %-32s | %-32s |\n", "RVS version", "iohop " IOHOP_VERSION);
    printf("| %-32s | %-32zu |\n", "GPUs", devices->count);
    print_rule('=');
    print_action_row("Action Name", "Module", "Result");
    print_rule('=');
    LIST_FOR_EACH(outcomes, outcome) {
        AUTO_FREE char *module = xstrdup(outcome->action->module_name);
        for (char *cursor = module; *cursor; cursor++)
            *cursor = (char)toupper((unsigned char)*cursor);
        const char *result = outcome->has_passed ? "PASS" : "FAIL";
        print_action_row(outcome->action->name, module, outcome->action->module == RVS_OTHER ? "SKIPPED" : result);
    }
    print_rule('-');
}
