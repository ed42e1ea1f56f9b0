#include "spool.h"

#include "base/memory.h"
#include "kernel.h"
#include "process.h"
#include "profile/native/job.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int INITIAL_EXTENT_SIZE = 1536;
constexpr int HELPER_STACK_SIZE = 64 << 10;
constexpr int MAX_ANCESTOR_DEPTH = 64;
constexpr int ZERO_BUFFER_SIZE = 64 << 10;

struct spool_header *spool;
char spool_path[PATH_MAX];
bool spool_is_standalone_root;

static bool map_spool_header(int fd)
{
    if (fd < 0)
        return false;
    struct profile_signature expected = header_make_signature(SPOOL_MAGIC, sizeof *spool);
    struct spool_header *header = lseek(fd, 0, SEEK_END) < SPOOL_HEADER_SIZE
                                      ? MAP_FAILED
                                      : mmap(nullptr, SPOOL_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    // The mapping holds the lock, which keeps a later run from merging the spool if the supervisor is killed.
    bool is_usable = header != MAP_FAILED && !memcmp(header, &expected, sizeof expected) && spool_is_local(header) &&
                     (!header->supervisor_count || spool_lock_byte(fd, SPOOL_LOCK_PROCESS, F_RDLCK));
    close(fd);
    if (is_usable) {
        spool = header;
        clock_cycle_scale = spool->cycle_scale;
    } else if (header != MAP_FAILED) {
        munmap(header, SPOOL_HEADER_SIZE);
    }
    return is_usable;
}

// Opens the spool through the supervisor's descriptor if the job has renamed or deleted it.
static int open_spool()
{
    int fd = open(spool_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR))
        return fd;
    const char *name = strrchr(spool_path, '/') ?: spool_path;
    for (int depth = 0, pid = getppid(); depth < MAX_ANCESTOR_DEPTH && pid > 0;
         depth++, pid = job_get_parent_pid(pid)) {
        char link[48], target[PATH_MAX];
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, SUPERVISOR_SPOOL_FD);
        long length = RAW_SYSCALL(readlinkat, AT_FDCWD, link, target, sizeof target);
        if (length > 0 && memmem(target, length, name, strlen(name)))
            return open(link, O_RDWR | O_CLOEXEC);
    }
    errno = ENOENT;
    return -1;
}

static bool attach_existing_spool(const char *path)
{
    if (strlen(path) >= sizeof spool_path)
        return false;
    stpcpy(spool_path, path);
    return map_spool_header(open_spool());
}

// For a rank that a launcher started on a node with no iohop supervisor.
static bool attach_profile_spool(const char *path)
{
    struct profile_header header;
    snprintf(spool_path, sizeof spool_path, "%s" LIVE_JOB_SUFFIX, path);
    return (header_read_from_profile(spool_path, &header) || header_read_from_profile(path, &header)) &&
           spool_prepare_live_path(path, header.job.key, spool_path, sizeof spool_path) &&
           map_spool_header(spool_open_or_create(spool_path, &header.job));
}

// Under a standalone LD_PRELOAD, the spool serves as the profile, and Darshan's environment variables configure it.
static bool attach_standalone_spool(char *const *argv)
{
    struct profile_job job;
    job_init_defaults(&job, argv);
    if (getenv("DXT_ENABLE_IO_TRACE"))
        job.trace_until_ns = INT64_MAX;
    char host[HOST_NAME_MAX + 1] = "", buffer[PATH_MAX] = "";
    gethostname(host, HOST_NAME_MAX);
    const char *directory = getenv("DARSHAN_LOGPATH") ?: "";
    errno = ENAMETOOLONG;
    if ((*directory == '/' || getcwd(buffer, sizeof buffer)) &&
        snprintf(spool_path, sizeof spool_path, "%s/%s/%.64s-%08x-%s.iohop", buffer, directory,
                 *argv ? basename(*argv) : "", (unsigned)job.key, host) < PATH_MAX &&
        map_spool_header(spool_open_or_create(spool_path, &job)))
        return spool_is_standalone_root = true;

    if (job_get_rank().rank <= 0) {
        // strerror() takes a lock and may allocate.
        const char *reason = errno == ENOENT ? "no such directory" : "a file cannot be created there";
        int length = snprintf(buffer, sizeof buffer, "iohop: cannot record a profile in %.999s: %s (errno %d)\n",
                              *directory ? directory : "the current directory", reason, errno);
        RAW_SYSCALL(write, STDERR_FILENO, buffer, length);
    }
    return false;
}

bool spool_attach_process(char *const *argv)
{
    const char *path = getenv(SPOOL_VARIABLE);
    // Open MPI passes variables with its own prefix to other nodes.
    const char *profile = getenv(PROFILE_VARIABLE) ?: getenv("OMPI_" PROFILE_VARIABLE);
    if (path && (!*path || attach_existing_spool(path)))
        return *path;
    return profile ? attach_profile_spool(profile) : attach_standalone_spool(argv);
}

void spool_flag_data_loss()
{
    __atomic_fetch_or(&spool->flags, SPOOL_DATA_LOST, __ATOMIC_RELAXED);
}

void spool_check_access()
{
    if (RAW_SYSCALL(faccessat, AT_FDCWD, spool_path, R_OK | W_OK) && errno == EACCES)
        spool_flag_data_loss();
}

