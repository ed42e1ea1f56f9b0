#include "plan/run.h"

#include "base/text.h"
#include "machine/launcher.h"
#include "plan/batch.h"
#include "plan/campaign.h"
#include "plan/resume.h"
#include "report/formats.h"

#include <string.h>

// Each is shorthand for --set NAME=VALUE, and so stays a string until a step parses it.
static const struct option_spec step_option_table[] = {
    {"dir", OPTION_TEXT, .help = "Directory for storage steps (default: the current one)", .value_name = "DIR"},
    {"size", OPTION_TEXT, .help = "Every step's --size", .value_name = "BYTES,..."},
    {"volume", OPTION_TEXT, .help = "Every step's --volume", .value_name = "BYTES"},
    {"time", OPTION_TEXT, .help = "Every step's --time", .value_name = "TIME"},
    {"repeat", OPTION_TEXT, .help = "Every step's --repeat", .value_name = "N"},
    {"verify", OPTION_TEXT, .help = "Every step's --verify", .value_name = "NAME"},
    {"numa", OPTION_TEXT, .help = "Every step's --numa", .value_name = "NODE"},
    {"gpu", OPTION_TEXT, .help = "Every step's --gpu", .value_name = "N"},
    {"backend", OPTION_TEXT, .help = "Every step's --backend", .value_name = "NAME"},
    {},
};

struct run_options {
    const struct invocation *invocation;
    const char *plan_name;                                     // the first operand
    const char *step_options[2 * COUNT_OF(step_option_table)]; // name and text of those given, null-terminated
    const char *const *assignments;
    const char *arguments; // both of those as shell-quoted arguments, each preceded by a space
    bool resume, sbatch, submit;
    int64_t job_count;
    const char *site;
    struct session_options session;
};

#define FIELD(name) offsetof(struct run_options, name)

static const struct option_spec plan_option_table[] = {
    {"set", OPTION_TEXT_LIST, FIELD(assignments),
     "Set one of the plan's variables, or else that option in every step that has it", .value_name = "NAME=VALUE"},
    {"resume", OPTION_FLAG, FIELD(resume),
     "Resume the run in the -o file, or else this plan's newest run in the current directory"},
    {},
};

static const struct option_spec batch_option_table[] = {
    {"sbatch", OPTION_FLAG, FIELD(sbatch), "Print a Slurm batch script that runs the plan"},
    {"submit", OPTION_FLAG, FIELD(submit), "Submit that script; -o names a directory for its files"},
    {"jobs", OPTION_COUNT, FIELD(job_count), "Submit this many independent repeats", .default_text = "1", .min = 1,
     .max = 1000},
    {"site", OPTION_TEXT, FIELD(site), "A site file, or generic or expanse (default: $IOHOP_SITE, else generic)",
     .value_name = "FILE"},
    {},
};

const option_table plan_option_tables[] = {plan_option_table,  step_option_table,       session_option_table,
                                           batch_option_table, slurm_site_option_table, nullptr};

// Fills `step_options` and `arguments`.
static void collect_plan_arguments(const struct settings *settings, struct run_options *options)
{
    AUTO_FREE char *arguments = xstrdup("");
    const char **pair = options->step_options;
    for (const struct option_spec *option = step_option_table; option->name; option++) {
        const struct setting *setting = settings_find_option(settings, option->name);
        if (!setting->is_explicit)
            continue;
        *pair++ = option->name;
        *pair++ = setting->values[0].text;
        AUTO_FREE char *quoted = text_quote_for_shell(setting->values[0].text);
        text_append(&arguments, "", " --%s %s", option->name, quoted);
    }
    for (const char *const *assignment = options->assignments; assignment && *assignment; assignment++) {
        AUTO_FREE char *quoted = text_quote_for_shell(*assignment);
        text_append(&arguments, "", " --set %s", quoted);
    }
    options->arguments = text_intern(arguments);
}

[[nodiscard]] static bool load_plan(struct plan *plan, const struct run_options *options, int rank_count,
                                    int node_count, struct error *err)
{
    plan_free(plan);
    return plan_load(plan, options->plan_name,
                     &(struct plan_inputs){options->assignments, options->step_options, rank_count, node_count}, err);
}

