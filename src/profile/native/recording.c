#include "profile/native/recording.h"

#include "base/clock.h"
#include "base/memory.h"
#include "machine/install.h"
#include "profile/native/job.h"
#include "profile/native/live_directory.h"
#include "profile/native/pack.h"
#include "profile/native/recovery.h"
#include "profile/native/spool_location.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

// The interval between copies is at least 20 times the duration of the last copy.
constexpr int COPY_INTERVAL_S = 2;
constexpr int COPY_INTERVAL_FACTOR = 20;
constexpr int COPY_LEASE_S = 60; // after which another supervisor takes over an unfinished copy
constexpr int MAX_JOIN_ATTEMPTS = 100;

static char *get_parent_directory(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

[[nodiscard]] static bool write_job_header(int fd, const struct profile_job *job)
{
    struct profile_header header = {header_make_signature(PROFILE_MAGIC, sizeof header), sizeof header, .job = *job};
    errno = ENOSPC;
    return pwrite(fd, &header, sizeof header, 0) == sizeof header;
}

static bool is_awaiting_job_ranks(int fd, const struct profile_job *job)
{
    struct profile_header header;
    return job->launched_count && header_read_and_validate(fd, &header, PROFILE_MAGIC, sizeof header) &&
           header.job.key == job->key && (header.supervisor_count < job->launched_count || job->launched_count == 1);
}

// Leaves the file unchanged: it is replaced when the job ends.
[[nodiscard]] static bool check_existing_profile(struct profile_recording *recording, int fd, const char *path,
                                                 const struct profile_job *job, bool force, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        return raise_usage_error(err, "%s is not a regular file; specify a file with -o", path);
    if (is_awaiting_job_ranks(fd, job))
        return true;
    if (!force)
        return raise_usage_error(err, "%s exists; choose another name, or add --force to replace it", path);
    recording->replaced_identity = live_identify_profile(path);
    return true;
}

// The first rank of a launch creates a profile without nodes; the other ranks match its job key and join.
[[nodiscard]] static bool open_profile(struct profile_recording *recording, const char *path,
                                       const struct profile_job *job, bool force, struct error *err)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0600);
    recording->created_profile = fd >= 0;
    if (fd < 0 && (errno != EEXIST || (fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK)) < 0))
        return raise_error(err, "cannot write %s: %m", path);
    recording->profile_path = realpath(path, nullptr) ?: xstrdup(path);
    bool ok = recording->created_profile ? write_job_header(fd, job) || raise_error(err, "cannot write %s: %m", path)
                                         : check_existing_profile(recording, fd, path, job, force, err);
    close(fd);
    AUTO_FREE char *directory = get_parent_directory(recording->profile_path);
    recording->directory_fd = open(directory, O_PATH | O_CLOEXEC);
    return ok;
}

// Each supervisor holds a shared lock on the spool. Retries because a supervisor that has finished may concurrently
// remove the spool or its directory.
[[nodiscard]] static bool open_and_lock_spool(struct profile_recording *recording, const struct profile_job *job,
                                              const char *directory, struct error *err)
{
    AUTO_FREE char *real_directory = directory ? realpath(directory, nullptr) : nullptr;
    if (directory && !real_directory)
        return raise_error(err, "cannot record in %s: %m", directory);
    for (int attempt = 0; attempt < MAX_JOIN_ATTEMPTS; attempt++) {
        char live_path[PATH_MAX];
        if (!spool_prepare_live_path(recording->profile_path, job->key, live_path, sizeof live_path))
            break;
        free(recording->spool_path);
        recording->spool_path =
            directory ? spool_location_make_external_path(real_directory, live_path) : xstrdup(live_path);
        int fd = spool_open_or_create(recording->spool_path, job);
        if (fd < 0 && errno != ENOENT)
            break;
        if (fd < 0)
            continue;
        struct stat status;
        fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK, .l_start = SPOOL_LOCK_SUPERVISOR, .l_len = 1});
        if (!fstat(fd, &status) && status.st_nlink) {
            recording->fd = fcntl(fd, F_DUPFD_CLOEXEC, SUPERVISOR_SPOOL_FD);
            if (recording->fd < 0)
                recording->fd = fd;
            else
                close(fd);
            return true;
        }
        close(fd);
    }
    return raise_error(err, "cannot record in %s: %m", directory ?: recording->profile_path);
}

static void store_destination(const struct profile_recording *recording)
{
    struct spool_destination *destination = spool_get_destination(recording->header);
    struct statfs status;
    if (strlen(recording->profile_path) < sizeof destination->profile_path &&
        strcmp(destination->profile_path, recording->profile_path) != 0 && !fstatfs(recording->directory_fd, &status)) {
        stpcpy(destination->profile_path, recording->profile_path);
        destination->file_system_type = status.f_type;
    }
}

