// iohop compare: what changed between two results files, or two profiles.
#include "advice/compare.h"
#include "advice/point_match.h"
#include "cli/command.h"
#include "cli/input.h"
#include "report/compare_text.h"

#include <string.h>

struct compare_options {
    const char *tolerance;
    bool json;
};

static const struct option_spec compare_options[] = {
    {"tolerance", OPTION_TEXT, offsetof(struct compare_options, tolerance), "The minimum relative change to report",
     .default_text = "5%", .value_name = "PERCENT"},
    {"json", OPTION_FLAG, offsetof(struct compare_options, json), "Print records, as JSON Lines, instead of the table"},
    {},
};

// A number without '%' is also a percentage, except between 0 and 1, where it could be a fraction.
[[nodiscard]] static bool parse_tolerance(const char *text, double *fraction, struct error *err)
{
    char *end;
    double percent = strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    if (end == text || !(percent >= 0 && percent <= 1e6) || (*unit && strcmp(unit, "%") != 0))
        return raise_usage_error(err, "--tolerance: '%s' is not a percentage; write it like 5%%", text);
    if (!*unit && percent > 0 && percent < 1)
        return raise_usage_error(err, "--tolerance is ambiguous; write %g%% or %g%%", 100 * percent, percent);
    *fraction = percent / 100;
    return true;
}

// Whether the runs share no point because they measure different things, not because the new one ended early.
static bool are_runs_unrelated(const struct comparison *comparison, const struct record_list *new_records)
{
    if (comparison->changes.count > 0 || comparison_count_missing_points(comparison) < comparison->only_old.count)
        return false;
    return comparison->only_old.count == 0 || (comparison->only_new.count > 0 && match_is_run_complete(new_records));
}

// Returns the exit status.
static int compare_inputs(char **paths, const struct report_input *old, const struct report_input *new,
                          double tolerance, bool json)
{
    if (old->jobs || new->jobs) {
        print_notice("%s contains several jobs; specify one", paths[!old->jobs]);
        return EXIT_USAGE;
    }
    if (!old->profile != !new->profile) {
        print_notice("%s is a profile and %s contains results; compare two profiles or two results files",
                     paths[!old->profile], paths[!old->results]);
        return EXIT_USAGE;
    }
    AUTO_CLEAR_COMPARISON struct comparison comparison = old->profile
                                                             ? compare_profiles(old->profile, new->profile, tolerance)
                                                             : compare_results(old->results, new->results, tolerance);
    (json ? comparison_write_json : comparison_print_text)(&comparison, stdout);
    if (!old->profile && are_runs_unrelated(&comparison, new->results)) {
        fflush(stdout);
        print_notice("no point was measured with the same parameters in both, so nothing was compared");
        return EXIT_USAGE;
    }
    return comparison_has_regression(&comparison) ? EXIT_EXPECTATION_FAILED : EXIT_OK;
}

static int run_compare_command(const struct invocation *invocation)
{
    struct compare_options options = {};
    settings_fill_struct(invocation->settings, compare_options, &options);
    struct loaded_input inputs[2] = {};
    struct error err;
    double tolerance = 0;
    bool ok = parse_tolerance(options.tolerance, &tolerance, &err) &&
              (invocation->operand_count == 2 ||
               raise_usage_error(&err, "specify two results files or two profiles, the old one first"));
    for (int i = 0; ok && i < 2; i++)
        ok = input_load_paths(&invocation->operands[i], 1, GROUP_AUTO, RESULTS_DISCARD_SOURCE, &inputs[i], &err);
    int status =
        ok ? compare_inputs(invocation->operands, &inputs[0].content, &inputs[1].content, tolerance, options.json)
           : error_print(&err);
    input_free(&inputs[0]);
    input_free(&inputs[1]);
    return status;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "Show the significant changes between two runs or profiles",
    .operands = "OLD NEW",
    .details = "Points are matched by their parameters. A change is reported only if it exceeds both the noise and "
               "the tolerance, and a point is unchanged only if its confidence interval excludes a loss beyond the "
               "tolerance. The exit status is 3 if a point is worse, fails or is missing from NEW, or if its outcome "
               "is unknown and its estimate lost over 20%.",
    .options = OPTION_TABLES(compare_options),
    .run = run_compare_command,
};
