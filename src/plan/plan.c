#include "plan/plan.h"

#include "base/text.h"
#include "base/units.h"
#include "measure/registry.h"

#include <string.h>

static const char *const plan_keys[] = {"name", "description", "variables", "defaults", "steps", "job", nullptr};
static const char *const step_keys[] = {"name", "description", "command", "when", "expect", nullptr};

// A variable or option that the command line sets.
struct plan_override {
    const char *name, *text; // null once a variable has consumed it
    bool is_unused;          // from --set, and no step has accepted it yet
};

struct plan_parser {
    struct plan *plan;
    struct yaml_source *source;
    const struct yaml_tree *defaults;
    struct {
        LIST_MEMBERS(struct plan_override);
    } overrides;
    struct string_list benchmark_names; // null-terminated
    struct settings *known_options;     // the options of every benchmark
    struct string_map step_names;
    int step_lines[MAX_PLAN_STEPS]; // one per name
    size_t point_count;
};

static bool is_word_in_list(const char *word, const char *const *words)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

static struct string_list create_single_value(const char *text)
{
    struct string_list list = {};
    string_list_append(&list, text);
    return list;
}

static struct plan_override *find_override(const struct plan_parser *parser, const char *name)
{
    LIST_FOR_EACH(&parser->overrides, override)
        if (text_equals(override->name, name))
            return override;
    return nullptr;
}

static void set_override(struct plan_parser *parser, struct plan_override override)
{
    *(find_override(parser, override.name) ?: LIST_APPEND(&parser->overrides)) = override;
}

static void parse_set_assignment(struct plan_parser *parser, const char *assignment, const struct yaml_tree *declared)
{
    const char *equals = strchrnul(assignment, '=');
    const char *name = text_intern_format("%.*s", (int)(equals - assignment), assignment);
    struct suggestion suggestion = {.input = name};
    for (size_t i = 0; declared && declared->kind == YAML_TREE_MAP && i < declared->count; i++)
        suggestion_add_candidate(&suggestion, declared->items[i].key);
    const char *suggested_name = suggestion.best_match ?: settings_suggest_name(parser->known_options, name);
    if (!*equals || !equals[1])
        yaml_source_add_diagnostic(parser->source, 0, "--set takes NAME=VALUE, not '%s'", assignment);
    else if (yaml_tree_find_member(declared, name) || settings_find_option(parser->known_options, name))
        set_override(parser, (struct plan_override){name, equals + 1, .is_unused = true});
    else
        yaml_source_add_diagnostic(
            parser->source, 0, "--set: '%s' is neither a variable of the plan nor an option%s%s%s", name,
            suggested_name ? "; did you mean " : "", suggested_name ?: "", suggested_name ? "?" : "");
}

static void parse_variables(struct plan_parser *parser, const struct plan_inputs *inputs)
{
    struct yaml_source *source = parser->source;
    const struct yaml_tree *declared = yaml_tree_find_member(source->tree, "variables");
    for (const char *const *pair = inputs->options; *pair; pair += 2)
        set_override(parser, (struct plan_override){pair[0], pair[1]});
    for (const char *const *assignment = inputs->assignments; assignment && *assignment; assignment++)
        parse_set_assignment(parser, *assignment, declared);

    yaml_source_set_variable(source, "job-ranks", create_single_value(text_intern_format("%d", inputs->rank_count)));
    yaml_source_set_variable(source, "job-nodes", create_single_value(text_intern_format("%d", inputs->node_count)));
    size_t count = yaml_source_expect_map(source, declared, "variables") ? declared->count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct yaml_tree *member = &declared->items[i];
        struct plan_override *override = find_override(parser, member->key);
        struct string_list values = {};
        if (override) {
            values = create_single_value(override->text);
            *override = (struct plan_override){};
        } else if (member->kind == YAML_TREE_SCALAR && !*member->text) {
            yaml_source_add_diagnostic(source, member->line, "%s has no value; give it with --set %s=VALUE",
                                       member->key, member->key);
        } else {
            values = yaml_source_expand_list(source, member);
        }
        yaml_source_set_variable(source, member->key, values);
    }
}

// Returns member `key` of `step`, or else of the plan's defaults.
static const struct yaml_tree *get_member_or_default(const struct plan_parser *parser, const struct yaml_tree *step,
                                                     const char *key)
{
    return yaml_tree_find_member(step, key) ?: yaml_tree_find_member(parser->defaults, key);
}

