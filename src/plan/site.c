#include "plan/site.h"

#include "plan/walltime.h"

#include <ctype.h>
#include <string.h>

#define FIELD(name) offsetof(struct slurm_site, name)

const struct option_spec slurm_site_option_table[] = {
    {"account", OPTION_TEXT, FIELD(account), "The Slurm account", .value_name = "NAME"},
    {"partition", OPTION_TEXT, FIELD(partition), "The Slurm partition", .value_name = "NAME"},
    {"nodes", OPTION_COUNT, FIELD(nodes), "Nodes in the job", .min = 1, .max = 1e6},
    {"ranks-per-node", OPTION_COUNT, FIELD(ranks_per_node), "Ranks on each node", .min = 1, .max = 2000},
    {"walltime", OPTION_TEXT, FIELD(walltime),
     "The job's time limit, as 1:30:00 or 90min; by default, twice the plan's estimate", .value_name = "TIME"},
    {},
};

static const struct option_spec file_option_table[] = {
    {"qos", OPTION_TEXT, FIELD(qos)},
    {"constraint", OPTION_TEXT, FIELD(constraint)},
    {"cpus-per-rank", OPTION_COUNT, FIELD(cpus_per_rank), .min = 1, .max = 1e5},
    {"gpus-per-node", OPTION_COUNT, FIELD(gpus_per_node), .max = 1024},
    {"exclusive", OPTION_FLAG, FIELD(exclusive), .default_text = "yes"},
    {"warning", OPTION_SECONDS, FIELD(warning_seconds), .min = 1, .max = 65535},
    {"sbatch-flags", OPTION_TEXT_LIST, FIELD(sbatch_flags)},
    {"modules", OPTION_TEXT_LIST, FIELD(modules)},
    {"environment", OPTION_TEXT_LIST, FIELD(environment)},
    {"launcher", OPTION_TEXT, FIELD(launcher), .default_text = "srun"},
    {"launcher-flags", OPTION_TEXT_LIST, FIELD(launcher_flags)},
    {},
};

static const option_table site_option_tables[] = {slurm_site_option_table, file_option_table, nullptr};

static bool is_environment_assignment(const char *text)
{
    const char *cursor = text;
    while (isalnum((unsigned char)*cursor) || *cursor == '_')
        cursor++;
    return cursor > text && !isdigit((unsigned char)*text) && *cursor == '=';
}

// Shell quoting protects any value in the script's commands, but an #SBATCH directive cannot contain a newline.
static void validate_text_setting(struct yaml_source *source, int line, const struct setting *setting)
{
    const struct option_spec *option = setting->option;
    for (size_t i = 0; option->type >= OPTION_TEXT && i < setting->value_count; i++) {
        const char *text = setting->values[i].text;
        struct error err;
        if (strpbrk(text, "\n\r"))
            yaml_source_add_diagnostic(source, line, "%s must be one line", option->name);
        else if (option->field_offset == FIELD(walltime) && !walltime_parse(text, &(double){}, &err))
            yaml_source_add_diagnostic(source, line, "%swalltime: %s", line ? "" : "--", err.message);
        else if (option->field_offset == FIELD(environment) && !is_environment_assignment(text))
            yaml_source_add_diagnostic(source, line, "environment takes NAME: VALUE, not '%s'", text);
        else if (option->field_offset == FIELD(sbatch_flags) && *text != '-')
            yaml_source_add_diagnostic(source, line, "sbatch-flags takes flags such as --mem=0, not '%s'", text);
    }
}

static void parse_settings_map(struct yaml_source *source, const struct yaml_tree *map, const char *label,
                               struct settings *settings)
{
    size_t count = yaml_source_expect_map(source, map, label) ? map->count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct yaml_tree *member = &map->items[i];
        const struct setting *setting = settings_find_option(settings, yaml_source_normalize_key(member->key));
        yaml_source_apply_member(source, settings, member);
        if (setting)
            validate_text_setting(source, member->line, setting);
    }
}

static void parse_job_section(struct plan *plan, struct settings *settings)
{
    parse_settings_map(&plan->source, yaml_tree_find_member(plan->source.tree, "job"), "job", settings);
}

static void apply_command_line(struct yaml_source *source, const struct settings *command_line,
                               struct settings *settings)
{
    for (const struct option_spec *option = slurm_site_option_table; option->name; option++) {
        if (!settings_is_explicit(command_line, option->name))
            continue;
        AUTO_FREE char *text = option_format_value(option, settings_find_option(command_line, option->name)->values[0]);
        yaml_source_set_option(source, 0, settings, option->name, &(const char *){text}, 1);
        validate_text_setting(source, 0, settings_find_option(settings, option->name));
    }
}

bool slurm_site_load(struct slurm_site *site, const char *name, struct plan *plan, const struct settings *command_line,
                     struct error *err)
{
    *site = (struct slurm_site){.settings = settings_create(site_option_tables)};
    struct yaml_source source;
    bool ok = yaml_source_open(&source, name, "site", err);
    if (ok) {
        parse_settings_map(&source, source.tree, "a site file", site->settings);
        parse_job_section(plan, site->settings);
        apply_command_line(&source, command_line, site->settings);
        ok = yaml_source_report_diagnostics(&source, true, err);
    }
    yaml_source_close(&source);
    settings_fill_struct(site->settings, slurm_site_option_table, site);
    settings_fill_struct(site->settings, file_option_table, site);
    site->nodes = MAX(site->nodes, 1);
    site->ranks_per_node = MAX(site->ranks_per_node, 1);
    return ok;
}

void slurm_validate_job_section(struct plan *plan)
{
    struct settings *settings = settings_create(site_option_tables);
    parse_job_section(plan, settings);
    settings_free(settings);
}
