// Shared by the profiled test programs: `PROGRAM CASE` runs one function, and exits with 99 on a failed assertion.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_true(condition)                                                             \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            fprintf(stderr, "%s:%d: not true: %s (%m)\n", __FILE__, __LINE__, #condition); \
            _exit(99);                                                                     \
        }                                                                                  \
    } while (0)

struct test_case {
    const char *name;
    void (*run)();
};

// clang-format off
#define CASE(function) {#function, function}
// clang-format on

// Lists the case names if `name` is null. Returns 98 for an unknown name.
static inline int run_case(const struct test_case *cases, const char *name)
{
    for (; cases->name; cases++) {
        if (!name) {
            puts(cases->name);
        } else if (!strcmp(cases->name, name)) {
            cases->run();
            return 0;
        }
    }
    return name ? 98 : 0;
}

static inline int open_read_only(const char *path)
{
    int fd = open(path, O_RDONLY);
    assert_true(fd >= 0);
    return fd;
}

static inline int create_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    assert_true(fd >= 0);
    return fd;
}

static inline void write_zeros(int fd, size_t size)
{
    static char zeros[1 << 16];
    assert_true(write(fd, zeros, size) == (ssize_t)size);
}

static inline void wait_for_child(pid_t pid)
{
    int status;
    assert_true(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}
