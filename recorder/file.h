// Makes paths absolute without a system call, and interns them per thread.
#pragma once

#include "thread.h"

// The state used to classify the next request as consecutive, strided or random.
struct access_cursor {
    int64_t end, seek_distance; // `end` is 0 before the first request
};

enum recorder_file_kind : uint8_t {
    KIND_UNKNOWN,
    KIND_FILE, // anything recorded by path, including directories and devices
    KIND_PIPE, // assumed to have both ends inside the job
    KIND_OTHER,
};

// One thread's state for a file.
struct recorder_file {
    struct recorder_thread *owner;
    struct file_entry *entry;
    struct counter_series *series;
    uint32_t number;
    uint32_t alignment;
    uint16_t name_size; // of entry->strings
    enum recorder_file_kind kind;
    bool has_hints, is_regular;
    bool is_detached; // this thread has renamed or unlinked the path
    uint8_t name_slot, unlinked_entry_count;
    uint16_t layout_size;                    // of the recorded lustre.lov attribute if it is composite, or 0
    uint32_t rename_version, unlink_version; // the counts of spool_shared_state when the path was last valid
    uint8_t last_direction[2];               // direction + 1, or 0 before the first transfer
    struct access_cursor cursors[2][2];      // indexed by [is_library_layer][direction]
    uint64_t inode;
    struct descriptor_state *last_alias; // the most recently used of the descriptors that share a position
};

// These return null on allocation failure. `directory` is the file that `directory_fd` refers to; it may be null for
// AT_FDCWD or an absolute `path`. Pass the result of file_intern_by_path() to file_revalidate_name().
struct recorder_file *file_intern_by_path(struct recorder_thread *thread, int directory_fd,
                                          const struct recorder_file *directory, const char *path);
struct recorder_file *file_intern_dataset(struct recorder_thread *thread, const struct recorder_file *file,
                                          const char *name);
struct recorder_file *file_import_from_thread(struct recorder_thread *thread, const struct recorder_file *foreign);
struct recorder_file *file_intern_by_fd(struct recorder_thread *thread, int fd);

// Returns `thread`'s own copy of `file`, which may belong to another thread.
static inline struct recorder_file *file_get_thread_copy(struct recorder_thread *thread, struct recorder_file *file)
{
    if (file->owner == thread)
        return file;
    return table_get_value(&thread->table, (uintptr_t)file, KEY_FOREIGN_FILE) ?: file_import_from_thread(thread, file);
}

void file_add_detail(struct recorder_thread *thread, const struct recorder_file *file, enum entry_type type,
                     const void *data, size_t size);

// Returns `file`, which may be null, or a new entry if a process on this node may have renamed or unlinked its path.
struct recorder_file *file_revalidate_name(struct recorder_thread *thread, struct recorder_file *file);

// Returns a new entry for the path of `file`, which now refers to another file.
struct recorder_file *file_replace_entry(struct recorder_thread *thread, const struct recorder_file *file);

// Returns an entry for a deleted file whose last path was that of `file`. Later renames of the path do not apply to it.
struct recorder_file *file_add_deleted_entry(struct recorder_thread *thread, struct recorder_file *file);

// Call after a successful call that began at `start_ns`.
void file_record_unlink(struct recorder_file *file, int64_t start_ns);
void file_record_rename(struct recorder_thread *thread, struct recorder_file *old_file, struct recorder_file *new_file,
                        bool is_exchange, int64_t start_ns);
