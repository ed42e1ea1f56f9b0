#include "machine/file_holes.h"

#include "base/memory.h"
#include "machine/page_cache.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

// Returns -1 if the file system does not support FIEMAP.
static int64_t count_by_extents(int fd, int64_t from, int64_t to)
{
    constexpr int BATCH_SIZE = 256;
    AUTO_FREE struct fiemap *map = xcalloc(1, sizeof *map + BATCH_SIZE * sizeof *map->fm_extents);
    int64_t unwritten_bytes = to - from;
    while (from < to) {
        *map = (struct fiemap){from, to - from, FIEMAP_FLAG_SYNC, .fm_extent_count = BATCH_SIZE};
        if (ioctl(fd, FS_IOC_FIEMAP, map) != 0)
            return -1;
        for (unsigned i = 0; i < map->fm_mapped_extents; i++) {
            const struct fiemap_extent *extent = &map->fm_extents[i];
            int64_t start = CLAMP((int64_t)extent->fe_logical, from, to);
            from = CLAMP((int64_t)(extent->fe_logical + extent->fe_length), start, to);
            unwritten_bytes -= extent->fe_flags & FIEMAP_EXTENT_UNWRITTEN ? 0 : from - start;
        }
        if (map->fm_mapped_extents < BATCH_SIZE)
            break;
    }
    return unwritten_bytes;
}

static int64_t count_by_seeking(int fd, int64_t from, int64_t to)
{
    page_cache_evict_file(fd); // SEEK_DATA reports cached unwritten extents as data
    int64_t unwritten_bytes = 0;
    for (off_t hole; from < to && (hole = lseek(fd, from, SEEK_HOLE)) >= 0 && hole < to;) {
        off_t data = lseek(fd, hole, SEEK_DATA);
        from = data > hole ? MIN(data, to) : to;
        unwritten_bytes += from - hole;
    }
    return unwritten_bytes;
}

int64_t file_count_unwritten_bytes(int fd, int64_t from, int64_t to)
{
    int64_t unwritten_bytes = count_by_extents(fd, from, to);
    return unwritten_bytes >= 0 ? unwritten_bytes : count_by_seeking(fd, from, to);
}
