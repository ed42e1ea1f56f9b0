// Opens a path with the target implementation that serves it.
#pragma once

#include "storage/target_operations.h"

// Fails unless this user can write to the directory.
[[nodiscard]] struct storage_target *target_open_directory(const char *path, struct error *err);

// Opens a directory for reading its existing objects. Their names may have slashes, and symbolic links are followed.
[[nodiscard]] struct storage_target *target_open_existing_directory(const char *path, struct error *err);

// Opens a file or block device read-only.
[[nodiscard]] struct storage_target *target_open_file(const char *path, struct error *err);

// Accepts null. Collective if the target's create operation was called.
void target_close(struct storage_target *target);

// Labels `point`, whose changes were to be synced, if the target dropped the syncs.
void target_label_dropped_sync(const struct storage_target *target, struct point *point);

// Adds a note to `point` if another iohop used the directory since the previous call, or since the create operation.
void target_note_concurrent_run(const struct storage_target *target, struct point *point);

// The smallest request, of at least 4 KiB, that direct I/O on this target accepts.
static inline int64_t target_get_small_request_size(const struct storage_target *target)
{
    return MAX(target->direct_alignment, 4096);
}

// On a memory file system, the result is capped at the available memory.
int64_t target_get_free_bytes(const struct storage_target *target);
