#include "plan/yaml_source.h"

#include "base/text.h"
#include "machine/install.h"
#include "machine/output.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_PRINTED_DIAGNOSTICS = 100;

static char *get_bundled_path(const char *kind, const char *name)
{
    return install_resolve_path(text_intern_format("share/iohop/%ss/%s.yaml", kind, name));
}

const char *yaml_source_list_bundled_names(const char *kind)
{
    AUTO_FREE char *pattern = get_bundled_path(kind, "*");
    AUTO_FREE char *names = xstrdup("");
    glob_t matches = {};
    glob(pattern, 0, nullptr, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *name = strrchr(matches.gl_pathv[i], '/') + 1;
        text_append(&names, ", ", "%.*s", (int)(strlen(name) - strlen(".yaml")), name);
    }
    globfree(&matches);
    return text_intern(names);
}

static bool is_existing_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool yaml_source_open(struct yaml_source *source, const char *name, const char *kind, struct error *err)
{
    bool is_bundled = !is_existing_file(name) && !strchr(name, '/');
    *source = (struct yaml_source){is_bundled ? get_bundled_path(kind, name) : xstrdup(name)};
    if (is_bundled && !is_existing_file(source->path))
        return raise_usage_error(err, "'%s' is neither a file nor a bundled %s (%s)", name, kind,
                                 yaml_source_list_bundled_names(kind));
    output_protect_input(source->path);
    source->tree = yaml_tree_load(source->path, err);
    return source->tree;
}

void yaml_source_close(struct yaml_source *source)
{
    free(source->path);
    yaml_tree_free(source->tree);
    for (size_t i = 0; i < source->variable_names.count; i++)
        free(source->variables[i].items);
    free(source->variables);
    free(source->diagnostics);
    string_map_clear(&source->variable_names);
    string_map_clear(&source->messages);
}

void yaml_source_add_diagnostic(struct yaml_source *source, int line, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *message = line ? xasprintf("%s:%d: %s", source->path, line, text) : xstrdup(text);
    source->diagnostic_count++;
    size_t count = source->messages.count;
    if (string_map_add_new_key(&source->messages, message))
        *APPEND(source->diagnostics, count) = (struct yaml_diagnostic){line, source->messages.count - 1};
}

static int compare_diagnostics(const void *left, const void *right)
{
    const struct yaml_diagnostic *a = left, *b = right;
    return a->line - b->line ?: (int)a->message_index - (int)b->message_index;
}

bool yaml_source_report_diagnostics(struct yaml_source *source, bool print, struct error *err)
{
    struct yaml_diagnostic *diagnostics = source->diagnostics;
    size_t count = source->messages.count;
    if (count == 0)
        return true;
    qsort(diagnostics, count, sizeof *diagnostics, compare_diagnostics);
    for (size_t i = 0; print && i < MIN(count - 1, MAX_PRINTED_DIAGNOSTICS); i++)
        print_notice("%s", source->messages.keys[diagnostics[i].message_index]);
    if (count - 1 > MAX_PRINTED_DIAGNOSTICS)
        return raise_usage_error(err, "%s has %zu more errors", source->path, count - MAX_PRINTED_DIAGNOSTICS);
    return raise_usage_error(err, "%s", source->messages.keys[diagnostics[count - 1].message_index]);
}

bool yaml_source_expect_map(struct yaml_source *source, const struct yaml_tree *tree, const char *label)
{
    if (!tree)
        return false;
    bool is_map = tree->kind == YAML_TREE_MAP || (tree->kind == YAML_TREE_SCALAR && !*tree->text);
    if (!is_map)
        yaml_source_add_diagnostic(source, tree->line, "%s must be lines of the form 'key: value'", label);
    return is_map;
}

void yaml_source_set_variable(struct yaml_source *source, const char *name, struct string_list values)
{
    size_t count = source->variable_names.count, index = string_map_add_key(&source->variable_names, name);
    struct string_list *variable = index == count ? APPEND(source->variables, count) : &source->variables[index];
    free(variable->items);
    *variable = values;
}

// Returns a borrowed list, which is empty after an error.
static struct string_list resolve_variable(struct yaml_source *source, int line, const char *start, size_t length)
{
    AUTO_FREE char *name = xasprintf("%.*s", (int)length, start);
    ptrdiff_t index = string_map_find_key(&source->variable_names, name);
    if (index >= 0) {
        source->diagnostic_count += source->variables[index].count == 0; // its declaration has the message
        return source->variables[index];
    }
    struct suggestion suggestion = {.input = name};
    for (size_t i = 0; i < source->variable_names.count; i++)
        if (source->variables[i].count > 0)
            suggestion_add_candidate(&suggestion, source->variable_names.keys[i]);
    if (suggestion.best_match)
        yaml_source_add_diagnostic(source, line, "there is no variable %s; did you mean ${%s}?", name,
                                   suggestion.best_match);
    else
        yaml_source_add_diagnostic(source, line, "there is no variable %s; declare it under 'variables:'", name);
    return (struct string_list){};
}

static const char *find_variable_reference(const struct yaml_source *source, const char *text)
{
    const char *start = source->variables ? strstr(text, "${") : nullptr;
    return start && strchr(start, '}') ? start : nullptr;
}

