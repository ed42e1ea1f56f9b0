#include "profile/native/archive.h"

#include "base/memory.h"
#include "base/string_map.h"
#include "machine/sysfs.h"
#include "profile/native/job.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

// The decompressed size is limited to ratio * file size + allowance. Real profiles reach a ratio of about 30.
constexpr int MAX_COMPRESSION_RATIO = 1000;
constexpr int DECOMPRESSED_SIZE_ALLOWANCE = 16 << 20;

constexpr size_t MAX_COMPRESSED_SIZE = ZSTD_COMPRESSBOUND(MAX_EXTENT_SIZE);

// Open files stay readable when the job ends and removes them. The other nodes' files are reopened on demand.
constexpr size_t MAX_OPEN_NODES = 64;
constexpr int MAX_OPEN_ATTEMPTS = 20;

static void close_node(struct archive_node *node)
{
    if (node->fd >= 0)
        close(node->fd);
    free(node->path);
}

void archive_free(struct profile_archive *archive)
{
    if (!archive)
        return;
    if (archive->reopened_fd >= 0)
        close(archive->reopened_fd);
    for (size_t i = 0; i < archive->node_count; i++)
        close_node(&archive->nodes[i]);
    free(archive->nodes);
    free(archive->blocks);
    ZSTD_freeDCtx(archive->decompressor);
    free(archive->compressed_buffer);
    free(archive);
}

static int open_read_only(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // opening a FIFO must not block
}

[[nodiscard]] static bool read_exact_bytes(int fd, void *data, size_t size, uint64_t offset, struct error *err)
{
    ssize_t length = pread(fd, data, size, (off_t)offset);
    if (length < 0)
        return raise_usage_error(err, "%m");
    return (size_t)length == size || archive_raise_damage_error(err, "the file is truncated");
}

[[nodiscard]] static bool read_block_bytes(struct profile_archive *archive, const struct archive_block *block,
                                           void *data, size_t size, struct error *err)
{
    const struct archive_node *node = &archive->nodes[block->node];
    if (node->fd < 0 && (archive->reopened_fd < 0 || archive->reopened_node != block->node)) {
        if (archive->reopened_fd >= 0)
            close(archive->reopened_fd);
        archive->reopened_node = block->node;
        if ((archive->reopened_fd = open_read_only(node->path)) < 0)
            return raise_usage_error(err, "cannot open %s: %m; if the job has just ended, try again", node->path);
    }
    return read_exact_bytes(node->fd < 0 ? archive->reopened_fd : node->fd, data, size,
                            block->offset + sizeof block->header, err);
}

bool archive_read_compressed_block(struct profile_archive *archive, const struct archive_block *block,
                                   struct error *err)
{
    return read_block_bytes(archive, block, archive->compressed_buffer, block->header.capacity, err);
}

bool archive_read_block(struct profile_archive *archive, const struct archive_block *block, void *content,
                        struct error *err)
{
    const struct block_header *header = &block->header;
    if (archive->nodes[block->node].spool_path)
        return read_block_bytes(archive, block, content, header->used, err);
    if (!archive_read_compressed_block(archive, block, err))
        return false;
    size_t size =
        ZSTD_decompressDCtx(archive->decompressor, content, header->used, archive->compressed_buffer, header->capacity);
    return size == header->used || archive_raise_damage_error(err, "cannot decompress the block at offset %llu",
                                                              (unsigned long long)block->offset);
}

[[nodiscard]] static bool check_signature(const struct profile_signature *signature, const char *magic, size_t size,
                                          struct error *err)
{
    if (memcmp(signature->magic, magic, sizeof signature->magic) != 0)
        return archive_raise_damage_error(err, "a header has the wrong magic number");
    if (!signature->version || signature->version > LAYOUT_VERSION)
        return raise_usage_error(
            err, "the profile has format version %u, but this iohop reads version %d; use a newer iohop",
            signature->version, LAYOUT_VERSION);
    return signature->size == size || archive_raise_damage_error(err, "a header has the wrong size");
}

