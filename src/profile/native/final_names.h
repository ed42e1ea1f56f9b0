// Replays a job's renames, to find the path at which each recorded file ended up.
#pragma once

#include "base/string_map.h"
#include "profile/native/archive.h"

// The fields of an ENTRY_FILE or ENTRY_FILE_V1.
struct file_entry_fields {
    const char *path, *dataset;
    bool rolled_up;
    uint32_t device, alignment;
    int64_t named_ns, unlinked_ns;
};

struct file_entry_fields file_entry_get_fields(const struct entry_header *entry);

// The symbolic links to directories in one thread's paths. A zero-initialized table is empty.
struct link_table {
    struct string_map links;
    char **targets;
};

void link_table_add_entry(struct link_table *table, const struct link_entry *entry);
void link_table_clear(struct link_table *table);

// Returns `path` with its longest prefix that is a link replaced by the target. The caller frees it.
char *link_table_resolve_path(const struct link_table *table, const char *path);

// A zero-initialized value has no renames.
struct final_names {
    size_t node_count, file_count;
    size_t *first_files;  // for each block that begins a log, the index of its first file entry in `file_nodes`
    uint32_t *file_nodes; // for each file entry, its index in `nodes`
    struct name_node *nodes;
    struct string_map components, slots;
};

// Reads all logs, but only if some node has recorded a rename.
[[nodiscard]] bool final_names_load(struct final_names *names, struct profile_archive *archive, struct error *err);
void final_names_clear(struct final_names *names);

// Returns the final path of file `number` of the log that begins with block `block_index`, whose entry has `path`.
// It keeps the symbolic link in `path` while the file is below its target. The caller frees it.
char *final_names_get_path(const struct final_names *names, size_t block_index, size_t number,
                           const struct link_table *links, const char *path);
