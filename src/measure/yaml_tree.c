#include "measure/yaml_tree.h"

#include "base/memory.h"
#include "base/string_map.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <yaml.h>

// The anchors of a file, or the keys of one map.
struct yaml_symbols {
    struct string_map names;
    struct yaml_tree *trees; // one per name; their contents are borrowed
};

struct yaml_loader {
    const char *path;
    const char *bytes;
    yaml_parser_t parser;
    yaml_event_t event;
    struct yaml_symbols anchors;
    struct yaml_tree merge_sources; // owns the values of "<<" keys, which are not part of the tree
    size_t node_count, text_bytes;
    struct error *err;
};

// Returns the tree of `name`, which is zeroed if the name is new.
static struct yaml_tree *add_symbol(struct yaml_symbols *symbols, const char *name)
{
    size_t count = symbols->names.count, index = string_map_add_key(&symbols->names, name);
    return index == count ? APPEND(symbols->trees, count) : &symbols->trees[index];
}

static void free_symbols(struct yaml_symbols *symbols)
{
    string_map_clear(&symbols->names);
    free(symbols->trees);
}

static void free_tree_contents(struct yaml_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        free_tree_contents(&tree->items[i]);
    free(tree->items);
    free(tree->key);
    free(tree->text);
}

void yaml_tree_free(struct yaml_tree *tree)
{
    if (tree)
        free_tree_contents(tree);
    free(tree);
}

const struct yaml_tree *yaml_tree_find_member(const struct yaml_tree *map, const char *key)
{
    for (size_t i = 0; map && map->kind == YAML_TREE_MAP && i < map->count; i++)
        if (!strcmp(map->items[i].key, key))
            return &map->items[i];
    return nullptr;
}

static int get_current_line(const struct yaml_loader *loader)
{
    return (int)loader->event.start_mark.line + 1;
}

#define raise_error_at_line(loader, line, format, ...) \
    raise_usage_error((loader)->err, "%s:%d: " format, (loader)->path, line __VA_OPT__(, ) __VA_ARGS__)

// Appends a hint, since libyaml's message names the expected token but seldom the fix.
static bool raise_syntax_error(struct yaml_loader *loader)
{
    static const struct {
        const char *problem, *advice;
        bool at_start; // report the line where the construct starts, not where parsing failed
    } hints[] = {
        {"expected comment or line break", "put quotes around a value that starts with > or |"},
        {"expected ',' or", "close the bracket, and inside one put quotes around ${NAME}"},
        {"expected ':'", "write 'key: value', with a plain space after the colon", true},
        {"mapping values are not", "put quotes around a value with ': ' in it; or else check this "
                                   "line's indentation, and the space after the colon above"},
        {"expected key", "check the indentation, and that quotes enclose a whole value"},
        {"expected '-'", "check the indentation"},
        {"cannot start any token", "remove it, or put quotes around the value"},
        {"unexpected end of stream", "close the quote", true},
    };
    const yaml_parser_t *parser = &loader->parser;
    int line = (int)parser->problem_mark.line + 1;
    const char *problem = parser->problem ?: "not YAML";
    if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
        return raise_error_at_line(loader, line, "YAML allows no tab here; use spaces");
    if (parser->buffer.pointer && *parser->buffer.pointer == '`')
        return raise_error_at_line(loader, line, "a backtick cannot start a value; remove Markdown's code fences");
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strstr(problem, hints[i].problem))
            return raise_error_at_line(loader, hints[i].at_start ? (int)parser->context_mark.line + 1 : line, "%s; %s",
                                       problem, hints[i].advice);
    return raise_error_at_line(loader, line, "%s", problem);
}

[[nodiscard]] static bool read_next_event(struct yaml_loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(&loader->parser, &loader->event))
        return true;
    if (parser->error == YAML_READER_ERROR) {
        int line = 1;
        for (size_t offset = 0; offset < parser->problem_offset; offset++)
            line += loader->bytes[offset] == '\n';
        return raise_error_at_line(loader, line, "%s; save the file as UTF-8 text", parser->problem);
    }
    return raise_syntax_error(loader);
}