[[nodiscard]] static bool read_header(int fd, void *header, const char *magic, size_t size, struct error *err)
{
    return read_exact_bytes(fd, header, sizeof(struct profile_signature), 0, err) &&
           check_signature(header, magic, size, err) && read_exact_bytes(fd, header, size, 0, err);
}

#define TERMINATE_STRING(array) ((array)[sizeof(array) - 1] = '\0')

static void terminate_header_strings(struct spool_header *header)
{
    TERMINATE_STRING(header->host);
    TERMINATE_STRING(header->boot_id);
    TERMINATE_STRING(header->original_path);
    TERMINATE_STRING(header->job.command);
}

static bool is_valid_block_header(const struct block_header *header, uint64_t remaining_bytes)
{
    return header->magic == EXTENT_MAGIC && header->kind >= BLOCK_NODE && header->kind < BLOCK_KIND_LIMIT &&
           header->used <= MAX_EXTENT_SIZE && header->capacity <= MAX_COMPRESSED_SIZE &&
           sizeof *header + header->capacity <= remaining_bytes;
}

static struct archive_node *append_node(struct profile_archive *archive, int fd, const char *path)
{
    struct archive_node *node = APPEND(archive->nodes, archive->node_count);
    node->path = xstrdup(path);
    node->fd = archive->node_count <= MAX_OPEN_NODES ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    return node;
}

[[nodiscard]] static bool add_packed_node(struct profile_archive *archive, int fd, const char *path,
                                          struct archive_block *block, struct error *err)
{
    block->node = archive->node_count;
    struct spool_header *header = &append_node(archive, fd, path)->header;
    if (block->header.used != sizeof *header)
        return archive_raise_damage_error(err, "a header has the wrong size");
    if (!archive_read_block(archive, block, header, err))
        return false;
    terminate_header_strings(header);
    return check_signature(&header->signature, SPOOL_MAGIC, sizeof *header, err);
}

[[nodiscard]] static bool add_packed_blocks(struct profile_archive *archive, int fd, const char *path,
                                            struct error *err)
{
    struct profile_header header;
    if (!read_header(fd, &header, PROFILE_MAGIC, sizeof header, err))
        return false;
    if (header.length > (uint64_t)job_refresh_file_size(fd))
        return archive_raise_damage_error(err, "the file is truncated");
    if (!archive->job.key)
        archive->job = header.job;
    TERMINATE_STRING(archive->job.command);

    size_t first_node = archive->node_count;
    double decompressed_size = 0;
    double max_size = (double)header.length * MAX_COMPRESSION_RATIO + DECOMPRESSED_SIZE_ALLOWANCE;
    for (uint64_t offset = sizeof header; offset != header.length;) {
        struct archive_block block = {.node = archive->node_count - 1, .offset = offset};
        if (offset > header.length || !read_exact_bytes(fd, &block.header, sizeof block.header, offset, err) ||
            !is_valid_block_header(&block.header, header.length - offset) ||
            (block.header.kind != BLOCK_NODE && archive->node_count == first_node))
            return archive_raise_damage_error(err, "invalid block header at offset %llu", (unsigned long long)offset);
        if ((decompressed_size += block.header.used) > max_size)
            return archive_raise_damage_error(err, "the decompressed size exceeds %d times the file size",
                                              MAX_COMPRESSION_RATIO);
        if (block.header.kind != BLOCK_NODE)
            *APPEND(archive->blocks, archive->block_count) = block;
        else if (!add_packed_node(archive, fd, path, &block, err))
            return false;
        offset += sizeof block.header + block.header.capacity;
    }
    return true;
}

