#include "profile/sampler/procfs.h"

#include "base/memory.h"
#include "profile/native/command_line.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t procfs_read_file(char *buffer, size_t capacity, const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, capacity - 1);
    if (fd >= 0)
        close(fd);
    buffer[MAX(length, 0)] = '\0';
    return length;
}

ssize_t procfs_read_link(char *buffer, size_t capacity, const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    ssize_t length = readlink(path, buffer, capacity - 1);
    buffer[MAX(length, 0)] = '\0'; // NOLINT(*ArrayBound): readlink() returns at most the size that it is given
    return length;
}

int *procfs_list_numbers(const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    int *numbers = nullptr;
    size_t count = 0;
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (isdigit(*entry->d_name))
            *APPEND(numbers, count) = (int)strtol(entry->d_name, nullptr, 10);
    if (directory)
        closedir(directory);
    *APPEND(numbers, count) = -1;
    return numbers;
}

int64_t procfs_parse_field(const char *text, const char *label)
{
    const char *field = strstr(text, label);
    return field ? strtoll(field + strlen(label), nullptr, 0) : 0;
}

size_t procfs_read_memory(pid_t pid, uint64_t address, void *buffer, size_t size)
{
    ssize_t copied =
        process_vm_readv(pid, &(struct iovec){buffer, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    return MAX(copied, 0);
}

void procfs_read_command_line(pid_t pid, char *line, size_t capacity)
{
    constexpr int MAX_ARGUMENT_COUNT = 256;
    char text[4096], *arguments[MAX_ARGUMENT_COUNT + 1] = {}, *argument = text;
    ssize_t length = procfs_read_file(text, sizeof text, "/proc/%d/cmdline", pid);
    for (int i = 0; argument < text + MAX(length, 0) && i < MAX_ARGUMENT_COUNT; argument = strchr(argument, '\0') + 1)
        arguments[i++] = argument;
    *line = '\0';
    command_line_format_redacted(line, capacity, arguments);
}

bool procfs_is_file_path(const char *path)
{
    static const char *const interfaces[] = {
        "/proc/",    "/sys/",       "/dev/tty",     "/dev/pts/", "/dev/console",
        "/dev/null", "/dev/nvidia", "/dev/kfd",     "/dev/dri/", "/dev/infiniband/",
        "/dev/zero", "/dev/random", "/dev/urandom", "/SYSV",     "/memfd:"};
    for (size_t i = 0; i < COUNT_OF(interfaces); i++)
        if (!strncmp(path, interfaces[i], strlen(interfaces[i])))
            return false;
    return *path == '/';
}
