// The directory for a benchmark's files. It is accessed through its descriptor, without following symbolic links. A
// marker file in it identifies the owner, and is locked while the owning process runs.
#pragma once

#include "machine/group.h"
#include "storage/cleanup_process.h"
#include "storage/target_operations.h"

struct scratch {
    char *path; // for messages, and for libraries that take no descriptor
    int fd;
    bool shared;              // by all of the group's hosts; otherwise each host has its own
    int parent_fd, marker_fd; // marker_fd is open only on the rank that owns the directory
    bool kept;
    bool detects_concurrent_runs, has_concurrent_run;
    struct cleanup_process cleanup;
    struct scratch *next;
};

// Creates a new private directory, and removes stale ones that this user's killed runs left on this host. Collective.
[[nodiscard]] struct scratch *scratch_create_directory(const struct storage_target *target, const struct group *group,
                                                       struct error *err);

// Sets *is_shared to whether all of the group's hosts see one directory at `target`. Collective.
[[nodiscard]] bool scratch_detect_sharing(const struct storage_target *target, const struct group *group,
                                          bool *is_shared, struct error *err);

// Opens or creates the persistent TARGET/iohop-data. Fails if iohop did not create it for this user. Collective.
[[nodiscard]] struct scratch *scratch_open_kept_directory(const struct storage_target *target,
                                                          const struct group *group, struct error *err);

// Fails if scratch_open_kept_directory() would reject an existing directory. Modifies nothing.
[[nodiscard]] bool scratch_validate_kept_directory(const struct storage_target *target, struct error *err);

// Whether another process had a directory beside this one since the previous call, or since this one was set up. Only
// the owner of a directory for all ranks of the job can tell.
bool scratch_poll_concurrent_runs(struct scratch *scratch);

// Removes the directory, unless it is kept. Collective. Process exit also removes it.
void scratch_close_directory(struct scratch *scratch, const struct group *group);

// Calls `visit` for each entry whose name starts with `prefix`, in constant memory. It may remove that entry.
void scratch_visit_entries(int directory_fd, const char *prefix,
                           void (*visit)(int directory_fd, const char *name, void *context), void *context);

// Removes the file or directory `name`, recursively.
void scratch_remove_tree(int directory_fd, const char *name);

#define KEPT_DIRECTORY "iohop-data"
