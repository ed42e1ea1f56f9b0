#include "profile/native/pack.h"

#include "base/memory.h"
#include "machine/mount.h"
#include "profile/native/archive.h"
#include "profile/native/array_metadata.h"
#include "profile/native/entry_iterator.h"
#include "profile/native/job.h"
#include "profile/native/symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

constexpr int COMPRESSION_LEVEL = 1;
constexpr int MAX_STRING_LENGTH = 8192;
constexpr int MAX_ARRAY_FILES = 256;

struct spool_packer {
    FILE *out;
    ZSTD_CCtx *compressor;
    struct symbol_resolver resolver;
    struct string_map array_paths;
    size_t names_used;
    alignas(uint64_t) char names[MAX_EXTENT_SIZE], content[MAX_EXTENT_SIZE];
    char compressed_buffer[ZSTD_COMPRESSBOUND(MAX_EXTENT_SIZE)];
};

static void write_compressed_block(struct spool_packer *packer, struct block_header header, const void *content)
{
    header.magic = EXTENT_MAGIC;
    size_t size = ZSTD_compress2(packer->compressor, packer->compressed_buffer, sizeof packer->compressed_buffer,
                                 content, header.used);
    require_allocation(ZSTD_isError(size) ? nullptr : packer); // the buffer is large enough, so nothing else can fail
    header.capacity = size;
    fwrite(&header, sizeof header, 1, packer->out);
    fwrite(packer->compressed_buffer, 1, size, packer->out);
}

static void flush_names_block(struct spool_packer *packer)
{
    write_compressed_block(packer, (struct block_header){.kind = BLOCK_NAMES, .used = packer->names_used},
                           packer->names);
    packer->names_used = 0;
}

// Appends an entry with a fixed part of `size` bytes and `count` strings. The caller fills in the fixed part.
static void *add_names_entry(struct spool_packer *packer, enum entry_type type, size_t size, const char *const *strings,
                             size_t count)
{
    if (packer->names_used + UINT16_MAX > sizeof packer->names)
        flush_names_block(packer);
    char *entry = packer->names + packer->names_used;
    for (size_t i = 0; i < count; i++)
        size += sprintf(entry + size, "%.*s", MAX_STRING_LENGTH, strings[i] ?: "") + 1;
    for (; size % sizeof(uint64_t); size++)
        entry[size] = '\0';
    *(struct entry_header *)entry = (struct entry_header){type, size};
    packer->names_used += size;
    return entry;
}

static void add_call_site_name(struct spool_packer *packer, const struct call_site_entry *entry)
{
    struct profile_call_site call_site = {.module = entry->strings, .offset = entry->offset};
    size_t known_count = packer->resolver.call_sites.count;
    if (symbols_add_call_site(&packer->resolver, &call_site, entry->fingerprint) < known_count)
        return;
    symbols_resolve_call_site(&packer->resolver, &call_site, entry->fingerprint);
    const char *strings[] = {call_site.module, call_site.function, call_site.file};
    struct name_entry *name =
        add_names_entry(packer, ENTRY_NAME, offsetof(struct name_entry, strings), strings, COUNT_OF(strings));
    name->line = call_site.line;
    name->offset = entry->offset;
    name->fingerprint = entry->fingerprint;
}

static void add_array_entry(struct spool_packer *packer, const char *path)
{
    struct array_layout layout;
    if (!array_metadata_matches_path(path) || packer->array_paths.count >= MAX_ARRAY_FILES ||
        !string_map_add_new_key(&packer->array_paths, path) || !array_metadata_read_file(path, &layout))
        return;
    struct array_entry *entry = add_names_entry(packer, ENTRY_ARRAY, offsetof(struct array_entry, strings), &path, 1);
    *entry = (struct array_entry){entry->entry, .layout = layout};
}

static void add_mount_entries(struct spool_packer *packer)
{
    struct mount_table mounts = mount_read_table();
    for (size_t i = 0; i < mounts.count; i++) {
        const char *strings[] = {mounts.entries[i].mount_point, mounts.entries[i].type};
        struct mount_entry *entry =
            add_names_entry(packer, ENTRY_MOUNT, offsetof(struct mount_entry, strings), strings, COUNT_OF(strings));
        entry->device = mounts.entries[i].device;
    }
    mount_free_table(&mounts);
}

[[nodiscard]] static bool write_spool_blocks(struct spool_packer *packer, struct profile_archive *archive,
                                             const struct archive_block *block, const struct archive_block *end,
                                             struct error *err)
{
    add_mount_entries(packer);
    for (; block < end; block++) {
        if (!archive_read_block(archive, block, packer->content, err))
            return false;
        write_compressed_block(packer, block->header, packer->content);
        struct entry_iterator iterator = {packer->content, packer->content + block->header.used};
        for (const struct entry_header *entry;
             block->header.kind == BLOCK_ENTRIES && (entry = entry_iterator_read_next(&iterator));)
            if (entry->type == ENTRY_CALL_SITE)
                add_call_site_name(packer, (const struct call_site_entry *)entry);
            else if (entry->type == ENTRY_FILE)
                add_array_entry(packer, ((const struct file_entry *)entry)->strings);
    }
    flush_names_block(packer);
    return true;
}

