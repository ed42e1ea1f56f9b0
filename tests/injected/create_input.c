// injected_create_input BYTES NAME...: creates the other programs' input files, and evicts them from the page cache.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static char block[1 << 20] = {1};
    for (int i = 2; i < argc; i++) {
        int fd = open(argv[i], O_WRONLY | O_CREAT | O_TRUNC, 0644);
        for (long remaining = strtol(argv[1], nullptr, 10), written; remaining > 0; remaining -= written)
            if ((written = write(fd, block, remaining < 1 << 20 ? remaining : 1 << 20)) <= 0)
                return 1;
        close(fd);
    }
    for (int i = 2; i < argc; i++) {
        int fd = open(argv[i], O_RDONLY);
        if (fsync(fd) != 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) != 0)
            return 1;
        close(fd);
    }
    return 0;
}