// The plan is loaded twice: its `job` section sets the job size, which its steps may use as ${job-ranks}.
static int run_plan_as_batch_jobs(const struct run_options *options)
{
    struct plan plan = {};
    struct slurm_site site = {};
    struct error err;
    struct slurm_batch batch = {&plan, &site, options->arguments, options->resume, options->session.force};
    const char *site_name = options->site ?: getenv("IOHOP_SITE") ?: "generic";
    bool ok = load_plan(&plan, options, 1, 1, &err) &&
              slurm_site_load(&site, site_name, &plan, options->invocation->settings, &err) &&
              load_plan(&plan, options, (int)(site.nodes * site.ranks_per_node), (int)site.nodes, &err);
    if (ok)
        slurm_validate_job_section(&plan);
    ok = ok && yaml_source_report_diagnostics(&plan.source, true, &err) &&
         (options->submit && !options->session.dry_run
              ? batch_submit_jobs(&batch, (int)options->job_count, options->session.output, &err)
              : batch_print_script(&batch, options->session.output, stdout, &err));
    settings_free(site.settings);
    plan_free(&plan);
    return ok ? EXIT_OK : error_print(&err);
}

// Each rank reads the plan itself, and ranks with different plans would deadlock.
[[nodiscard]] static bool verify_same_plan_on_all_ranks(const struct plan *plan, const struct group *world,
                                                        struct error *err)
{
    AUTO_FREE_RECORD struct plan_record *record = plan_create_record(plan);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const char *operand = plan->steps.items[i].benchmark->operand_option;
        if (operand) // symbolic links may resolve differently on each node
            value_map_set(&record->steps.items[i].options, operand, (struct value){});
    }
    AUTO_FREE char *line = record_serialize_line(&record->record);
    uint64_t local_hash = plan->source.diagnostic_count;
    for (const char *cursor = line; *cursor; cursor++)
        local_hash = 31 * local_hash + (unsigned char)*cursor;
    uint64_t root_hash = local_hash;
    group_broadcast_bytes(world, &root_hash, sizeof root_hash, 0);
    return group_reduce_status(world,
                               local_hash == root_hash ||
                                   raise_usage_error(err, "%s differs from the plan on rank 0", plan->source.path),
                               err);
}

// Determines the file to resume, and loads its records, if any, into `saved`. Rank 0 only.
[[nodiscard]] static bool prepare_resume(const struct run_options *options, const struct plan *plan, int rank_count,
                                         struct record_list *saved, struct error *err)
{
    const char *operand = options->invocation->operands[1];
    const char *path = operand ?: options->session.output ?: resume_find_newest_run(plan->name);
    if (!path)
        return raise_usage_error(err, "the current directory has no saved run of %s; name its file with -o",
                                 plan->name);
    bool is_new_run = !operand && !resume_has_records(path);
    if (is_new_run)
        print_notice("%s has nothing to resume, so the plan starts from its beginning", path);
    return (is_new_run || resume_load_run(path, plan, rank_count, saved, err)) &&
           settings_set_options(options->invocation->settings, SETTINGS("output", path, "force", "yes"), err);
}

[[nodiscard]] static bool begin_or_resume_session(struct session *session, const struct plan *plan,
                                                  struct record_list *saved, struct error *err)
{
    session->is_resumable = true;
    if (group_reduce_max(session->world, saved->count > 0) == 0) {
        if (!session_begin_run(session, err))
            return false;
        session_add_record(session, &campaign_create_plan_record(plan)->record);
        return true;
    }
    if (!session_resume_run(session, saved, err))
        return false;
    if (session->world->rank == 0)
        print_notice("resuming %s, which has %zu finished point(s)", session->path, session->finished_points.count);
    return true;
}

static void report_interruption(struct session *session, const struct run_options *options)
{
    AUTO_FREE char *plan = text_quote_for_shell(options->plan_name);
    AUTO_FREE char *path = text_quote_for_shell(session->path ?: "FILE");
    struct error err;
    raise_error(&err, "interrupted before the last step finished; to resume%s: iohop run %s%s -o %s --resume",
                getenv("SLURM_JOB_ID") ? ", in a job of this size or with --submit" : "", plan, options->arguments,
                path);
    session_report_error(session, &err);
}

