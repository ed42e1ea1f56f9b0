#include "profile/native/sample_blocks.h"

#include "base/memory.h"
#include "profile/native/job.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

constexpr size_t BLOCK_CONTENT_SIZE = MAX_EXTENT_SIZE - sizeof(struct block_header);
constexpr size_t MAX_LOG_SIZE = (size_t)1 << 31;

// The `thread` of each block holds the number of blocks, so that a reader can skip a log that is incomplete.
bool sample_blocks_append_to_spool(struct sampler *sampler, int fd, struct spool_header *header, struct error *err)
{
    AUTO_FREE char *content = nullptr;
    size_t size = 0;
    FILE *out = xopen_memstream(&content, &size);
    sample_set_write_bytes(sampler_resolve_symbols(sampler), out);
    fclose(out);
    size_t block_count = howmany(size, BLOCK_CONTENT_SIZE);
    size_t total_size = roundup(size + block_count * sizeof(struct block_header), EXTENT_ALIGNMENT);
    AUTO_FREE char *extents = xcalloc(total_size, 1);
    for (size_t i = 0; i < block_count; i++) {
        size_t used = MIN(BLOCK_CONTENT_SIZE, size - i * BLOCK_CONTENT_SIZE);
        struct block_header block = {EXTENT_MAGIC,
                                     BLOCK_SAMPLES,
                                     getpid(),
                                     (uint32_t)block_count,
                                     MIN(MAX_EXTENT_SIZE, total_size - i * MAX_EXTENT_SIZE) - sizeof block,
                                     used};
        memcpy(mempcpy(extents + i * MAX_EXTENT_SIZE, &block, sizeof block), content + i * BLOCK_CONTENT_SIZE, used);
    }
    errno = ENOSPC;
    return (spool_has_free_space(fd, header->end_offset + total_size, total_size) &&
            pwrite(fd, extents, total_size,
                   (off_t)__atomic_fetch_add(&header->end_offset, total_size, __ATOMIC_RELAXED)) ==
                (ssize_t)total_size) ||
           raise_error(err, "cannot store the samples: %m");
}

bool sample_blocks_read_log(struct profile *profile, struct profile_archive *archive, const struct archive_block *first,
                            const struct archive_block *end, struct sample_origin origin, struct error *err)
{
    if (end - first != first->header.thread || archive->nodes[first->node].truncated) // it is still being written
        return true;
    AUTO_FREE char *content = nullptr;
    size_t size = 0;
    for (const struct archive_block *block = first; block < end; size += block++->header.used) {
        if (size > MAX_LOG_SIZE)
            return archive_raise_damage_error(err, "its samples exceed %zu bytes", MAX_LOG_SIZE);
        content = xreallocarray(content, size + block->header.used + 1, 1);
        if (!archive_read_block(archive, block, content + size, err))
            return false;
    }
    struct sample_set set = {};
    bool ok = sample_set_parse_bytes(&set, content, size);
    if (ok)
        samples_import_set(profile, &set, origin);
    sample_set_clear(&set);
    return ok || archive_raise_damage_error(err, "invalid samples at offset %llu", (unsigned long long)first->offset);
}
