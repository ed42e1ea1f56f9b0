// Uniform access to the blocks of a profile, whether compressed in its file or still in the nodes' spools.
#pragma once

#include "base/error.h"
#include "profile/native/layout.h"

#include <stddef.h>

struct archive_node {
    struct spool_header header;
    char *spool_path; // null for a packed node
    char *path;       // of the file that holds the node
    int fd;           // of that file, or -1 if it is reopened on demand
    bool truncated;   // or read while it was being extended
};

struct archive_block {
    struct block_header header;
    uint32_t node;
    uint64_t offset; // of the header
};

struct profile_archive {
    int reopened_fd; // of the file of `reopened_node`, or -1
    uint32_t reopened_node;
    struct profile_job job;
    size_t node_count, block_count;
    struct archive_node *nodes;
    struct archive_block *blocks; // sorted by log, then by offset
    struct ZSTD_DCtx_s *decompressor;
    void *compressed_buffer;
};

// Opens `path`: either a profile together with its live directory, or a single spool or part.
[[nodiscard]] struct profile_archive *archive_open(const char *path, struct error *err);

// Opens the profile `path` (unless null) and the null-terminated `parts`, and nothing from the live directory.
[[nodiscard]] struct profile_archive *archive_open_parts(const char *path, char *const *parts, struct error *err);

void archive_free(struct profile_archive *archive);

// Orders blocks by node, kind, process and thread. Those that compare equal form one log.
int archive_compare_logs(const struct archive_block *a, const struct archive_block *b);

// Reads `block->header.used` bytes, at most MAX_EXTENT_SIZE, into `content`.
[[nodiscard]] bool archive_read_block(struct profile_archive *archive, const struct archive_block *block, void *content,
                                      struct error *err);

// Returns the null-terminated paths in PROFILE.live that end in `suffix`. Free them with sysfs_free_names().
char **archive_list_live_files(const char *profile, const char *suffix);

// Reads the `block->header.capacity` bytes of a packed block into `archive->compressed_buffer`.
[[nodiscard]] bool archive_read_compressed_block(struct profile_archive *archive, const struct archive_block *block,
                                                 struct error *err);

#define archive_raise_damage_error(err, ...) raise_usage_error(err, "the profile is damaged: " __VA_ARGS__)
