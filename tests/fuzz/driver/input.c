#include "../fuzz.h"

#include "cli/benchmarks.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <unistd.h>

[[gnu::constructor]] static void register_benchmarks()
{
    benchmarks_register_all();
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int type,
                        [[maybe_unused]] struct FTW *ftw_info)
{
    return remove(path);
}

void fuzz_remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_fuzz_directory()
{
    fuzz_remove_tree(fuzz_get_directory());
}

char *fuzz_get_directory()
{
    static char *directory;
    if (!directory) {
        directory = xasprintf("%s/fuzz.XXXXXX", getenv("TMPDIR") ?: "/tmp");
        if (!mkdtemp(directory) || atexit(remove_fuzz_directory) || !freopen("/dev/null", "w", stdout))
            abort();
    }
    return directory;
}

// Overwrites and then truncates: with O_TRUNC, ext4 flushes the rewritten file on close.
char *fuzz_write_file(const char *name, const void *data, size_t size)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", fuzz_get_directory(), name);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size) || close(fd))
        abort();
    return path;
}

char *fuzz_copy_string(const uint8_t *data, size_t size)
{
    return memcpy(xcalloc(size + 1, 1), data, size);
}

int fuzz_run_iohop(char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    optind = 0;
    int status = command_parse_and_run(command_find_by_name(argv[1]), argc, argv, 1);
    if (status < EXIT_OK || status > EXIT_EXPECTATION_FAILED)
        abort();
    return status;
}