// Counts one node against the limits. Aliases count at their expanded size, or a small file could exhaust memory.
[[nodiscard]] static bool account_node(struct yaml_loader *loader, int depth, const char *text)
{
    loader->text_bytes += text ? strlen(text) : 0;
    if (depth > YAML_MAX_DEPTH)
        return raise_error_at_line(loader, get_current_line(loader), "nested more than %d levels deep", YAML_MAX_DEPTH);
    return (++loader->node_count <= YAML_MAX_NODES && loader->text_bytes <= 4 * YAML_MAX_FILE_BYTES) ||
           raise_error_at_line(loader, get_current_line(loader), "too large: more than %d values or %d MiB of text",
                               YAML_MAX_NODES, 4 * YAML_MAX_FILE_BYTES >> 20);
}

// Does not modify the key and line of `destination`.
[[nodiscard]] static bool copy_tree(struct yaml_loader *loader, const struct yaml_tree *source,
                                    struct yaml_tree *destination, int depth)
{
    if (!account_node(loader, depth, source->text))
        return false;
    destination->kind = source->kind;
    destination->text = source->text ? xstrdup(source->text) : nullptr;
    for (const struct yaml_tree *item = source->items; item && item < source->items + source->count; item++) {
        struct yaml_tree *copy = APPEND(destination->items, destination->count);
        *copy = (struct yaml_tree){.line = item->line, .key = item->key ? xstrdup(item->key) : nullptr};
        if ((item->key && !account_node(loader, depth, item->key)) || !copy_tree(loader, item, copy, depth + 1))
            return false;
    }
    return true;
}

[[nodiscard]] static bool read_node(struct yaml_loader *loader, struct yaml_tree *tree, int depth);

[[nodiscard]] static bool read_list(struct yaml_loader *loader, struct yaml_tree *list, int depth)
{
    while (read_next_event(loader)) {
        if (loader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct yaml_tree *item = APPEND(list->items, list->count);
        item->line = get_current_line(loader);
        if (!read_node(loader, item, depth + 1))
            return false;
    }
    return false;
}

// Copies into `map` the members of `source`, a map or a list of maps, whose keys are not yet in `keys`.
[[nodiscard]] static bool merge_members(struct yaml_loader *loader, struct yaml_tree *map, struct yaml_symbols *keys,
                                        const struct yaml_tree *source, int depth)
{
    if (source->kind == YAML_TREE_SCALAR)
        return raise_error_at_line(loader, source->line, "'<<' takes a map or a list of maps");
    for (const struct yaml_tree *item = source->items; item && item < source->items + source->count; item++) {
        if (source->kind == YAML_TREE_LIST) {
            if (!merge_members(loader, map, keys, item, depth))
                return false;
        } else if (string_map_find_key(&keys->names, item->key) < 0) {
            add_symbol(keys, item->key);
            struct yaml_tree *member = APPEND(map->items, map->count);
            *member = (struct yaml_tree){.line = item->line, .key = xstrdup(item->key)};
            if (!account_node(loader, depth, item->key) || !copy_tree(loader, item, member, depth + 1))
                return false;
        }
    }
    return true;
}

// The value of '<<' is kept in loader->merge_sources, since anchors may point into it.
[[nodiscard]] static bool read_members(struct yaml_loader *loader, struct yaml_tree *map, struct yaml_symbols *keys,
                                       int depth)
{
    struct yaml_tree merged = {YAML_TREE_MAP};
    while (read_next_event(loader)) {
        int line = get_current_line(loader);
        if (loader->event.type == YAML_MAPPING_END_EVENT)
            return merge_members(loader, map, keys, &merged, depth);
        if (loader->event.type != YAML_SCALAR_EVENT)
            return raise_error_at_line(loader, line, "a key must be a scalar");
        const char *key = (const char *)loader->event.data.scalar.value;
        struct yaml_tree *symbol = add_symbol(keys, key);
        if (symbol->line)
            return raise_error_at_line(loader, line, "'%s' was already given on line %d; keep only one", key,
                                       symbol->line);
        symbol->line = line;
        bool is_merge_key = !strcmp(key, "<<");
        struct yaml_tree *parent = is_merge_key ? &loader->merge_sources : map;
        struct yaml_tree member = {.line = line, .key = xstrdup(key)};
        bool ok = read_next_event(loader) && read_node(loader, &member, depth + 1);
        *APPEND(parent->items, parent->count) = member;
        if (!ok)
            return false;
        merged = is_merge_key ? member : merged;
    }
    return false;
}

[[nodiscard]] static bool read_map(struct yaml_loader *loader, struct yaml_tree *map, int depth)
{
    struct yaml_symbols keys = {};
    bool ok = read_members(loader, map, &keys, depth);
    free_symbols(&keys);
    return ok;
}

[[nodiscard]] static bool read_scalar(struct yaml_loader *loader, struct yaml_tree *tree)
{
    tree->text = xstrdup((const char *)loader->event.data.scalar.value);
    return strlen(tree->text) == loader->event.data.scalar.length ||
           raise_error_at_line(loader, get_current_line(loader), "a value cannot contain a NUL character");
}

// Reads the node that starts at the current event.
[[nodiscard]] static bool read_node(struct yaml_loader *loader, struct yaml_tree *tree, int depth)
{
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const char *alias = (const char *)event->data.alias.anchor;
        ptrdiff_t index = string_map_find_key(&loader->anchors.names, alias);
        return index >= 0 ? copy_tree(loader, &loader->anchors.trees[index], tree, depth)
                          : raise_error_at_line(loader, get_current_line(loader),
                                                "no anchor &%s is complete before the alias *%s", alias, alias);
    }
    tree->kind = event->type == YAML_SCALAR_EVENT           ? YAML_TREE_SCALAR
                 : event->type == YAML_SEQUENCE_START_EVENT ? YAML_TREE_LIST
                                                            : YAML_TREE_MAP;
    const yaml_char_t *label = tree->kind == YAML_TREE_SCALAR ? event->data.scalar.anchor
                               : tree->kind == YAML_TREE_LIST ? event->data.sequence_start.anchor
                                                              : event->data.mapping_start.anchor;
    AUTO_FREE char *anchor = label ? xstrdup((const char *)label) : nullptr;
    bool ok = account_node(loader, depth, nullptr) && (tree->kind == YAML_TREE_SCALAR ? read_scalar(loader, tree)
                                                       : tree->kind == YAML_TREE_LIST ? read_list(loader, tree, depth)
                                                                                      : read_map(loader, tree, depth));
    if (ok && anchor)
        *add_symbol(&loader->anchors, anchor) = *tree;
    return ok;
}