// Writing zeros allocates disk space on any file system. A store into a mapped hole would raise SIGBUS on a full disk,
// and a write beyond RLIMIT_FSIZE would raise SIGXFSZ.
static bool preallocate_extent(int fd, uint64_t offset, size_t size)
{
    static char zeros[ZERO_BUFFER_SIZE];
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || offset + size > limit.rlim_cur)
        return false;
    for (size_t written_bytes = 0; written_bytes < size;) {
        long written =
            RAW_SYSCALL(pwrite64, fd, zeros, MIN(size - written_bytes, sizeof zeros), offset + written_bytes);
        if (written <= 0)
            return false;
        __atomic_fetch_add(process.entry ? &process.entry->spool_bytes : &process.initial_spool_bytes, written,
                           __ATOMIC_RELAXED);
        written_bytes += written;
    }
    return true;
}

static struct block_header *map_extent(struct spool_log *log, size_t size)
{
    int fd = open_spool();
    if (fd < 0) {
        log->full = errno != EMFILE && errno != ENFILE;
        return nullptr;
    }
    // Another job may have replaced the profile, and the spool with it.
    uint64_t id = 0;
    RAW_SYSCALL(pread64, fd, &id, sizeof id, offsetof(struct spool_header, id));
    char *pages = MAP_FAILED;
    size_t page_offset = 0;
    // A trace stops earlier, so that the counters can continue.
    uint64_t total_bytes = spool->end_offset + size + (log->kind == BLOCK_TRACE ? spool->end_offset / 4 : 0);
    bool has_space = spool_has_free_space(fd, total_bytes, size);
    if (id == spool->id && has_space) {
        uint64_t offset = __atomic_fetch_add(&spool->end_offset, size, __ATOMIC_RELAXED);
        page_offset = offset % getpagesize();
        errno = 0;
        if (preallocate_extent(fd, offset, size))
            pages = (void *)RAW_SYSCALL(mmap, nullptr, page_offset + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                                        offset - page_offset);
        has_space = errno != ENOSPC && errno != EDQUOT;
    }
    if (!has_space)
        __atomic_fetch_or(&spool->flags, SPOOL_OUT_OF_SPACE, __ATOMIC_RELAXED);
    RAW_SYSCALL(close, fd);
    log->full = pages == MAP_FAILED;
    return log->full ? nullptr : (struct block_header *)(pages + page_offset);
}

struct extent_request {
    struct spool_log *log;
    size_t size;
    struct block_header *extent;
};

static int map_extent_in_helper(void *argument)
{
    struct extent_request *request = argument;
    RAW_SYSCALL(close, STDIN_FILENO);
    request->extent = map_extent(request->log, request->size);
    return 0;
}

// For a process with no free descriptor. A helper that shares its memory, but has a copy of its descriptor table, frees
// one there. It sends no SIGCHLD, and the program's wait() does not see it.
static struct block_header *map_extent_without_descriptor(struct spool_log *log, size_t size)
{
    extern int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...); // ASan wraps clone()
    struct extent_request request = {log, size};
    char *stack = kernel_allocate_pages(HELPER_STACK_SIZE);
    if (!stack)
        return nullptr;
    int pid = __clone(map_extent_in_helper, stack + HELPER_STACK_SIZE, CLONE_VM | CLONE_VFORK, &request);
    if (pid > 0)
        RAW_SYSCALL(wait4, pid, nullptr, __WCLONE, nullptr);
    RAW_SYSCALL(munmap, stack, HELPER_STACK_SIZE);
    return request.extent;
}

static size_t get_extent_size(const struct block_header *extent)
{
    return sizeof *extent + extent->capacity;
}

COLD bool log_add_extent(struct spool_log *log, size_t size)
{
    if (log->full)
        return false;
    PRESERVE_ERRNO;
    struct block_header *old = log->extent;
    size_t extent_bytes = old ? MIN(2 * get_extent_size(old), MAX_EXTENT_SIZE) : INITIAL_EXTENT_SIZE;
    extent_bytes = roundup(MAX(extent_bytes, sizeof *old + size), EXTENT_ALIGNMENT);

    // A signal handler must not observe the temporary descriptor, or leak it by calling longjmp().
    uint64_t signal_mask = kernel_block_signals();
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct block_header *extent = map_extent(log, extent_bytes);
    if (!extent && !log->full)
        extent = map_extent_without_descriptor(log, extent_bytes);
    pthread_setcancelstate(cancel_state, nullptr);
    kernel_restore_signals(signal_mask);
    if (!extent) {
        spool_flag_data_loss();
        return false;
    }
    *extent = (struct block_header){0, log->kind, process.number, log->thread, extent_bytes - sizeof *extent};
    __atomic_store_n(&extent->magic, EXTENT_MAGIC, __ATOMIC_RELEASE);
    log->extent = extent;
    log->next = (char *)(extent + 1);
    log->end = log->next + extent->capacity;

    // Counter extents are updated in place and stay mapped; a full trace extent is unmapped.
    size_t page_offset = (uintptr_t)old % getpagesize();
    if (log->kind == BLOCK_ENTRIES)
        process_account_memory(extent_bytes);
    else if (old)
        RAW_SYSCALL(munmap, (char *)old - page_offset, page_offset + get_extent_size(old));
    return true;
}

void *log_begin_entry(struct spool_log *log, enum entry_type type, size_t size)
{
    size = roundup(size, sizeof(uint64_t));
    struct entry_header *entry = log_reserve_bytes(log, size);
    if (entry)
        *entry = (struct entry_header){type, size};
    return entry;
}
