#include "storage/fuse_probe.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static long count_context_switches()
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

// Once a server has answered ENOSYS, the kernel reports success without asking it. Such a call never sleeps, whereas a
// forwarded one nearly always does.
static bool is_fsync_dropped(int fd)
{
    constexpr int CALL_COUNT = 16;
    if (fsync(fd) != 0)
        return false;
    long initial_count = count_context_switches();
    int call_count = 0;
    while (call_count < CALL_COUNT && count_context_switches() - initial_count < 3 && fsync(fd) == 0)
        call_count++;
    return call_count == CALL_COUNT;
}

// Returns an open file in which the first byte was written, or -1.
static int write_first_byte(int directory_fd, const char *name, int flags)
{
    int fd = openat(directory_fd, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, "", 1) == 1)
        return fd;
    close(fd);
    return -1;
}

void fuse_probe_server(struct storage_target *target, int directory_fd)
{
    const char *name = text_intern_format(".fuse-probe-%d", target->group->rank);
    int fd = write_first_byte(directory_fd, name, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return;
    target->drops_sync |= is_fsync_dropped(fd);
    target->drops_directory_sync = is_fsync_dropped(directory_fd);
    close(fd);
    fd = write_first_byte(directory_fd, name, O_RDWR);
    target->is_append_only = fd < 0;
    // An object cannot be modified, so rclone allows that only on a copy in its VFS cache.
    target->has_file_cache = fd >= 0 && text_equals(target->mount->type, "fuse.rclone");
    if (fd >= 0)
        close(fd);
    unlinkat(directory_fd, name, 0);
}