// Expansion is not recursive: substituted values are not scanned for ${NAME} again.
static char *expand_variables(struct yaml_source *source, int line, const char *text)
{
    AUTO_FREE char *expanded = xstrdup("");
    for (const char *start; strlen(expanded) <= MAX_VALUE_BYTES && (start = find_variable_reference(source, text));) {
        bool escaped = start > text && start[-1] == '$';
        text_append(&expanded, "", "%.*s", (int)(start - text), text);
        text = escaped ? start + 1 : strchr(start, '}') + 1;
        if (escaped)
            continue;
        struct string_list values = resolve_variable(source, line, start + 2, text - start - 3);
        if (values.count == 0)
            return nullptr;
        for (size_t i = 0; i < values.count && strlen(expanded) <= MAX_VALUE_BYTES; i++)
            text_append(&expanded, "", "%s%s", i ? "," : "", values.items[i]);
    }
    if (strlen(expanded) + strlen(text) <= MAX_VALUE_BYTES)
        return xasprintf("%s%s", expanded, text);
    yaml_source_add_diagnostic(source, line, "a value may have at most %d bytes", MAX_VALUE_BYTES);
    return nullptr;
}

static void append_expanded_values(struct yaml_source *source, const struct yaml_tree *item, const char *key,
                                   struct string_list *texts)
{
    if (item->kind != YAML_TREE_SCALAR) {
        yaml_source_add_diagnostic(source, item->line, "expected a scalar value; if it contains a colon, quote it");
        return;
    }
    // A value that is exactly one ${NAME} expands to all elements of that variable.
    const char *text = item->text;
    size_t length = strlen(text);
    if (!key && find_variable_reference(source, text) == text && strchr(text, '}') == text + length - 1) {
        struct string_list values = resolve_variable(source, item->line, text + 2, length - 3);
        LIST_FOR_EACH(&values, value)
            *LIST_APPEND(texts) = *value;
        return;
    }
    AUTO_FREE char *expanded = expand_variables(source, item->line, text);
    AUTO_FREE char *pair = key && expanded ? xasprintf("%s=%s", key, expanded) : nullptr;
    if (expanded)
        string_list_append(texts, pair ?: expanded);
}

struct string_list yaml_source_expand_list(struct yaml_source *source, const struct yaml_tree *value)
{
    size_t initial_diagnostic_count = source->diagnostic_count;
    struct string_list texts = {};
    if (value->kind == YAML_TREE_SCALAR && *value->text)
        append_expanded_values(source, value, nullptr, &texts);
    for (size_t i = 0; i < value->count && texts.count <= MAX_LIST_LENGTH; i++)
        append_expanded_values(source, &value->items[i], value->kind == YAML_TREE_MAP ? value->items[i].key : nullptr,
                               &texts);
    if (texts.count > MAX_LIST_LENGTH)
        yaml_source_add_diagnostic(source, value->line, "a list may have at most %d values", MAX_LIST_LENGTH);
    if (texts.count == 0 && source->diagnostic_count == initial_diagnostic_count)
        yaml_source_add_diagnostic(source, value->line, "%s has no value; give one, or remove the line", value->key);
    if (source->diagnostic_count != initial_diagnostic_count)
        texts.count = 0;
    return texts;
}

const char *yaml_source_expand_scalar(struct yaml_source *source, const struct yaml_tree *value)
{
    AUTO_FREE_LIST struct string_list texts = value ? yaml_source_expand_list(source, value) : (struct string_list){};
    if (texts.count > 1)
        yaml_source_add_diagnostic(source, value->line, "%s takes one value, not a list", value->key);
    return texts.count == 1 ? texts.items[0] : nullptr;
}

const char *yaml_source_normalize_key(const char *key)
{
    AUTO_FREE char *name = xstrdup(key + strspn(key, "-"));
    for (char *cursor = name; (cursor = strchr(cursor, '_'));)
        *cursor = '-';
    return text_intern(name);
}

void yaml_source_set_option(struct yaml_source *source, int line, struct settings *settings, const char *name,
                            const char *const *texts, size_t text_count)
{
    const struct setting *setting = settings_find_option(settings, name);
    const char *dashes = line ? "" : "--";
    if (setting && text_count > 1 && !setting->option->sweepable && setting->option->type != OPTION_TEXT_LIST) {
        yaml_source_add_diagnostic(source, line, "%s%s takes one value, not a list", dashes, name);
        return;
    }
    struct error err;
    settings_reset_option(settings, name);
    const char *value_name = setting ? setting->option->value_name : nullptr;
    bool is_path = text_equals(value_name, "DIR") || text_equals(value_name, "FILE") || text_equals(value_name, "PATH");
    for (size_t i = 0; i < text_count; i++)
        if (!settings_set_option(settings, name, is_path ? text_expand_home_directory(texts[i]) : texts[i], &err))
            yaml_source_add_diagnostic(source, line, "%s%s: %s", dashes, name, err.message);
    for (size_t i = 0; is_path && i < setting->value_count; i++)
        output_protect_input(setting->values[i].text);
}

void yaml_source_apply_member(struct yaml_source *source, struct settings *settings, const struct yaml_tree *member)
{
    const char *name = yaml_source_normalize_key(member->key);
    const struct setting *setting = settings_find_option(settings, name);
    if (setting && member->kind == YAML_TREE_MAP && setting->option->type != OPTION_TEXT_LIST) {
        yaml_source_add_diagnostic(source, member->line, "%s takes a value or a list, not 'key: value'", name);
        return;
    }
    AUTO_FREE_LIST struct string_list texts = yaml_source_expand_list(source, member);
    yaml_source_set_option(source, member->line, settings, name, texts.items, texts.count);
}
