#include "profile/native/job.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "machine/launcher.h"
#include "machine/small_file.h"
#include "profile/native/command_line.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

constexpr int HEADER_TIMEOUT_MS = 2000;

// A spool leaves free three times its own size, and 1/16 of the file system up to 256 MiB.
constexpr int FREE_SPACE_FACTOR = 3;
constexpr int RESERVED_SPACE_DIVISOR = 16;
constexpr uint64_t MAX_RESERVED_BYTES = 256 << 20;

static int64_t parse_env_integer(const char *variable)
{
    const char *text = getenv(variable);
    if (!text)
        return -1;
    char *end;
    long long number = strtoll(text, &end, 10);
    return end > text && !*end && number <= INT32_MAX ? number : -1;
}

struct job_rank job_get_rank()
{
    struct launcher_info launcher = launcher_detect_innermost();
    bool is_valid =
        launcher.name && launcher.size <= MAX_RANK_COUNT && launcher.rank < (launcher.size ?: MAX_RANK_COUNT);
    return is_valid ? (struct job_rank){launcher.rank, launcher.size} : (struct job_rank){.rank = -1};
}

int job_get_parent_pid(int pid)
{
    char path[32], text[256];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    read_small_file(path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && strlen(name_end) > strlen(") S ") ? (int)strtol(name_end + strlen(") S "), nullptr, 10) : 0;
}

static int64_t get_wall_clock_ns()
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static uint64_t generate_unique_id()
{
    return random_mix_bits(random_mix_bits(get_wall_clock_ns()) + getpid());
}

void job_init_defaults(struct profile_job *job, char *const *argv)
{
    struct job_rank rank = job_get_rank();
    struct launcher_info launcher = launcher_detect_innermost();
    bool is_launched = rank.rank >= 0 && rank.rank_count != 1;
    *job = (struct profile_job){
        .key = is_launched ? launcher_compute_job_id(&launcher) : generate_unique_id(),
        .batch_id = parse_env_integer("SLURM_JOB_ID"),
        .uid = getuid(),
        .launched_count = is_launched ? MAX(rank.rank_count, 1) : 0,
        .memory_limit = DEFAULT_MEMORY_LIMIT,
    };
    command_line_format_redacted(job->command, sizeof job->command, argv);
}

struct profile_signature header_make_signature(const char *magic, size_t size)
{
    struct profile_signature signature = {.version = LAYOUT_VERSION, .size = size};
    memcpy(signature.magic, magic, sizeof signature.magic);
    return signature;
}

int64_t job_refresh_file_size(int fd)
{
    struct statx status;
    bool is_refreshed = !statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_SIZE, &status);
    return is_refreshed ? (int64_t)status.stx_size : lseek(fd, 0, SEEK_END);
}

bool header_read_and_validate(int fd, void *header, const char *magic, size_t size)
{
    ssize_t length;
    for (int ms = 0; (length = pread(fd, header, size, 0)) == 0 && ms < HEADER_TIMEOUT_MS; ms++) {
        clock_sleep_seconds(1e-3);
        job_refresh_file_size(fd);
    }
    struct profile_signature expected = header_make_signature(magic, size);
    return length == (ssize_t)size && !memcmp(header, &expected, sizeof expected);
}

bool header_read_from_profile(const char *path, struct profile_header *header)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool valid = header_read_and_validate(fd, header, PROFILE_MAGIC, sizeof *header);
    close(fd);
    return valid;
}

static void read_boot_id(char *boot_id, size_t capacity)
{
    read_small_file("/proc/sys/kernel/random/boot_id", boot_id, capacity);
    *strchrnul(boot_id, '\n') = '\0';
}

bool spool_is_local(const struct spool_header *header)
{
    char boot_id[sizeof header->boot_id];
    read_boot_id(boot_id, sizeof boot_id);
    return !strncmp(boot_id, header->boot_id, sizeof boot_id);
}

bool spool_prepare_live_path(const char *profile, uint64_t key, char *path, size_t capacity)
{
    struct utsname system;
    char boot_id[40];
    uname(&system);
    read_boot_id(boot_id, sizeof boot_id);
    int length = snprintf(path, capacity, "%s" LIVE_SUFFIX, profile);
    if (mkdir(path, 0700) && errno != EEXIST)
        return false;
    errno = ENAMETOOLONG;
    return (size_t)length < capacity &&
           (size_t)snprintf(path + length, capacity - length, "/%016llx-%s-%.8s" SPOOL_SUFFIX, (unsigned long long)key,
                            system.nodename, boot_id) < capacity - length;
}