static const struct benchmark *parse_step_command(struct plan_parser *parser, const struct yaml_tree *step)
{
    const struct yaml_tree *member = get_member_or_default(parser, step, "command");
    if (!member)
        yaml_source_add_diagnostic(parser->source, step->line,
                                   "the step has no command; add one, such as 'command: io'");
    const char *text = yaml_source_expand_scalar(parser->source, member);
    struct option_spec option = {.type = OPTION_CHOICE, .choices = parser->benchmark_names.items};
    struct error err;
    union option_value value;
    if (text && option_parse_value(&option, text, &value, &err))
        return registry_find_benchmark(option.choices[value.choice]);
    if (member && text)
        yaml_source_add_diagnostic(parser->source, member->line, "command: %s", err.message);
    return nullptr;
}

static void report_unknown_key(struct plan_parser *parser, const struct yaml_tree *member,
                               const struct settings *settings, const char *owner)
{
    const char *name = yaml_source_normalize_key(member->key);
    struct suggestion suggestion = {.input = name};
    for (const char *const *key = step_keys; *key; key++)
        suggestion_add_candidate(&suggestion, *key);
    for (size_t i = 0; i < settings->count; i++)
        suggestion_add_candidate(&suggestion, settings->entries[i].option->name);
    if (suggestion.best_match)
        yaml_source_add_diagnostic(parser->source, member->line, "%s has no option '%s'; did you mean %s?", owner,
                                   member->key, suggestion.best_match);
    else
        yaml_source_add_diagnostic(parser->source, member->line, "%s has no option '%s'; 'iohop %s --help' lists them",
                                   owner, member->key, settings == parser->known_options ? "COMMAND" : owner);
}

// "time" and "repeat" are mutually exclusive: setting either at a higher precedence clears both inherited values.
static void reset_stopping_options(struct settings *settings)
{
    settings_reset_option(settings, PARAM_TIME);
    settings_reset_option(settings, PARAM_REPEAT);
}

// The defaults may hold options of several commands, so a default that `command` lacks is ignored.
static void apply_option_map(struct plan_parser *parser, const struct yaml_tree *map, struct settings *settings,
                             const char *command)
{
    if (yaml_tree_find_member(map, PARAM_TIME) || yaml_tree_find_member(map, PARAM_REPEAT))
        reset_stopping_options(settings);
    AUTO_STRING_MAP(names); // distinct keys can normalize to the same name
    AUTO_FREE int *lines = xcalloc(map ? map->count : 0, sizeof *lines);
    for (size_t i = 0; map && i < map->count; i++) {
        const struct yaml_tree *member = &map->items[i];
        const char *name = yaml_source_normalize_key(member->key);
        int *line = &lines[string_map_add_key(&names, name)];
        if (*line)
            yaml_source_add_diagnostic(parser->source, member->line, "'%s' was already given on line %d; keep only one",
                                       name, *line);
        *line = member->line;
        if (settings_find_option(settings, name))
            yaml_source_apply_member(parser->source, settings, member);
        else if (map != parser->defaults && !is_word_in_list(name, step_keys))
            report_unknown_key(parser, member, settings, command);
    }
}

static void apply_overrides(struct plan_parser *parser, struct settings *settings, const char *operand)
{
    if (find_override(parser, PARAM_TIME) || find_override(parser, PARAM_REPEAT))
        reset_stopping_options(settings);
    LIST_FOR_EACH(&parser->overrides, override) {
        if (override->name && settings_find_option(settings, override->name)) {
            yaml_source_set_option(parser->source, 0, settings, override->name, &override->text, 1);
            override->is_unused = false;
        }
    }
    if (!operand || settings_is_explicit(settings, PARAM_FILE))
        return;
    // Store the absolute path, so that resuming from another working directory is detected as a change.
    const struct setting *directory = settings_find_option(settings, operand);
    AUTO_FREE char *absolute_path = realpath(directory->value_count ? directory->values[0].text : ".", nullptr);
    if (absolute_path)
        yaml_source_set_option(parser->source, 0, settings, operand, &(const char *){absolute_path}, 1);
}

static void parse_expectations(struct plan_parser *parser, const struct yaml_tree *member, struct plan_step *step)
{
    if (!member || (member->kind == YAML_TREE_LIST && member->count == 0))
        return;
    AUTO_FREE_LIST struct string_list texts = yaml_source_expand_list(parser->source, member);
    for (size_t i = 0; i < texts.count; i++) {
        struct error err;
        int line = member->count == texts.count ? member->items[i].line : member->line;
        struct expectation *expectation = LIST_APPEND(&step->expectations);
        if (!expectation_parse(texts.items[i], step->settings ?: parser->known_options, expectation, &err))
            yaml_source_add_diagnostic(parser->source, line, "expect: %s", err.message);
    }
}

