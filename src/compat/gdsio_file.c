#include "compat/gdsio_file.h"

#include "base/pattern.h"
#include "machine/page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char benchmark_xattr_name[] = "user.iohop.gdsio";

int64_t gdsio_file_get_size(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    off_t size = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
    if (fd >= 0)
        close(fd);
    return MAX(size, 0);
}

static int open_file_path(const struct gdsio_file *file, int flags)
{
    return open(file->path, flags | O_CLOEXEC | (file->is_generated ? O_NOFOLLOW : 0), 0644);
}

bool gdsio_file_prepare_for_writing(const struct gdsio_file *file, struct error *err)
{
    int fd = open_file_path(file, O_RDWR | O_CREAT);
    if (fd >= 0)
        fsetxattr(fd, benchmark_xattr_name, "", 0, 0); // if this fails, the data may still identify the file
    bool ok = (fd >= 0 && (lseek(fd, 0, SEEK_END) >= file->to || ftruncate(fd, file->to) == 0)) ||
              raise_usage_error(err, "cannot write %s: %m", file->path);
    if (fd >= 0)
        close(fd);
    return ok;
}

// NFS before 4.2 reports no holes, so infer them if less than half of the file's size is allocated.
static bool has_unreported_holes(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_blocks * 512 < status.st_size / 2 &&
           lseek(fd, 0, SEEK_HOLE) == status.st_size;
}

// Returns the first unwritten range at or after `offset`. The range past the end of the file counts as a hole; a block
// device has none.
static struct byte_range find_next_hole(const struct gdsio_file *file, int fd, int64_t offset, bool assume_unwritten)
{
    off_t hole = assume_unwritten ? offset : lseek(fd, offset, SEEK_HOLE);
    if (hole < 0)
        hole = errno == ENXIO ? offset : file->to;
    off_t data = assume_unwritten ? -1 : lseek(fd, hole, SEEK_DATA);
    return (struct byte_range){MIN(hole, file->to), data < 0 ? file->to : MIN(data, file->to)};
}

bool gdsio_file_find_holes(struct gdsio_file *file, enum mount_kind kind, struct error *err)
{
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    if (!exists && errno != ENOENT)
        return raise_usage_error(err, "cannot use %s: %m", file->path);
    if (exists && !S_ISREG(status.st_mode) && (file->is_generated || !S_ISBLK(status.st_mode)))
        return raise_usage_error(err, "%s is not a regular file", file->path);
    int fd = exists ? open_file_path(file, O_RDONLY) : -1;
    if (exists && fd < 0)
        return raise_usage_error(err, "cannot read %s: %m", file->path);
    if (exists)
        page_cache_evict_file(fd); // SEEK_DATA reports cached unwritten extents as data
    bool assume_unwritten = !exists || (file->is_generated && kind == MOUNT_NETWORK && has_unreported_holes(fd));
    for (struct byte_range hole = {.to = file->from}; (int64_t)hole.to < file->to;) {
        hole = find_next_hole(file, fd, (int64_t)hole.to, assume_unwritten);
        file->unwritten_bytes += (int64_t)(hole.to - hole.from);
        if (hole.from < hole.to)
            *APPEND(file->holes, file->hole_count) = hole;
    }
    if (exists)
        close(fd);
    return true;
}

// gdsio -V writes a signature. iohop writes its pattern, with the same keys in every run: that of the block's offset,
// or from a GPU buffer that it does not refill, that of offset 0.
static bool has_benchmark_signature(const struct gdsio_file *file, const char *block, off_t offset)
{
    bool matches = !strncmp(block, "GDSCHK", 6);
    for (int i = 0; !matches && i < 4; i++)
        matches = pattern_verify_buffer(VERIFY_SAMPLE, pattern_derive_key(0, 0, i & 1 ? file->index : 0),
                                        i & 2 ? 0 : offset, block, PATTERN_BLOCK_SIZE, &(uint64_t){});
    return matches;
}

// Without -V, gdsio repeats one byte. So do parts of many other files, so every KiB of the file is checked.
static bool has_only_benchmark_data(const struct gdsio_file *file, int fd)
{
    AUTO_FREE char *data = xcalloc(1, MIB);
    bool is_first = true;
    for (off_t offset = 0; (offset = lseek(fd, offset, SEEK_DATA)) >= 0; is_first = false) {
        ssize_t size = pread(fd, data, MIB, offset);
        if (is_first && size >= PATTERN_BLOCK_SIZE && has_benchmark_signature(file, data, offset))
            return true;
        if (size <= 0 || size % KIB != 0)
            return size == 0;
        for (const char *part = data; part < data + size; part += KIB)
            if (memcmp(part, part + 1, KIB - 1) != 0)
                return false;
        offset += size;
    }
    return errno == ENXIO;
}

bool gdsio_file_is_safe_to_overwrite(const struct gdsio_file *file)
{
    struct stat status;
    if (stat(file->path, &status) != 0 || getxattr(file->path, benchmark_xattr_name, nullptr, 0) >= 0)
        return true;
    int fd = S_ISREG(status.st_mode) ? open_file_path(file, O_RDONLY) : -1;
    if (fd < 0)
        return false;
    bool is_safe = has_only_benchmark_data(file, fd);
    close(fd);
    return is_safe;
}