bool spool_lock_byte(int fd, enum spool_lock lock, short type)
{
    return !fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = lock, .l_len = 1}) ||
           (errno != EAGAIN && errno != EACCES);
}

bool spool_is_locked(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = SPOOL_LOCK_PROCESS + 1};
    return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

bool spool_has_free_space(int fd, uint64_t total_bytes, uint64_t added_bytes)
{
    struct statfs status;
    if (fstatfs(fd, &status) || !status.f_blocks) // some file systems report no size
        return true;
    uint64_t reserved_bytes = MIN(status.f_blocks * status.f_bsize / RESERVED_SPACE_DIVISOR, MAX_RESERVED_BYTES);
    return status.f_bavail * status.f_bsize >= added_bytes + MAX(reserved_bytes, FREE_SPACE_FACTOR * total_bytes);
}

static bool write_spool_header(int fd, const struct profile_job *job)
{
    // Write whole pages, so that stores into their mapping need no further disk space.
    union {
        struct spool_header header;
        char bytes[SPOOL_PROLOGUE_SIZE];
    } page = {.bytes = ""};
    static_assert(sizeof page.header <= SPOOL_HEADER_SIZE && sizeof page % EXTENT_ALIGNMENT == 0);
    struct rlimit limit;
    errno = EFBIG; // a write past the limit would raise SIGXFSZ
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof page)
        return false;

    clock_calibrate_tsc();
    struct spool_header *header = &page.header;
    header->signature = header_make_signature(SPOOL_MAGIC, sizeof *header);
    header->id = generate_unique_id();
    header->wall_ns = get_wall_clock_ns();
    header->origin_ns = clock_get_fast_ns();
    header->cycle_scale = clock_cycle_scale;
    header->end_offset = sizeof page;
    spool_get_destination((struct spool_header *)page.bytes)->header = (struct block_header){
        EXTENT_MAGIC, BLOCK_DESTINATION, .capacity = sizeof(struct spool_destination) - sizeof(struct block_header)};
    header->job = *job;
    struct statfs file_system;
    header->flags = !fstatfs(fd, &file_system) && file_system.f_type == TMPFS_MAGIC ? SPOOL_IN_MEMORY : 0;
    struct stat status;
    for (size_t i = 0; i < COUNT_OF(header->external_pipe_inodes); i++)
        if (!fstat((int)i, &status) && S_ISFIFO(status.st_mode))
            header->external_pipe_inodes[i] = status.st_ino;
    gethostname(header->host, sizeof header->host - 1);
    read_boot_id(header->boot_id, sizeof header->boot_id);
    errno = ENOSPC;
    return pwrite(fd, &page, sizeof page, 0) == sizeof page;
}

int spool_open_or_create(const char *path, const struct profile_job *job)
{
    int fd = open(path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0600);
    bool created = fd >= 0;
    if (!created && (errno != EEXIST || (fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW)) < 0))
        return -1;

    struct spool_header header;
    struct stat status;
    if (created ? write_spool_header(fd, job)
                : !fstat(fd, &status) && status.st_uid == geteuid() &&
                      header_read_and_validate(fd, &header, SPOOL_MAGIC, sizeof header) && header.job.key == job->key)
        return fd;
    int saved_errno = created ? errno : EEXIST;
    if (created)
        unlink(path);
    close(fd);
    errno = saved_errno;
    return -1;
}

bool job_read_io_counters(const char *path, uint64_t bytes[2])
{
    char text[256];
    read_small_file(path, text, sizeof text);
    const char *read = strstr(text, "rchar:"), *written = strstr(text, "wchar:");
    if (!read || !written)
        return false;
    bytes[OP_READ] = strtoull(read + strlen("rchar:"), nullptr, 10);
    bytes[OP_WRITE] = strtoull(written + strlen("wchar:"), nullptr, 10);
    return true;
}

void spool_add_kernel_bytes(struct spool_header *header, const uint64_t bytes[2])
{
    __atomic_fetch_add(&header->kernel_bytes[OP_READ], bytes[OP_READ], __ATOMIC_RELAXED);
    __atomic_fetch_add(&header->kernel_bytes[OP_WRITE], bytes[OP_WRITE], __ATOMIC_RELAXED);
    __atomic_fetch_or(&header->flags, SPOOL_HAS_KERNEL_BYTES, __ATOMIC_RELAXED);
}