static bool is_step_enabled(struct plan_parser *parser, const struct yaml_tree *when)
{
    const char *text = yaml_source_expand_scalar(parser->source, when);
    struct error err;
    bool enabled = true;
    if (text && !parse_boolean(text, &enabled, &err))
        yaml_source_add_diagnostic(parser->source, when->line, "when: %s", err.message);
    return enabled;
}

static const char *parse_step_name(struct plan_parser *parser, const struct yaml_tree *map, size_t index)
{
    const struct yaml_tree *member = yaml_tree_find_member(map, "name");
    const char *name = member ? yaml_source_expand_scalar(parser->source, member) : text_intern(map->key);
    name = name ?: text_intern_format("step %zu", index + 1);
    int line = (member ?: map)->line,
        *previous_line = &parser->step_lines[string_map_add_key(&parser->step_names, name)];
    if (*previous_line)
        yaml_source_add_diagnostic(parser->source, line, "line %d has a step named '%s' too; rename one",
                                   *previous_line, name);
    *previous_line = line;
    return name;
}

static void validate_sweep(struct plan_parser *parser, const struct plan_step *step)
{
    if (settings_is_explicit(step->settings, PARAM_TIME) && settings_is_explicit(step->settings, PARAM_REPEAT))
        yaml_source_add_diagnostic(parser->source, step->line, "time and repeat are mutually exclusive; give only one");
    bool was_within_limit = parser->point_count <= MAX_PLAN_POINTS;
    parser->point_count += MIN(settings_count_combinations(step->settings), MAX_PLAN_POINTS + 1);
    if (was_within_limit && parser->point_count > MAX_PLAN_POINTS)
        yaml_source_add_diagnostic(parser->source, step->line,
                                   "with '%s' the plan has more than %d points; shorten its lists", step->name,
                                   MAX_PLAN_POINTS);
}

static void free_step(struct plan_step *step)
{
    LIST_FOR_EACH(&step->expectations, expectation)
        expectation_free(expectation);
    free(step->expectations.items);
    settings_free(step->settings);
}

static void parse_step(struct plan_parser *parser, const struct yaml_tree *map, size_t index)
{
    if (!yaml_source_expect_map(parser->source, map, "a step"))
        return;
    size_t initial_diagnostic_count = parser->source->diagnostic_count;
    struct plan_step step = {parse_step_name(parser, map, index), map->line,
                             .benchmark = parse_step_command(parser, map)};
    bool enabled = is_step_enabled(parser, get_member_or_default(parser, map, "when"));
    struct settings *settings = step.settings = step.benchmark ? settings_create(step.benchmark->options) : nullptr;
    if (settings) {
        apply_option_map(parser, parser->defaults, settings, step.benchmark->name);
        apply_option_map(parser, map, settings, step.benchmark->name);
        apply_overrides(parser, settings, step.benchmark->operand_option);
    }
    parse_expectations(parser, get_member_or_default(parser, map, "expect"), &step);
    if (settings && enabled) {
        validate_sweep(parser, &step);
        step.is_valid =
            parser->source->diagnostic_count == initial_diagnostic_count && parser->point_count <= MAX_PLAN_POINTS;
        *LIST_APPEND(&parser->plan->steps) = step;
    } else {
        free_step(&step);
    }
}

static void parse_defaults(struct plan_parser *parser)
{
    const struct yaml_tree *defaults = yaml_tree_find_member(parser->source->tree, "defaults");
    parser->defaults = yaml_source_expect_map(parser->source, defaults, "defaults") ? defaults : nullptr;
    for (size_t i = 0; parser->defaults && i < defaults->count; i++) {
        const char *name = yaml_source_normalize_key(defaults->items[i].key);
        if (!is_word_in_list(name, step_keys) && !settings_find_option(parser->known_options, name))
            report_unknown_key(parser, &defaults->items[i], parser->known_options, "a step");
    }
}

// "steps" is a list, a map keyed by step name, or a single step.
static void parse_steps(struct plan_parser *parser)
{
    struct yaml_source *source = parser->source;
    const struct yaml_tree *steps = yaml_tree_find_member(source->tree, "steps");
    if (!steps || steps->count == 0)
        yaml_source_add_diagnostic(source, steps ? steps->line : 1,
                                   "the plan has no steps; list them under 'steps:', each like '- command: io'");
    else if (steps->count > MAX_PLAN_STEPS)
        yaml_source_add_diagnostic(source, steps->line, "a plan may have at most %d steps", MAX_PLAN_STEPS);
    else if (steps->items[0].kind == YAML_TREE_SCALAR && steps->kind == YAML_TREE_MAP)
        parse_step(parser, &(struct yaml_tree){YAML_TREE_MAP, steps->line, .count = steps->count, steps->items}, 0);
    else
        for (size_t i = 0; i < steps->count && parser->point_count <= MAX_PLAN_POINTS; i++)
            parse_step(parser, &steps->items[i], i);
    if (steps && parser->plan->steps.count == 0 && source->diagnostic_count == 0)
        yaml_source_add_diagnostic(source, steps->line, "'when' disables every step");
}