[[nodiscard]] static bool prepare_campaign(struct plan *plan, const struct session *session,
                                           const struct run_options *options, struct record_list *saved,
                                           struct error *err)
{
    const struct group *world = session->world;
    if (!group_reduce_status(world, load_plan(plan, options, world->size, world->node_count, err), err) ||
        !verify_same_plan_on_all_ranks(plan, world, err))
        return false;
    slurm_validate_job_section(plan);
    campaign_dry_run_steps(plan, session);
    return yaml_source_report_diagnostics(&plan->source, world->rank == 0, err) &&
           group_reduce_status(
               world, !options->resume || world->rank != 0 || prepare_resume(options, plan, world->size, saved, err),
               err);
}

static int run_plan_locally(const struct run_options *options)
{
    struct plan plan = {};
    struct session session;
    struct error err;
    AUTO_CLEAR_RECORDS struct record_list saved = {};

    // The output file depends on the plan, so the first session has none.
    bool ok = session_open(&session, (struct session_options){}, options->invocation->argv, nullptr, &err) &&
              prepare_campaign(&plan, &session, options, &saved, &err);
    if (ok) {
        session_free(&session);
        ok = command_open_session(&session, options->invocation, "run", &err) &&
             begin_or_resume_session(&session, &plan, &saved, &err) && campaign_run_steps(&plan, &session, &err);
    }
    if (ok && !session.options.dry_run && session_is_interrupted(&session))
        report_interruption(&session, options);
    bool print_estimates = ok && session.options.dry_run && !session.options.json && session.world->rank == 0;
    int status = command_close_session(&session, ok ? nullptr : &err);
    if (print_estimates)
        campaign_print_estimates(&plan, stdout);
    plan_free(&plan);
    return status;
}

[[nodiscard]] static bool validate_run_options(const struct run_options *options, struct error *err)
{
    bool in_batch = options->sbatch || options->submit;
    const struct invocation *invocation = options->invocation;
    if (!options->plan_name)
        return raise_usage_error(err, "run needs a plan: a YAML file, or one of %s",
                                 yaml_source_list_bundled_names("plan"));
    if (invocation->operand_count > 1 + (options->resume && !in_batch && !options->session.output))
        return raise_usage_error(err, "run takes one plan, but also got '%s'; set a variable with --set NAME=VALUE",
                                 invocation->operands[invocation->operand_count - 1]);
    if (options->resume && options->session.force)
        return raise_usage_error(err, "--resume continues a file and --force replaces it; give only one");
    if (options->resume && in_batch && !options->session.output)
        return raise_usage_error(err, "--resume with --sbatch or --submit needs -o to name the saved run");
    const struct report_format *format = report_find_format(nullptr, options->session.output, err);
    if ((options->resume || in_batch) && strcmp(format->name, "text") != 0 && strcmp(format->name, "json") != 0)
        return raise_usage_error(err, "only records can be resumed, so -o cannot name a report here; name a "
                                      ".jsonl file, and the HTML report is saved next to it");
    if (options->job_count > 1 && !options->submit)
        return raise_usage_error(err, "--jobs needs --submit");
    for (const struct option_spec *option = slurm_site_option_table; option->name && !in_batch; option++)
        if (settings_is_explicit(invocation->settings, option->name) || options->site)
            return raise_usage_error(err, "--%s needs --sbatch or --submit", options->site ? "site" : option->name);
    return true;
}

int plan_run_command(const struct invocation *invocation)
{
    struct run_options options = {invocation, invocation->operands[0]};
    settings_fill_struct(invocation->settings, plan_option_table, &options);
    settings_fill_struct(invocation->settings, batch_option_table, &options);
    settings_fill_struct(invocation->settings, session_option_table, &options.session);
    collect_plan_arguments(invocation->settings, &options);
    struct error err;
    if (!validate_run_options(&options, &err)) {
        launcher_exit_unless_rank_zero(EXIT_USAGE);
        return error_print(&err);
    }
    return (options.sbatch || options.submit ? run_plan_as_batch_jobs : run_plan_locally)(&options);
}
