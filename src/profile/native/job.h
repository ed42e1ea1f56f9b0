// Job identification and spool creation. This is also compiled into the recorder, so it must not allocate memory.
#pragma once

#include "profile/native/layout.h"

#include <stddef.h>

// From the environment of MPI, Slurm or torchrun; -1 and 0 outside a parallel job. `rank_count` is also 0 if it is
// unknown.
struct job_rank {
    int32_t rank, rank_count;
};

struct job_rank job_get_rank();

// Initializes `job` with the command line `argv`, its identity from the environment, and default settings.
void job_init_defaults(struct profile_job *job, char *const *argv);

// Returns the size of the file, bypassing a network file system's attribute cache, which would limit reads.
int64_t job_refresh_file_size(int fd);

// Reads a profile or spool header. If the file is empty, waits up to 2 s for the rank that is creating it.
[[nodiscard]] bool header_read_and_validate(int fd, void *header, const char *magic, size_t size);

// The same for the header of the profile at `path`.
[[nodiscard]] bool header_read_from_profile(const char *path, struct profile_header *header);

struct profile_signature header_make_signature(const char *magic, size_t size);

// Opens the spool of `job` read-write, creating it if it does not exist. Returns -1 and sets errno on failure.
[[nodiscard]] int spool_open_or_create(const char *path, const struct profile_job *job);

// Creates the directory PROFILE.live and stores the path of this node's spool within it in `path`.
[[nodiscard]] bool spool_prepare_live_path(const char *profile, uint64_t key, char *path, size_t capacity);

// Parses rchar and wchar from `path`, such as /proc/self/io, into `bytes`.
[[nodiscard]] bool job_read_io_counters(const char *path, uint64_t bytes[2]);

void spool_add_kernel_bytes(struct spool_header *header, const uint64_t bytes[2]);

// Whether the spool has the running kernel's boot id, and so shares this process's clock and page cache.
bool spool_is_local(const struct spool_header *header);

// `header` must be mapped with SPOOL_PROLOGUE_SIZE.
static inline struct spool_destination *spool_get_destination(struct spool_header *header)
{
    return (struct spool_destination *)((char *)header + SPOOL_HEADER_SIZE);
}

// Supervisors and recorded processes hold a read lock on one byte each. These locks only have to work within a node,
// and last while the spool is open or mapped.
enum spool_lock : int { SPOOL_LOCK_SUPERVISOR, SPOOL_LOCK_PROCESS };

// Does not wait. Returns false only if another process holds a conflicting lock.
bool spool_lock_byte(int fd, enum spool_lock lock, short type);
bool spool_is_locked(int fd);

// A supervisor keeps the spool open as this descriptor, through which /proc reaches it after a rename or an unlink.
constexpr int SUPERVISOR_SPOOL_FD = 41;

// Returns the parent of `pid`, or 0.
int job_get_parent_pid(int pid);

// Whether the file system of `fd` can spare `added_bytes` for a file that will then have `total_bytes`.
bool spool_has_free_space(int fd, uint64_t total_bytes, uint64_t added_bytes);
