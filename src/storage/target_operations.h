// The interface of a target: the directory, files or device under test. It holds objects, which have names.
#pragma once

#include "machine/drive.h"
#include "machine/mount.h"
#include "measure/point.h"

struct storage_target {
    const struct target_operations *operations;
    char *path; // absolute
    enum mount_kind kind;
    int64_t direct_alignment; // for O_DIRECT offsets and sizes; 0 if O_DIRECT is unsupported
    int64_t size;             // of a file or device
    bool drops_sync;          // a file's sync succeeds without reaching the storage; create may also set it
    bool is_writable;         // otherwise every object is opened read-only
    bool is_read_only;        // set before probe: create will not be called

    // Set by create.
    const struct group *group;
    bool is_shared; // all of the group's hosts see the same objects
    bool is_owner;  // this rank manages the objects, for the group or else for its host
    bool drops_directory_sync;
    bool is_append_only; // an object is written once, from start to end
    bool has_file_cache; // the client keeps a copy of each file that it wrote, which eviction does not remove

    // For a path on this host.
    int fd;
    struct mount_table mounts;
    const struct mount *mount; // null for a block device
    struct drive drive;
    struct scratch *scratch; // set by create
};

typedef void target_visitor(const struct storage_target *target, const char *name);

typedef void target_walk_visitor(void *context, const char *name);

// Operations without `err` return -1 or false and set errno on failure. A descriptor is the target's own, and the
// worker hands it to the engine.
struct target_operations {
    // Whether this implementation serves `path`, which should be a container of objects, or else a single object.
    bool (*accepts)(const char *path, bool is_container);

    // probe sets the members from `path` to `drops_sync`, and modifies nothing. release also follows a failed probe.
    bool (*probe)(struct storage_target *target, const char *path, struct error *err);
    void (*release)(struct storage_target *target);

    // For a container. Creates a private space for the run's objects, which release removes unless `keep` is set. Until
    // then, names refer to the existing objects, and none is created or removed. Collective, as release then is.
    bool (*create)(struct storage_target *target, const struct group *group, bool keep, struct error *err);
    void (*list)(const struct storage_target *target, const char *prefix, target_visitor *visit);
    target_visitor *remove;

    // For a container. Visits every existing object, recursively and in no particular order, without storing a list.
    bool (*walk)(const struct storage_target *target, target_walk_visitor *visit, void *context, struct error *err);

    // Negative if the object does not exist or holds no data of its own, like a directory or a FIFO.
    int64_t (*get_size)(const struct storage_target *target, const char *name);

    // For a container. Writes back all its objects at once where that is possible, so that a later sync of each is
    // cheap. Only that sync reports errors.
    void (*flush)(const struct storage_target *target);

    // Returns the object's path, which the caller frees. A single object has every name.
    char *(*locate)(const struct storage_target *target, const char *name);

    // `flags` are those of open(2). `is_scattered` disables readahead.
    int (*open)(const struct storage_target *target, const char *name, int flags, bool is_scattered);
    int (*close)(int fd);

    // Discards the object's data durably, and then sets its size.
    bool (*truncate)(int fd, int64_t size);

    // Drops the object from this host's cache. The fraction is negative if it is unknown.
    bool (*evict)(int fd, bool may_be_dirty);
    double (*get_cached_fraction)(int fd, int64_t offset, int64_t size);

    // Adds the path, the file system and any caveat about it to `point`.
    void (*describe)(const struct storage_target *target, struct point *point);
};
