#include "profile/sampler/syscalls.h"

#include "base/memory.h"
#include "profile/model.h"
#include "profile/sampler/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

enum path_source : uint8_t { PATH_NONE, PATH_DESCRIPTOR, PATH_SECOND_DESCRIPTOR, PATH_NAME, PATH_NAME_AT };

struct syscall_row {
    long number;
    const char *name;
    enum thread_state state;
    enum profile_call_type call;
    enum path_source source;
};

#define FILE_CALL(name, call, source) {SYS_##name, #name, THREAD_IN_FILE_CALL, CALL_##call, PATH_##source}
#define WAIT(name, state) {SYS_##name, #name, THREAD_##state}

static const struct syscall_row rows[] = {
    FILE_CALL(read, READ, DESCRIPTOR),
    FILE_CALL(pread64, READ, DESCRIPTOR),
    FILE_CALL(readv, READ, DESCRIPTOR),
    FILE_CALL(preadv, READ, DESCRIPTOR),
    FILE_CALL(preadv2, READ, DESCRIPTOR),
    FILE_CALL(readahead, READ, DESCRIPTOR),
    FILE_CALL(copy_file_range, READ, DESCRIPTOR),
    FILE_CALL(splice, READ, DESCRIPTOR),
    FILE_CALL(sendfile, READ, SECOND_DESCRIPTOR),
    FILE_CALL(write, WRITE, DESCRIPTOR),
    FILE_CALL(pwrite64, WRITE, DESCRIPTOR),
    FILE_CALL(writev, WRITE, DESCRIPTOR),
    FILE_CALL(pwritev, WRITE, DESCRIPTOR),
    FILE_CALL(pwritev2, WRITE, DESCRIPTOR),
    FILE_CALL(fsync, SYNC, DESCRIPTOR),
    FILE_CALL(fdatasync, SYNC, DESCRIPTOR),
    FILE_CALL(sync_file_range, SYNC, DESCRIPTOR),
    FILE_CALL(syncfs, SYNC, DESCRIPTOR),
    FILE_CALL(sync, SYNC, NONE),
    FILE_CALL(msync, SYNC, NONE),
    FILE_CALL(openat, OPEN, NAME_AT),
    FILE_CALL(close, CLOSE, NONE),
    FILE_CALL(lseek, SEEK, DESCRIPTOR),
    FILE_CALL(fstat, STAT, DESCRIPTOR),
    FILE_CALL(newfstatat, STAT, NAME_AT),
    FILE_CALL(statx, STAT, NAME_AT),
    FILE_CALL(faccessat, STAT, NAME_AT),
    FILE_CALL(readlinkat, STAT, NAME_AT),
    FILE_CALL(truncate, TRUNCATE, NAME),
    FILE_CALL(ftruncate, TRUNCATE, DESCRIPTOR),
    FILE_CALL(fallocate, ALLOCATE, DESCRIPTOR),
    FILE_CALL(mkdirat, MKDIR, NAME_AT),
    FILE_CALL(getdents64, LIST, DESCRIPTOR),
    FILE_CALL(renameat, RENAME, NAME_AT),
    FILE_CALL(renameat2, RENAME, NAME_AT),
    FILE_CALL(unlinkat, UNLINK, NAME_AT),
    FILE_CALL(flock, LOCK, DESCRIPTOR),
    FILE_CALL(fcntl, LOCK, DESCRIPTOR),
    FILE_CALL(fadvise64, OTHER, DESCRIPTOR),
    FILE_CALL(ioctl, OTHER, DESCRIPTOR),
    FILE_CALL(io_submit, OTHER, NONE),
    FILE_CALL(io_getevents, OTHER, NONE),
    FILE_CALL(io_pgetevents, OTHER, NONE),
    WAIT(mmap, IN_PAGE_FAULT), // these block while they populate a mapping
    WAIT(madvise, IN_PAGE_FAULT),
    WAIT(mlock, IN_PAGE_FAULT),
    WAIT(nanosleep, SLEEPING),
    WAIT(clock_nanosleep, SLEEPING),
    WAIT(futex, WAITING_FOR_THREAD),
    WAIT(wait4, WAITING_FOR_CHILD),
    WAIT(waitid, WAITING_FOR_CHILD),
    WAIT(rt_sigsuspend, WAITING_FOR_CHILD),
    WAIT(rt_sigtimedwait, WAITING_FOR_CHILD),
    WAIT(clone, WAITING_FOR_CHILD),
    WAIT(ppoll, WAITING_FOR_DESCRIPTOR),
    WAIT(pselect6, WAITING_FOR_DESCRIPTOR),
    WAIT(epoll_pwait, WAITING_FOR_DESCRIPTOR),
    WAIT(recvfrom, WAITING_FOR_DESCRIPTOR),
    WAIT(recvmsg, WAITING_FOR_DESCRIPTOR),
    WAIT(sendto, WAITING_FOR_DESCRIPTOR),
    WAIT(sendmsg, WAITING_FOR_DESCRIPTOR),
#ifdef SYS_openat2
    FILE_CALL(openat2, OPEN, NAME_AT),
    FILE_CALL(io_uring_enter, OTHER, NONE),
#endif
#ifdef __x86_64__
    FILE_CALL(open, OPEN, NAME),
    FILE_CALL(creat, OPEN, NAME),
    FILE_CALL(stat, STAT, NAME),
    FILE_CALL(lstat, STAT, NAME),
    FILE_CALL(access, STAT, NAME),
    FILE_CALL(readlink, STAT, NAME),
    FILE_CALL(mkdir, MKDIR, NAME),
    FILE_CALL(rename, RENAME, NAME),
    FILE_CALL(unlink, UNLINK, NAME),
    FILE_CALL(rmdir, UNLINK, NAME),
    WAIT(vfork, WAITING_FOR_CHILD),
    WAIT(poll, WAITING_FOR_DESCRIPTOR),
    WAIT(select, WAITING_FOR_DESCRIPTOR),
    WAIT(epoll_wait, WAITING_FOR_DESCRIPTOR),
#endif
};

