#include "machine/page_cache.h"

#include "base/memory.h"
#include "base/units.h"
#include "machine/buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void page_cache_evict_file(int fd)
{
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

// mincore(2) reports every page as resident unless the user owns the file or may write to it.
static bool can_query_residency(int fd)
{
    struct stat status;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return (fstat(fd, &status) == 0 && status.st_uid == geteuid()) || access(path, W_OK) == 0;
}

double page_cache_get_resident_fraction(int fd, int64_t offset, int64_t size)
{
    constexpr int WINDOW_SIZE = 16 * MIB;
    constexpr int MAX_WINDOWS = 64;
    int64_t page_size = (int64_t)get_page_size(), end = offset + size, resident_count = 0, sampled_count = 0;
    int64_t stride = howmany(howmany(size, WINDOW_SIZE), MAX_WINDOWS) * WINDOW_SIZE;
    if (size <= 0 || !can_query_residency(fd))
        return -1;
    for (int64_t window_offset = offset - offset % page_size; window_offset < end; window_offset += stride) {
        unsigned char pages[WINDOW_SIZE / (4 * KIB)];
        int64_t length = MIN(WINDOW_SIZE, end - window_offset);
        void *map = mmap(nullptr, length, PROT_READ, MAP_SHARED, fd, window_offset);
        if (map == MAP_FAILED)
            return -1;
        bool ok = mincore(map, length, pages) == 0;
        munmap(map, length);
        if (!ok)
            return -1;
        for (int64_t i = 0; i < howmany(length, page_size); i++, sampled_count++)
            resident_count += pages[i] & 1;
    }
    return (double)resident_count / (double)sampled_count;
}
