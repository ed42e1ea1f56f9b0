// Reads a short file, such as one of /proc, without allocating memory, so that the recorder can use it.
#pragma once

#include <fcntl.h>
#include <unistd.h>

// Stores the null-terminated contents in `text`. Returns their length, which is 0 if the file cannot be read.
static inline size_t read_small_file(const char *path, char *text, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t result = fd < 0 ? 0 : read(fd, text, capacity - 1);
    if (fd >= 0)
        close(fd);
    size_t length = result < 0 ? 0 : (size_t)result;
    text[length] = '\0';
    return length;
}