// Returns the "name" member, or else the file name without its extension.
static const char *parse_plan_name(struct yaml_source *source)
{
    const char *name = yaml_source_expand_scalar(source, yaml_tree_find_member(source->tree, "name"));
    const char *file = basename(source->path), *dot = strrchr(file, '.');
    return name ?: text_intern_format("%.*s", (int)(dot && dot > file ? dot - file : (ptrdiff_t)strlen(file)), file);
}

// Keys that start with "x-" or "." are ignored; they exist to hold YAML anchors.
static void validate_plan_keys(struct yaml_source *source)
{
    for (size_t i = 0; i < source->tree->count; i++) {
        const char *key = source->tree->items[i].key;
        struct error err;
        if (is_word_in_list(key, plan_keys) || *key == '.' || !strncmp(key, "x-", 2))
            continue;
        if (option_parse_value(&(struct option_spec){.type = OPTION_CHOICE, .choices = plan_keys}, key,
                               &(union option_value){}, &err))
            raise_usage_error(&err, "write '%s' in lower case", key);
        yaml_source_add_diagnostic(source, source->tree->items[i].line, "%s", err.message);
    }
}

bool plan_load(struct plan *plan, const char *name, const struct plan_inputs *inputs, struct error *err)
{
    *plan = (struct plan){};
    struct yaml_source *source = &plan->source;
    if (!yaml_source_open(source, name, "plan", err))
        return false;
    if (!yaml_source_expect_map(source, source->tree, "a plan, with its 'steps:',"))
        return yaml_source_report_diagnostics(source, false, err);

    struct plan_parser parser = {plan, source, .known_options = settings_create(nullptr)};
    const struct benchmark *benchmark;
    for (size_t i = 0; (benchmark = registry_get_benchmark(i)); i++) {
        if (!benchmark->summary)
            continue;
        string_list_append(&parser.benchmark_names, benchmark->name);
        for (const option_table *table = benchmark->options; *table; table++)
            settings_add_table(parser.known_options, *table);
    }
    string_list_append(&parser.benchmark_names, nullptr);
    validate_plan_keys(source);
    parse_variables(&parser, inputs);
    plan->name = parse_plan_name(source);
    parse_defaults(&parser);
    parse_steps(&parser);
    LIST_FOR_EACH(&parser.overrides, override)
        if (override->is_unused && source->diagnostic_count == 0)
            yaml_source_add_diagnostic(source, 0, "--set: no step of the plan has the option '%s'", override->name);
    free(parser.overrides.items);
    free(parser.benchmark_names.items);
    string_map_clear(&parser.step_names);
    settings_free(parser.known_options);
    return true;
}

void plan_free(struct plan *plan)
{
    LIST_FOR_EACH(&plan->steps, step)
        free_step(step);
    free(plan->steps.items);
    yaml_source_close(&plan->source);
}

static struct value format_setting_values(const struct setting *setting)
{
    AUTO_FREE_LIST struct string_list texts = {};
    for (size_t i = 0; i < setting->value_count; i++) {
        AUTO_FREE char *text = option_format_value(setting->option, setting->values[i]);
        string_list_append(&texts, text);
    }
    string_list_append(&texts, nullptr);
    return value_from_strings(texts.items);
}

// value_from_string() escapes invalid UTF-8, so that the record equals a saved one.
struct plan_record *plan_create_record(const struct plan *plan)
{
    struct plan_record *record = RECORD_CREATE(plan_record);
    LIST_FOR_EACH(&plan->steps, step) {
        struct plan_step_record *step_record = SCHEMA_APPEND(plan_step_record, &record->steps);
        step_record->name = value_from_string(step->name).text;
        step_record->command = step->benchmark->name;
        for (size_t i = 0; i < step->settings->count; i++) {
            const struct setting *setting = &step->settings->entries[i];
            if (setting->is_explicit)
                value_map_set(&step_record->options, setting->option->name, format_setting_values(setting));
        }
        LIST_FOR_EACH(&step->expectations, expectation)
            string_list_append(&step_record->expect, value_from_string(expectation->text).text);
    }
    return record;
}
