// iohop whatif: measures what the fixes for a profile's findings would save.
#include "advice/whatif.h"
#include "advice/whatif/launch.h"
#include "advice/whatif/replay_target.h"
#include "cli/command.h"
#include "machine/output.h"
#include "profile/open.h"

#define FIELD(name) offsetof(struct whatif_options, name)

static const struct option_spec whatif_options[] = {
    {"dir", OPTION_TEXT, FIELD(directory), "Run the trials in this directory instead of beside the program's files",
     .value_name = "DIR"},
    {"top", OPTION_COUNT, FIELD(max_findings), "The number of findings to test, costliest first", .default_text = "3",
     .min = 1, .max = 1000},
    {"time-limit", OPTION_SECONDS, FIELD(time_limit), "The limit on the total run time", .default_text = "30", .min = 1,
     .max = 86400},
    {"no-launch", OPTION_FLAG, FIELD(no_launch), "Never start mpirun; replay the calls of ranks with threads"},
    {},
};

[[nodiscard]] static struct profile *open_profile_operand(const struct invocation *invocation, struct error *err)
{
    if (invocation->operand_count != 1) {
        raise_usage_error(err, "whatif takes one profile or Darshan log, as in 'iohop whatif app.iohop'");
        return nullptr;
    }
    output_inherit_permissions(invocation->operands[0]);
    return profile_open(invocation->operands[0], err);
}

static int run_whatif_command(const struct invocation *invocation)
{
    struct whatif_options options;
    struct session_options session_options;
    struct session session;
    struct error err;
    settings_fill_struct(invocation->settings, whatif_options, &options);
    settings_fill_struct(invocation->settings, session_option_table, &session_options);
    struct profile *profile = open_profile_operand(invocation, &err);
    struct findings *findings = profile ? findings_analyze_profile(profile) : nullptr;
    output_restrict_stdout();
    // A session blocks signals, which the launcher must not inherit.
    if (findings && !options.no_launch && !session_options.dry_run)
        whatif_launch_ranks_if_needed(findings, &options, invocation->argv);
    bool ok = command_open_session(&session, invocation, nullptr, &err) &&
              group_reduce_status(session.world,
                                  findings && (!options.directory ||
                                               replay_target_validate_requested_directory(options.directory, &err)),
                                  &err) &&
              whatif_run_experiments(&session, findings, &options, &err);
    findings_free(findings);
    profile_free(profile);
    return command_close_session(&session, ok ? nullptr : &err);
}

const struct command whatif_command = {
    .name = "whatif",
    .summary = "Measure what each fix would save",
    .operands = "PROFILE",
    .details = "Replays the costliest findings of a profile or Darshan log in scratch files, as recorded and as fixed, "
               "and predicts the run time. The program's own files are never opened. To replay MPI-IO it starts "
               "mpirun, within the batch allocation or this host's CPUs.\n\n"
               "Examples:\n"
               "  iohop whatif app.iohop\n"
               "  iohop whatif app.iohop --dir /local/nvme\n"
               "  mpirun -n 16 iohop whatif app.iohop",
    .options = OPTION_TABLES(whatif_options, session_option_table),
    .run = run_whatif_command,
};
