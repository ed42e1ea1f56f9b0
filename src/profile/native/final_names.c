#include "profile/native/final_names.h"

#include "base/memory.h"
#include "profile/model.h"
#include "profile/native/entry_iterator.h"

#include <stdio.h>
#include <string.h>

// A file or directory. A rename changes one node, which moves all the nodes below it.
struct name_node {
    uint32_t parent; // NO_INDEX for the first component, which is empty in an absolute path
    uint32_t component;
};

// Events at the same time are applied in this order.
enum name_event_kind : uint8_t { EVENT_NAME, EVENT_DELETED_NAME, EVENT_UNLINK, EVENT_RENAME, EVENT_EXCHANGE };

struct name_event {
    int64_t ns;
    enum name_event_kind kind;
    uint32_t file, new_file; // indices of file entries
};

struct name_replay {
    struct final_names *names;
    size_t event_count, slot_count;
    struct name_event *events;
    char **paths;         // for each file entry, with links resolved
    uint32_t *slot_nodes; // for each key of names->slots, the node that has this parent and name now, or NO_INDEX
};

struct file_entry_fields file_entry_get_fields(const struct entry_header *entry)
{
    const struct file_entry *file = (const void *)entry;
    bool has_times = entry->type == ENTRY_FILE;
    const char *path = has_times ? file->strings : (const char *)entry + FILE_V1_STRINGS_OFFSET;
    return (struct file_entry_fields){path,
                                      entry_get_next_string(path),
                                      file->rolled_up,
                                      file->device,
                                      file->alignment,
                                      has_times ? file->named_ns : 0,
                                      has_times ? file->unlinked_ns : 0};
}

void link_table_add_entry(struct link_table *table, const struct link_entry *entry)
{
    size_t count = table->links.count;
    if (string_map_add_new_key(&table->links, entry->strings))
        *APPEND(table->targets, count) = xstrdup(entry_get_next_string(entry->strings));
}

void link_table_clear(struct link_table *table)
{
    for (size_t i = 0; i < table->links.count; i++)
        free(table->targets[i]);
    free(table->targets);
    string_map_clear(&table->links);
    *table = (struct link_table){};
}

