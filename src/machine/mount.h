// The mount table, and the classification of file systems.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

// File systems are classified by whether Linux's page cache is the only cache in the I/O path.
enum mount_kind : int {
    MOUNT_LOCAL,
    MOUNT_MEMORY,
    MOUNT_NETWORK,
    MOUNT_ZFS,
    MOUNT_OVERLAY,
    MOUNT_GUEST, // a virtual machine's view of its host's files
    MOUNT_FUSE,
    MOUNT_PSEUDO,
};

struct mount {
    char *mount_point, *type, *source, *options;
    dev_t device;
    enum mount_kind kind;
};

struct mount_table {
    size_t count;
    struct mount *entries;
};

struct mount_table mount_read_table();
void mount_free_table(struct mount_table *mounts);

// Returns the mount that contains `path`.
[[nodiscard]] const struct mount *mount_find_by_path(const struct mount_table *mounts, const char *path,
                                                     struct error *err);

// The bytes that this user's and group's quotas on a local file system leave, or INFINITY. `mount` may be nullptr.
double mount_get_quota_headroom(const struct mount *mount);

const char *mount_get_kind_name(enum mount_kind kind);

// Returns the note that accompanies results measured on this `kind`, or null.
const char *mount_get_caveat(enum mount_kind kind);

// Whether every sync succeeds without doing anything, by the mount's type or options.
bool mount_drops_sync(const struct mount *mount);

// Whether syncfs(2) commits changes to stable storage. Otherwise only fsync(2) reaches the server.
bool mount_supports_syncfs(const struct mount *mount);

// Returns the O_DIRECT alignment of a mount that has no block device to ask.
int64_t mount_get_direct_alignment(const struct mount *mount, int64_t page_size);

// Whether this `kind` has a cache that page cache eviction does not affect.
bool mount_has_own_cache(enum mount_kind kind);