// Skips zeroed ranges: a process may be killed after allocating an extent and before writing its header.
[[nodiscard]] static bool add_spool_extents(struct profile_archive *archive, int fd, struct error *err)
{
    struct archive_node *node = &archive->nodes[archive->node_count - 1];
    uint64_t size = lseek(fd, 0, SEEK_END);
    node->truncated = size > SPOOL_HEADER_SIZE ? size < node->header.end_offset : node->header.process_count;
    int rescan_count = 0;
    for (uint64_t offset = SPOOL_HEADER_SIZE, previous_end = offset; offset + sizeof(struct block_header) <= size;) {
        struct archive_block block = {.node = archive->node_count - 1, .offset = offset};
        if (!read_exact_bytes(fd, &block.header, sizeof block.header, offset, err))
            return false;
        if (!block.header.magic) {
            off_t data = lseek(fd, (off_t)offset + EXTENT_ALIGNMENT, SEEK_DATA);
            offset = data < 0 ? size : (uint64_t)data / EXTENT_ALIGNMENT * EXTENT_ALIGNMENT;
            continue;
        }
        uint64_t length = sizeof block.header + block.header.capacity;
        if (!is_valid_block_header(&block.header, UINT64_MAX) || block.header.kind < BLOCK_ENTRIES ||
            block.header.used > block.header.capacity || length % EXTENT_ALIGNMENT) {
            // A running process may have filled the zeroed range while it was being skipped.
            if (offset == previous_end || rescan_count++ == MAX_OPEN_ATTEMPTS)
                return archive_raise_damage_error(err, "invalid block header at offset %llu",
                                                  (unsigned long long)offset);
            offset = previous_end;
            continue;
        }
        if (block.header.kind != BLOCK_DESTINATION)
            *APPEND(archive->blocks, archive->block_count) = block;
        previous_end = offset += length;
    }
    return true;
}

// On the node that made `copy`, the original spool is more recent and is read instead.
static bool has_original_spool(const struct spool_header *copy)
{
    struct spool_header header;
    int fd = *copy->original_path && spool_is_local(copy) ? open_read_only(copy->original_path) : -1;
    if (fd < 0)
        return false;
    bool found = read_header(fd, &header, SPOOL_MAGIC, sizeof header, IGNORE_ERROR) && header.id == copy->id &&
                 !*header.original_path;
    close(fd);
    return found;
}

[[nodiscard]] static bool add_file(struct profile_archive *archive, const char *path, struct error *err);

[[nodiscard]] static bool add_spool(struct profile_archive *archive, int fd, const char *path, struct error *err)
{
    struct spool_header header;
    if (!read_header(fd, &header, SPOOL_MAGIC, sizeof header, err))
        return false;
    terminate_header_strings(&header);
    if (has_original_spool(&header))
        return add_file(archive, header.original_path, err);
    struct archive_node *node = append_node(archive, fd, path);
    node->header = header;
    node->spool_path = node->path;
    return add_spool_extents(archive, fd, err);
}

// Adds the nodes of a profile, part or spool.
static bool add_file(struct profile_archive *archive, const char *path, struct error *err)
{
    char magic[sizeof PROFILE_MAGIC - 1];
    int fd = open_read_only(path);
    if (fd < 0)
        return raise_usage_error(err, "%s: %m", path);
    bool ok = !job_refresh_file_size(fd) || // a spool is briefly empty during creation
              (read_exact_bytes(fd, magic, sizeof magic, 0, err) &&
               (memcmp(magic, SPOOL_MAGIC, sizeof magic) ? add_packed_blocks : add_spool)(archive, fd, path, err));
    close(fd);
    return ok;
}

char **archive_list_live_files(const char *profile, const char *suffix)
{
    AUTO_FREE char *real_path = realpath(profile, nullptr);
    AUTO_FREE char *path = xasprintf("%s" LIVE_SUFFIX, real_path ?: profile);
    char **paths = nullptr;
    size_t count = 0;
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_type != DT_DIR && (!*suffix || !strcmp(strrchr(entry->d_name, '.') ?: "", suffix)))
            *APPEND(paths, count) = xasprintf("%s/%s", path, entry->d_name);
    if (directory)
        closedir(directory);
    *APPEND(paths, count) = nullptr;
    return paths;
}