// Ranks on nodes without a supervisor read the job's settings from this file, or else from the profile.
static void publish_job_header(const struct profile_recording *recording)
{
    AUTO_FREE char *path = xasprintf("%s" LIVE_JOB_SUFFIX, recording->profile_path);
    unlink(path);
    int fd = recording->created_profile ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    (void)write_job_header(fd, &recording->header->job);
    close(fd);
}

// The copy shows the other nodes that this one is recording. Retries because one of them may remove the empty live
// directory.
static bool copy_spool(const struct profile_recording *recording, bool creates_directory)
{
    AUTO_FREE char *directory = xasprintf("%s" LIVE_SUFFIX, recording->profile_path);
    AUTO_FREE char *copy = live_make_copy_path(recording->profile_path, recording->header);
    AUTO_FREE char *path = live_resolve_descriptor(recording->fd) ?: xasprintf("/proc/self/fd/%d", recording->fd);
    if (spool_update_copy(path, copy, IGNORE_ERROR))
        return true;
    if (creates_directory)
        mkdir(directory, 0700);
    return creates_directory && spool_update_copy(path, copy, IGNORE_ERROR);
}

[[nodiscard]] static bool register_as_supervisor(struct profile_recording *recording, struct error *err)
{
    void *pages = mmap(nullptr, SPOOL_PROLOGUE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, recording->fd, 0);
    if (pages == MAP_FAILED) {
        unlink(recording->spool_path);
        return raise_error(err, "cannot map %s: %m; choose another directory with --spool", recording->spool_path);
    }
    struct spool_header *header = recording->header = pages;
    clock_cycle_scale = header->cycle_scale;
    bool is_first = !__atomic_fetch_add(&header->supervisor_count, 1, __ATOMIC_RELAXED);
    if (recording->replaced_identity)
        spool_get_destination(header)->replaced_identity = recording->replaced_identity;
    store_destination(recording);
    recording->registry_link = recovery_register_spool(recording->spool_path, header->id);
    if (is_first && recording->needs_copy)
        copy_spool(recording, true);
    // Each job checks after creating its own spool, so two jobs cannot both miss the other.
    if (live_has_other_job(recording->profile_path, header->job.key))
        return raise_usage_error(err, "another job is recording %s; choose another name", recording->profile_path);
    if (!header->job.launched_count)
        publish_job_header(recording);
    if (recording->fd < SUPERVISOR_SPOOL_FD) { // RLIMIT_NOFILE is so low that starting the command needs them all
        close(recording->directory_fd);
        recording->directory_fd = -1;
        return true;
    }
    AUTO_FREE char *live_path = xasprintf("%s" LIVE_SUFFIX, recording->profile_path);
    recording->live_fd = open(live_path, O_PATH | O_CLOEXEC);
    return true;
}

bool recording_open_files(struct profile_recording *recording, const char *profile, const struct profile_job *job,
                          const char *spool_directory, bool force, struct error *err)
{
    *recording = (struct profile_recording){install_resolve_path("lib/iohop/libiohop-recorder.so"), .fd = -1,
                                            .directory_fd = -1, .live_fd = -1};
    if (access(recording->recorder_path, R_OK))
        return raise_usage_error(err, "cannot find the recorder, %s: %m", recording->recorder_path);
    if (strpbrk(recording->recorder_path, " :"))
        return raise_usage_error(
            err, "LD_PRELOAD cannot load %s because the path contains a space or a colon; install iohop elsewhere",
            recording->recorder_path);
    if (open_profile(recording, profile, job, force, err)) {
        spool_directory = spool_directory ?: spool_location_choose_directory(recording->profile_path);
        recording->needs_copy = spool_directory;
        if (open_and_lock_spool(recording, job, spool_directory, err) && register_as_supervisor(recording, err))
            return true;
    }
    recording_discard_files(recording);
    return false;
}

uint64_t recording_get_elapsed_ns(const struct profile_recording *recording)
{
    return clock_get_fast_ns() - recording->header->origin_ns;
}

// Follows a rename of PROFILE.live or of the profile's directory. Returns false if both were deleted.
static bool update_profile_path(struct profile_recording *recording)
{
    char *path = live_resolve_descriptor(recording->live_fd), *suffix = path ? strrchr(path, '.') : nullptr;
    if (suffix && !strcmp(suffix, LIVE_SUFFIX)) {
        *suffix = '\0';
    } else {
        free(path);
        AUTO_FREE char *directory = live_resolve_descriptor(recording->directory_fd);
        if (!directory)
            return false;
        path = xasprintf("%s%s", strcmp(directory, "/") ? directory : "", strrchr(recording->profile_path, '/'));
    }
    free(recording->profile_path);
    recording->profile_path = path;
    store_destination(recording);
    return true;
}