[[nodiscard]] static bool copy_packed_blocks(struct spool_packer *packer, struct profile_archive *archive,
                                             const struct archive_block *block, const struct archive_block *end,
                                             struct error *err)
{
    for (; block < end; block++) {
        if (!archive_read_compressed_block(archive, block, err))
            return false;
        fwrite(&block->header, sizeof block->header, 1, packer->out);
        fwrite(archive->compressed_buffer, 1, block->header.capacity, packer->out);
    }
    return true;
}

[[nodiscard]] static bool write_nodes(struct spool_packer *packer, struct profile_archive *archive, struct error *err)
{
    struct profile_header header = {header_make_signature(PROFILE_MAGIC, sizeof header), .job = archive->job};
    fwrite(&header, sizeof header, 1, packer->out);
    for (size_t i = 0, first = 0, end = 0; i < archive->node_count; i++, first = end) {
        const struct archive_node *node = &archive->nodes[i];
        while (end < archive->block_count && archive->blocks[end].node == i)
            end++;
        header.supervisor_count += node->header.supervisor_count;
        write_compressed_block(packer, (struct block_header){.kind = BLOCK_NODE, .used = sizeof node->header},
                               &node->header);
        if (!(node->spool_path ? write_spool_blocks : copy_packed_blocks)(packer, archive, archive->blocks + first,
                                                                          archive->blocks + end, err))
            return false;
    }
    header.length = ftello(packer->out);
    return (!fseeko(packer->out, 0, SEEK_SET) && fwrite(&header, sizeof header, 1, packer->out) &&
            !ferror(packer->out)) ||
           raise_error(err, "%m");
}

bool pack_concatenate_nodes(const char *profile, char *const *parts, FILE *out, struct error *err)
{
    struct profile_archive *archive = archive_open_parts(profile, parts, err);
    if (!archive)
        return false;
    AUTO_FREE struct spool_packer *packer = xcalloc(1, sizeof *packer);
    packer->out = out;
    packer->compressor = require_allocation(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, true);
    bool ok = write_nodes(packer, archive, err);
    ZSTD_freeCCtx(packer->compressor);
    symbols_clear_resolver(&packer->resolver);
    string_map_clear(&packer->array_paths);
    archive_free(archive);
    return ok;
}

bool pack_write_spool(const char *spool, FILE *out, struct error *err)
{
    return pack_concatenate_nodes(spool, (char *[]){nullptr}, out, err);
}

FILE *pack_create_file(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    FILE *out = fd < 0 ? nullptr : fdopen(fd, "w");
    if (!out)
        raise_error(err, "%m");
    return out;
}

bool pack_publish_file(FILE *out, bool is_written, const char *temporary, const char *path, struct error *err)
{
    bool is_closed = !fclose(out);
    bool ok = is_written && ((is_closed && !rename(temporary, path)) || raise_error(err, "%m"));
    if (!ok)
        unlink(temporary);
    return ok;
}

[[nodiscard]] static bool write_exact_bytes(int fd, const void *data, size_t size, uint64_t offset, struct error *err)
{
    errno = ENOSPC;
    return pwrite(fd, data, size, (off_t)offset) == (ssize_t)size || raise_error(err, "%m");
}

// Counter blocks change in place and are copied in full; trace blocks are append-only. A new block's header is first
// written with `used` = 0, so that a concurrent reader skips it, and is updated only after the content.
[[nodiscard]] static bool copy_block(struct profile_archive *archive, const struct archive_block *block, char *content,
                                     int fd, struct error *err)
{
    struct block_header copied_header;
    if (pread(fd, &copied_header, sizeof copied_header, (off_t)block->offset) != sizeof copied_header ||
        !copied_header.magic) {
        copied_header = block->header;
        copied_header.used = 0;
        if (!write_exact_bytes(fd, &copied_header, sizeof copied_header, block->offset, err))
            return false;
    }
    uint32_t copied_bytes = block->header.kind == BLOCK_TRACE ? copied_header.used : 0;
    return copied_bytes >= block->header.used ||
           (archive_read_block(archive, block, content, err) &&
            write_exact_bytes(fd, content + copied_bytes, block->header.used - copied_bytes,
                              block->offset + sizeof copied_header + copied_bytes, err) &&
            write_exact_bytes(fd, &block->header, sizeof copied_header, block->offset, err));
}

bool spool_update_copy(const char *spool, const char *copy, struct error *err)
{
    int fd = open(copy, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return raise_error(err, "%m");
    struct profile_archive *archive = archive_open_parts(spool, (char *[]){nullptr}, err);
    AUTO_FREE char *content = xcalloc(MAX_EXTENT_SIZE, 1);
    bool ok = archive && archive->node_count;
    if (ok) {
        struct spool_header header = archive->nodes[0].header;
        snprintf(header.original_path, sizeof header.original_path, "%s", spool);
        uint64_t added_bytes = header.end_offset - MIN(header.end_offset, (uint64_t)lseek(fd, 0, SEEK_END));
        ok =
            write_exact_bytes(fd, &header, sizeof header, 0, err) &&
            (spool_has_free_space(fd, header.end_offset, added_bytes) || raise_error(err, "the disk is nearly full")) &&
            (!ftruncate(fd, (off_t)header.end_offset) || raise_error(err, "%m"));
    }
    for (size_t i = 0; ok && i < archive->block_count; i++)
        ok = copy_block(archive, &archive->blocks[i], content, fd, err);
    archive_free(archive);
    return !close(fd) ? ok : ok && raise_error(err, "%m");
}
