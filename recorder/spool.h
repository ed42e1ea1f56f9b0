// One process's access to the node's spool. No descriptor is kept open: the file is reopened to map each extent.
#pragma once

#include "profile/native/layout.h"

#include <stddef.h>

extern struct spool_header *spool;
extern char spool_path[];

// Maps the job's spool, creating it if no iohop supervisor has. Returns false if recording is impossible.
[[nodiscard]] bool spool_attach_process(char *const *argv);

// Whether this process created the spool, or joined it as a rank, without an iohop supervisor.
extern bool spool_is_standalone_root;

// A chain of extents that one thread fills.
struct spool_log {
    struct block_header *extent;
    char *next, *end;
    uint32_t kind, thread;
    bool full;
};

[[nodiscard]] bool log_add_extent(struct spool_log *log, size_t size);

// Returns `size` zeroed bytes, or null. They become visible to readers after log_commit_bytes().
[[nodiscard]] static inline void *log_reserve_bytes(struct spool_log *log, size_t size)
{
    return (size_t)(log->end - log->next) >= size || log_add_extent(log, size) ? log->next : nullptr;
}

static inline void log_commit_bytes(struct spool_log *log, size_t size)
{
    log->next += size;
    __atomic_store_n(&log->extent->used, log->next - (char *)(log->extent + 1), __ATOMIC_RELEASE);
}

// Reserves an entry of `size` bytes and initializes its header. Returns null if the log cannot be extended.
[[nodiscard]] void *log_begin_entry(struct spool_log *log, enum entry_type type, size_t size);

static inline void log_commit_entry(struct spool_log *log, const void *entry)
{
    log_commit_bytes(log, ((const struct entry_header *)entry)->size);
}

// Flags data loss if the program that this process is about to execute may not open the spool, as after setuid().
void spool_check_access();

// Sets SPOOL_DATA_LOST, so that the reader reports the profile as incomplete.
void spool_flag_data_loss();