// The event sequence is STREAM_START, then DOCUMENT_START, a node and DOCUMENT_END per document, then STREAM_END.
[[nodiscard]] static bool read_single_document(struct yaml_loader *loader, struct yaml_tree *root)
{
    root->line = 1;
    for (bool found = false; read_next_event(loader);) {
        const yaml_event_t *event = &loader->event;
        if (event->type == YAML_STREAM_END_EVENT) {
            root->text = found ? root->text : xstrdup("");
            return true;
        }
        bool empty = event->type == YAML_SCALAR_EVENT && event->data.scalar.length == 0;
        if (empty || event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
            event->type == YAML_DOCUMENT_END_EVENT)
            continue;
        if (found)
            return raise_error_at_line(loader, get_current_line(loader), "a second document starts here; join the two");
        found = true;
        root->line = get_current_line(loader);
        if (!read_node(loader, root, 1))
            return false;
    }
    return false;
}

[[nodiscard]] static bool read_file(const char *path, char *bytes, size_t *size, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    *size = file ? fread(bytes, 1, YAML_MAX_FILE_BYTES + 1, file) : 0;
    bool ok = (file && !ferror(file)) || raise_usage_error(err, "cannot read %s: %m", path);
    if (file)
        fclose(file);
    return ok && (*size <= YAML_MAX_FILE_BYTES ||
                  raise_usage_error(err, "%s is larger than %d MiB", path, YAML_MAX_FILE_BYTES >> 20));
}

struct yaml_tree *yaml_tree_load(const char *path, struct error *err)
{
    AUTO_FREE char *bytes = xcalloc(1, YAML_MAX_FILE_BYTES + 1);
    size_t size;
    if (!read_file(path, bytes, &size, err))
        return nullptr;
    if (!memchr(bytes, '\0', size)) // libyaml also reads UTF-16
        size = text_normalize_spaces(bytes, size);
    struct yaml_loader loader = {path, bytes, .err = err};
    struct yaml_tree *root = xcalloc(1, sizeof *root);
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)bytes, size);
    bool ok = read_single_document(&loader, root);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    free_symbols(&loader.anchors);
    free_tree_contents(&loader.merge_sources);
    if (ok)
        return root;
    yaml_tree_free(root);
    return nullptr;
}