int archive_compare_logs(const struct archive_block *a, const struct archive_block *b)
{
    const struct block_header *x = &a->header, *y = &b->header;
    int order = COMPARE(a->node, b->node) ?: COMPARE(x->kind, y->kind);
    return order ?: COMPARE(x->process, y->process) ?: COMPARE(x->thread, y->thread);
}

static int compare_blocks(const void *left, const void *right)
{
    const struct archive_block *a = left, *b = right;
    return archive_compare_logs(a, b) ?: COMPARE(a->offset, b->offset);
}

// Keeps the first copy of each node of the latest job. While --force replaces a profile, the file holds the old job and
// the live directory the new one.
static void select_latest_job(struct profile_archive *archive)
{
    if (!archive->node_count)
        return;
    const struct spool_header *latest = &archive->nodes[0].header;
    for (size_t i = 1; i < archive->node_count; i++)
        if (archive->nodes[i].header.wall_ns > latest->wall_ns)
            latest = &archive->nodes[i].header;
    if (latest->job.key != archive->job.key)
        archive->job = latest->job;

    AUTO_FREE uint32_t *new_indices = xcalloc(archive->node_count, sizeof *new_indices);
    struct string_map ids = {};
    size_t node_count = 0, block_count = 0;
    for (size_t i = 0; i < archive->node_count; i++) {
        struct archive_node *node = &archive->nodes[i];
        AUTO_FREE char *id = xasprintf("%llx", (unsigned long long)node->header.id);
        bool is_kept = node->header.job.key == archive->job.key && string_map_add_key(&ids, id) == node_count;
        new_indices[i] = is_kept ? node_count : UINT32_MAX;
        if (is_kept)
            archive->nodes[node_count++] = *node;
        else
            close_node(node);
    }
    for (size_t i = 0; i < archive->block_count; i++)
        if ((archive->blocks[i].node = new_indices[archive->blocks[i].node]) != UINT32_MAX)
            archive->blocks[block_count++] = archive->blocks[i];
    archive->node_count = node_count;
    archive->block_count = block_count;
    archive->reopened_node = UINT32_MAX;
    string_map_clear(&ids);
}

[[nodiscard]] static struct profile_archive *open_files(const char *path, char *const *parts, char *const *spools,
                                                        struct error *err)
{
    struct profile_archive *archive = xcalloc(1, sizeof *archive);
    *archive = (struct profile_archive){.reopened_fd = -1,
                                        .decompressor = require_allocation(ZSTD_createDCtx()),
                                        .compressed_buffer = xreallocarray(nullptr, MAX_COMPRESSED_SIZE, 1)};
    bool ok = !path || add_file(archive, path, err);
    for (; ok && *parts; parts++)
        ok = add_file(archive, *parts, err);
    for (; ok && *spools; spools++)
        ok = add_file(archive, *spools, err);
    if (!ok) {
        archive_free(archive);
        return nullptr;
    }
    select_latest_job(archive);
    SORT_ARRAY(archive->blocks, archive->block_count, compare_blocks);
    return archive;
}

struct profile_archive *archive_open_parts(const char *path, char *const *parts, struct error *err)
{
    return open_files(path, parts, (char *[]){nullptr}, err);
}

static bool has_missing_file(char *const *paths)
{
    for (; *paths; paths++)
        if (access(*paths, F_OK))
            return true;
    return false;
}

// A node moves from its spool to its part to the profile. Listing them in that order misses none, and a listed file
// that has been removed causes a retry.
struct profile_archive *archive_open(const char *path, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        char **spools = archive_list_live_files(path, SPOOL_SUFFIX);
        char **parts = archive_list_live_files(path, PART_SUFFIX);
        struct error attempt_error;
        struct profile_archive *archive = open_files(path, parts, spools, &attempt_error);
        bool is_final =
            archive || attempt == MAX_OPEN_ATTEMPTS || !(has_missing_file(spools) || has_missing_file(parts));
        sysfs_free_names(spools);
        sysfs_free_names(parts);
        if (is_final && !archive)
            *err = attempt_error;
        if (is_final)
            return archive;
    }
}