// Returns the index of the longest link among the directories of `path`, or -1.
static ptrdiff_t find_directory_link(const struct link_table *table, const char *path)
{
    ptrdiff_t index = -1;
    AUTO_FREE char *directory = table->links.count ? xstrdup(path) : nullptr;
    for (char *slash; directory && index < 0 && (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        index = string_map_find_key(&table->links, directory);
    }
    return index;
}

char *link_table_resolve_path(const struct link_table *table, const char *path)
{
    ptrdiff_t index = find_directory_link(table, path);
    if (index < 0)
        return xstrdup(path);
    const char *target = table->targets[index]; // NOLINT(*NullDereference): an empty table has no index
    return xasprintf("%s%s", strcmp(target, "/") ? target : "", path + strlen(table->links.keys[index]));
}

static void add_event(struct name_replay *replay, struct name_event event, int64_t wall_ns)
{
    if (!ckd_add(&event.ns, event.ns, wall_ns))
        *APPEND(replay->events, replay->event_count) = event;
}

// Invalid entries are skipped here, and reported when the profile is read.
static void collect_entry(struct name_replay *replay, const struct entry_header *entry, struct link_table *links,
                          size_t first_file, int64_t wall_ns)
{
    size_t *file_count = &replay->names->file_count;
    if (entry->type == ENTRY_LINK) {
        link_table_add_entry(links, (const void *)entry);
    } else if (entry->type == ENTRY_FILE || entry->type == ENTRY_FILE_V1) {
        struct file_entry_fields file = file_entry_get_fields(entry);
        struct name_event event = {file.named_ns, EVENT_NAME, *file_count};
        if (file.named_ns < 0)
            event = (struct name_event){~file.named_ns, EVENT_DELETED_NAME, *file_count};
        add_event(replay, event, wall_ns);
        if (file.unlinked_ns)
            add_event(replay, (struct name_event){file.unlinked_ns, EVENT_UNLINK, *file_count}, wall_ns);
        *APPEND(replay->paths, *file_count) = link_table_resolve_path(links, file.path);
    } else if (entry->type == ENTRY_NAME_CHANGE) {
        const struct name_change_entry *change = (const void *)entry;
        struct name_event event = {change->start_ns, change->is_exchange ? EVENT_EXCHANGE : EVENT_RENAME,
                                   first_file + change->old_file, first_file + change->new_file};
        if (MAX(change->old_file, change->new_file) < *file_count - first_file)
            add_event(replay, event, wall_ns);
    }
}

[[nodiscard]] static bool collect_events(struct name_replay *replay, struct profile_archive *archive, struct error *err)
{
    struct final_names *names = replay->names;
    AUTO_FREE char *content = xreallocarray(nullptr, MAX_EXTENT_SIZE, 1);
    struct link_table links = {};
    bool ok = true;
    names->first_files = xcalloc(archive->block_count + 1, sizeof *names->first_files);
    for (size_t i = 0, first_file = 0; ok && i < archive->block_count; i++) {
        const struct archive_block *block = &archive->blocks[i];
        if (!i || archive_compare_logs(block - 1, block)) {
            first_file = names->first_files[i] = names->file_count;
            link_table_clear(&links);
        }
        if (block->header.kind != BLOCK_ENTRIES || !(ok = archive_read_block(archive, block, content, err)))
            continue;
        struct entry_iterator iterator = {content, content + block->header.used};
        for (const struct entry_header *entry; (entry = entry_iterator_read_next(&iterator));)
            collect_entry(replay, entry, &links, first_file, archive->nodes[block->node].header.wall_ns);
    }
    link_table_clear(&links);
    return ok;
}

static size_t find_slot(struct name_replay *replay, struct name_node position)
{
    char key[24];
    snprintf(key, sizeof key, "%x %x", position.parent, position.component);
    size_t slot = string_map_add_key(&replay->names->slots, key);
    if (slot == replay->slot_count)
        *APPEND(replay->slot_nodes, replay->slot_count) = NO_INDEX;
    return slot;
}

// Returns the node that `path` refers to at this point of the replay.
static uint32_t find_or_add_node(struct name_replay *replay, const char *path)
{
    struct final_names *names = replay->names;
    AUTO_FREE char *copy = xstrdup(path);
    uint32_t node = NO_INDEX;
    for (char *remainder = copy; remainder;) {
        struct name_node position = {node, string_map_add_key(&names->components, strsep(&remainder, "/"))};
        size_t slot = find_slot(replay, position);
        if (replay->slot_nodes[slot] == NO_INDEX) {
            replay->slot_nodes[slot] = names->node_count;
            *APPEND(names->nodes, names->node_count) = position;
        }
        node = replay->slot_nodes[slot];
    }
    return node;
}

static bool is_ancestor_or_self(const struct final_names *names, uint32_t ancestor, uint32_t node)
{
    while (node != NO_INDEX && node != ancestor)
        node = names->nodes[node].parent;
    return node == ancestor;
}

// A node that is unlinked or overwritten loses its slot, and keeps its last name.
static void apply_event(struct name_replay *replay, const struct name_event *event)
{
    struct final_names *names = replay->names;
    uint32_t node = find_or_add_node(replay, replay->paths[event->file]);
    struct name_node old_position = names->nodes[node];
    if (event->kind == EVENT_NAME) {
        names->file_nodes[event->file] = node;
        return;
    }
    if (event->kind == EVENT_DELETED_NAME) {
        names->file_nodes[event->file] = names->node_count;
        *APPEND(names->nodes, names->node_count) = old_position;
        return;
    }
    size_t old_slot = find_slot(replay, old_position);
    if (event->kind == EVENT_UNLINK) {
        replay->slot_nodes[old_slot] = NO_INDEX;
        return;
    }
    uint32_t replaced = find_or_add_node(replay, replay->paths[event->new_file]);
    // The clocks of two hosts may misorder renames so that this one would create a cycle.
    if (is_ancestor_or_self(names, node, replaced) || is_ancestor_or_self(names, replaced, node))
        return;
    names->nodes[node] = names->nodes[replaced];
    size_t new_slot = find_slot(replay, names->nodes[node]);
    replay->slot_nodes[new_slot] = node;
    replay->slot_nodes[old_slot] = event->kind == EVENT_EXCHANGE ? replaced : NO_INDEX;
    if (event->kind == EVENT_EXCHANGE)
        names->nodes[replaced] = old_position;
}

static int compare_events(const void *left, const void *right)
{
    const struct name_event *a = left, *b = right;
    return COMPARE(a->ns, b->ns) ?: COMPARE(a->kind, b->kind);
}

bool final_names_load(struct final_names *names, struct profile_archive *archive, struct error *err)
{
    bool has_renames = false;
    for (size_t i = 0; i < archive->node_count; i++)
        has_renames |= archive->nodes[i].header.flags & SPOOL_HAS_RENAMES;
    if (!has_renames)
        return true;
    struct name_replay replay = {names};
    bool ok = collect_events(&replay, archive, err);
    names->file_nodes = xcalloc(names->file_count + 1, sizeof *names->file_nodes);
    memset(names->file_nodes, 0xff, names->file_count * sizeof *names->file_nodes);
    SORT_ARRAY(replay.events, replay.event_count, compare_events);
    for (size_t i = 0; i < replay.event_count; i++)
        apply_event(&replay, &replay.events[i]);
    for (size_t i = 0; i < names->file_count; i++)
        free(replay.paths[i]);
    free(replay.paths);
    free(replay.events);
    free(replay.slot_nodes);
    string_map_clear(&names->slots);
    return ok;
}

void final_names_clear(struct final_names *names)
{
    free(names->first_files);
    free(names->file_nodes);
    free(names->nodes);
    string_map_clear(&names->components);
}

static char *format_node_path(const struct final_names *names, uint32_t last_node)
{
    size_t size = 0;
    for (uint32_t node = last_node; node != NO_INDEX; node = names->nodes[node].parent)
        size += strlen(names->components.keys[names->nodes[node].component]) + 1;
    char *path = xcalloc(size + 1, 1), *start = path + size;
    for (uint32_t node = last_node; node != NO_INDEX; node = names->nodes[node].parent) {
        const char *component = names->components.keys[names->nodes[node].component];
        *--start = node == last_node ? '\0' : '/';
        size_t length = strlen(component);
        start = memcpy(start - length, component, length); // NOLINT(*not-null-terminated*): it is built from the end
    }
    return path;
}

char *final_names_get_path(const struct final_names *names, size_t block_index, size_t number,
                           const struct link_table *links, const char *path)
{
    size_t file = names->file_count ? names->first_files[block_index] + number : 0;
    if (file >= names->file_count || names->file_nodes[file] == NO_INDEX)
        return xstrdup(path);
    AUTO_FREE char *final_path = format_node_path(names, names->file_nodes[file]);
    ptrdiff_t link = find_directory_link(links, path);
    size_t length = link >= 0 && strcmp(links->targets[link], "/") != 0 ? strlen(links->targets[link]) : 0;
    bool is_below_link = link >= 0 && !strncmp(final_path, links->targets[link], length) && final_path[length] == '/';
    return is_below_link ? xasprintf("%s%s", links->links.keys[link], final_path + length) : xstrdup(final_path);
}