// The first supervisor to find the copy due updates it. A directory that the job deleted is not recreated.
void recording_update_files(struct profile_recording *recording)
{
    update_profile_path(recording);
    AUTO_FREE char *copy = live_make_copy_path(recording->profile_path, recording->header);
    if (!recording->needs_copy) {
        futimens(recording->fd, nullptr);
        return;
    }
    utimensat(AT_FDCWD, copy, nullptr, 0);
    uint32_t *next = &recording->header->next_copy_s, due = __atomic_load_n(next, __ATOMIC_RELAXED);
    double start = (double)recording_get_elapsed_ns(recording) / NS_PER_S;
    if (start < due || !__sync_bool_compare_and_swap(next, due, (uint32_t)start + COPY_LEASE_S))
        return;
    copy_spool(recording, false);
    double end = (double)recording_get_elapsed_ns(recording) / NS_PER_S;
    __atomic_store_n(next, (uint32_t)(end + MAX(COPY_INTERVAL_S, COPY_INTERVAL_FACTOR * (end - start))),
                     __ATOMIC_RELAXED);
}

void recording_store_outcome(struct profile_recording *recording, const struct command_outcome *outcome)
{
    struct spool_header *header = recording->header;
    if (outcome->flags & SPOOL_HAS_KERNEL_BYTES)
        spool_add_kernel_bytes(header, outcome->kernel_bytes);
    __atomic_fetch_or(&header->flags, outcome->flags, __ATOMIC_RELAXED);
    __sync_bool_compare_and_swap(&header->wait_status, 0, outcome->wait_status);
    for (int64_t current; (current = header->ended_ns) < (int64_t)outcome->ended_ns;)
        __sync_bool_compare_and_swap(&header->ended_ns, current, outcome->ended_ns);
    __atomic_fetch_add(&header->finished_supervisor_count, 1, __ATOMIC_RELEASE);
}

// A killed supervisor releases its lock too, so the others still pack the spool.
static bool is_last_supervisor(const struct profile_recording *recording)
{
    spool_lock_byte(recording->fd, SPOOL_LOCK_SUPERVISOR, F_UNLCK);
    return spool_lock_byte(recording->fd, SPOOL_LOCK_SUPERVISOR, F_WRLCK) && !(recording->header->flags & SPOOL_CLOSED);
}

static void close_spool(const struct profile_recording *recording)
{
    __atomic_fetch_or(&recording->header->flags, SPOOL_CLOSED, __ATOMIC_RELAXED);
    if (recording->registry_link)
        recovery_unregister_spool(recording->registry_link);
}

bool recording_finish_profile(struct profile_recording *recording, bool *complete, struct error *err)
{
    struct spool_header *header = recording->header;
    *complete = false;
    if (!is_last_supervisor(recording))
        return true;
    if (!update_profile_path(recording)) {
        AUTO_FREE char *directory = get_parent_directory(recording->profile_path);
        live_create_directories(directory);
    }
    // Processes that outlive the command continue to record, so a later run packs their spool, unless it was deleted.
    bool is_running =
        header->flags & SPOOL_ORPHANS_RUNNING || header->finished_supervisor_count < header->supervisor_count;
    if (is_running && !access(recording->spool_path, F_OK) && !access(recording->profile_path, F_OK)) {
        if (recording->needs_copy)
            copy_spool(recording, true);
        *complete = !header->job.launched_count;
    } else if (live_commit_spool(recording->fd, header, &recording->profile_path, complete, err)) {
        close_spool(recording);
    } else {
        error_add_prefix(err, "cannot finish %s (keep any directory %s" LIVE_SUFFIX ", which is needed to read it)",
                         recording->profile_path, recording->profile_path);
        return false;
    }
    return !(header->flags & SPOOL_DATA_LOST) ||
           raise_error(err, "%s is incomplete: its spool could not be extended: %s", recording->profile_path,
                       header->flags & SPOOL_OUT_OF_SPACE
                           ? "No space left on device, or in the quota"
                           : "a process hit a resource limit or an I/O error, or called chroot() or setuid()");
}

void recording_discard_files(struct profile_recording *recording)
{
    if (recording->header) {
        __atomic_fetch_add(&recording->header->finished_supervisor_count, 1, __ATOMIC_RELEASE);
        if (!is_last_supervisor(recording) || recording->header->process_count)
            return;
        AUTO_FREE char *copy = live_make_copy_path(recording->profile_path, recording->header);
        AUTO_FREE char *job_path = xasprintf("%s" LIVE_JOB_SUFFIX, recording->profile_path);
        unlink(recording->spool_path);
        unlink(copy);
        if (recording->live_fd >= 0)
            unlink(job_path);
        close_spool(recording);
    }
    if (!recording->profile_path)
        return;
    AUTO_FREE char *directory = xasprintf("%s" LIVE_SUFFIX, recording->profile_path);
    rmdir(directory);
    if (recording->created_profile)
        unlink(recording->profile_path);
}

void recording_free(struct profile_recording *recording)
{
    if (recording->header)
        munmap(recording->header, SPOOL_PROLOGUE_SIZE);
    const int descriptors[] = {recording->fd, recording->directory_fd, recording->live_fd};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(recording->recorder_path);
    free(recording->profile_path);
    free(recording->spool_path);
    free(recording->registry_link);
}