static uint32_t read_descriptor_path(pid_t pid, int fd, struct sample_set *set)
{
    char path[PATH_MAX];
    procfs_read_link(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    if (*path != '/') // "pipe:[inode]"
        *strchrnul(path, ':') = '\0';
    return sample_set_add_string(set, path);
}

static uint32_t read_named_path(pid_t pid, int directory_fd, uint64_t name_address, struct sample_set *set)
{
    char name[1024], directory[PATH_MAX];
    name[procfs_read_memory(pid, name_address, name, sizeof name - 1)] = '\0';
    if (*name == '/')
        return sample_set_add_string(set, name);
    if ((directory_fd == AT_FDCWD
             ? procfs_read_link(directory, sizeof directory, "/proc/%d/cwd", pid)
             : procfs_read_link(directory, sizeof directory, "/proc/%d/fd/%d", pid, directory_fd)) < 0)
        return 0;
    const char *relative_name = strncmp(name, "./", 2) ? name : name + 2;
    AUTO_FREE char *path = xasprintf("%s%s%s", directory, *name && directory[1] ? "/" : "", relative_name);
    return sample_set_add_string(set, path);
}

// Reading a pipe or calling a device's driver is a wait, and not a file call.
static bool is_on_stored_file(const struct sample_set *set, const struct thread_sample *sample)
{
    return !sample->path || procfs_is_file_path(sample_set_get_string(set, sample->path));
}

void syscall_describe_blocked(pid_t pid, long number, const uint64_t *arguments, struct sample_set *set,
                              struct thread_sample *sample)
{
    const struct syscall_row *row = rows;
    while (row < rows + COUNT_OF(rows) && row->number != number)
        row++;
    sample->state = THREAD_WAITING_FOR_OTHER;
    if (row == rows + COUNT_OF(rows))
        return;
    if (row->source == PATH_DESCRIPTOR || row->source == PATH_SECOND_DESCRIPTOR)
        sample->path = read_descriptor_path(pid, (int)arguments[row->source == PATH_SECOND_DESCRIPTOR], set);
    else if (row->source == PATH_NAME)
        sample->path = read_named_path(pid, AT_FDCWD, arguments[0], set);
    else if (row->source == PATH_NAME_AT)
        sample->path = read_named_path(pid, (int)arguments[0], arguments[1], set);
    sample->state = is_on_stored_file(set, sample) ? row->state : THREAD_WAITING_FOR_DESCRIPTOR;
    sample->call = row->call;
    if (strstr(row->name, "select") && !arguments[0]) // on no descriptor
        sample->state = THREAD_SLEEPING;
}

uint32_t syscall_guess_path(pid_t pid, const uint64_t *arguments, struct sample_set *set)
{
    constexpr uint64_t MAX_DESCRIPTOR = 1 << 20;
    if ((int)arguments[0] == AT_FDCWD)
        return read_named_path(pid, AT_FDCWD, arguments[1], set);
    return arguments[0] < MAX_DESCRIPTOR ? read_descriptor_path(pid, (int)arguments[0], set) : 0;
}

// Matches glibc's names for a call, such as pread, __read_nocancel, open64, fstatat64 and __lxstat64.
static const struct syscall_row *find_row_by_function(const char *function)
{
    function += strspn(function, "_");
    if (strstr(function, "xstat") || !strncmp(function, "fstatat", strlen("fstatat")))
        function = "newfstatat";
    size_t length = strcspn(function, "6");
    const char *suffix = strstr(function, "_nocancel");
    length = suffix ? MIN(length, (size_t)(suffix - function)) : length;
    for (const struct syscall_row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (strcspn(row->name, "6") == length && !strncmp(row->name, function, length))
            return row;
    return nullptr;
}

void syscall_describe_running(const struct sample_set *set, struct thread_sample *sample)
{
    constexpr int MAX_WRAPPER_DEPTH = 3; // from glibc 2.41, the instruction is in a shared function
    const struct syscall_row *row = nullptr;
    uint32_t node = sample->native_stack;
    for (int depth = 0; !row && node && depth < MAX_WRAPPER_DEPTH; depth++, node = set->nodes[node].caller)
        row = find_row_by_function(set->strings.keys[set->frames[set->nodes[node].frame].function]);
    bool is_file_call = row && row->state == THREAD_IN_FILE_CALL && is_on_stored_file(set, sample);
    sample->state = is_file_call ? THREAD_IN_FILE_CALL : THREAD_RUNNING;
    sample->call = is_file_call ? row->call : 0;
    sample->path = is_file_call ? sample->path : 0;
}
