#include "profile/darshan/open_log.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/darshan/modules.h"
#include "profile/darshan/region.h"

#include <byteswap.h>
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

constexpr int VERSION_SIZE = 8;

// The year 2242: later timestamps would overflow int64_t nanoseconds.
constexpr int64_t MAX_EPOCH_SECONDS = INT64_C(1) << 33;

// Returns 341 for "3.41"; 0 if `version` is malformed.
static int parse_format_version(const char *version)
{
    const unsigned char *text = (const unsigned char *)version;
    if (!isdigit(text[0]) || text[1] != '.' || !isdigit(text[2]) || !isdigit(text[3]) || text[4])
        return 0;
    return (text[0] - '0') * 100 + (text[2] - '0') * 10 + (text[3] - '0');
}

// Before version 3, the whole file was compressed with gzip. This closes `fd`.
static int read_gzip_format_version(int fd)
{
    char version[VERSION_SIZE] = "";
    gzFile file = gzdopen(fd, "rb");
    if (file) {
        gzread(file, version, sizeof version);
        gzclose(file);
    }
    return parse_format_version(version);
}

bool darshan_is_log_file(const char *path)
{
    const char *extension = strrchr(path, '.') ?: "";
    return !strcmp(extension, ".darshan") || !strcmp(extension, ".darshan_partial") ||
           read_gzip_format_version(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

[[nodiscard]] static bool validate_format_version(struct darshan_log *log, const char *version, struct error *err)
{
    int format = log->format = parse_format_version(version);
    if (format == 300 || format == 310 || format == 320 || format == 321 || format == DARSHAN_NEWEST_FORMAT)
        return true;
    if (!log->size)
        return raise_usage_error(err, "the file is empty");
    format = format ?: read_gzip_format_version(dup(log->fd));
    if (!format)
        return raise_usage_error(err, "not a Darshan log, or its header is corrupt or was never written");
    if (format < 300)
        return raise_usage_error(err,
                                 "the log is from Darshan version %d (format %d.%02d), and iohop reads only "
                                 "version 3; use the darshan-parser of Darshan 2",
                                 format / 100, format / 100, format % 100);
    if (!log->format)
        return raise_usage_error(err, "the log is compressed with gzip; run gunzip on it first");
    return raise_usage_error(err, "Darshan format version %s is %s; iohop reads 3.00 to 3.41", version,
                             format > DARSHAN_NEWEST_FORMAT ? "newer than this iohop" : "unknown");
}

static struct darshan_header convert_old_header(const struct darshan_old_header *old, bool swapped)
{
    struct darshan_header header = {.compression = old->compression, .names = old->names};
    memcpy(header.version, old->version, sizeof old->version);
    memcpy(header.modules, old->modules, sizeof old->modules);
    memcpy(header.versions, old->versions, sizeof old->versions);
    header.partial_flags = swapped ? (uint64_t)old->partial_flags << 32 : old->partial_flags;
    return header;
}

static void swap_header_bytes(struct darshan_header *header)
{
    header->partial_flags = bswap_64(header->partial_flags);
    region_swap_word_bytes(&header->names, 2);
    region_swap_word_bytes(header->modules, 2 * DARSHAN_SLOT_COUNT);
    for (int i = 0; i < DARSHAN_SLOT_COUNT; i++)
        header->versions[i] = bswap_32(header->versions[i]);
}

// Shifts the modules from `slot` up by one, for a module that a later format inserted there.
static void insert_module_slot(struct darshan_header *header, int slot)
{
    for (int i = DARSHAN_SLOT_COUNT - 1; i >= slot; i--) {
        header->modules[i] = i > slot ? header->modules[i - 1] : (struct darshan_extent){};
        header->versions[i] = i > slot ? header->versions[i - 1] : 0;
    }
    uint64_t lower_mask = (UINT64_C(1) << slot) - 1;
    header->partial_flags = (header->partial_flags & lower_mask) | (header->partial_flags & ~lower_mask) << 1;
}

[[nodiscard]] static bool read_header(struct darshan_log *log, struct error *err)
{
    union {
        struct darshan_header newest;
        struct darshan_old_header old;
    } file = {};
    if (pread(log->fd, &file, sizeof file, 0) < 0)
        return raise_usage_error(err, "%m");
    if (!validate_format_version(log, file.old.version, err))
        return false;
    bool old = log->format < DARSHAN_NEWEST_FORMAT;
    log->job_extent.offset = old ? sizeof file.old : sizeof file.newest;
    if (log->size < log->job_extent.offset)
        return raise_usage_error(err, "the log is truncated inside its header");
    log->byte_swapped = file.old.magic == bswap_64(DARSHAN_MAGIC);
    if (!log->byte_swapped && file.old.magic != DARSHAN_MAGIC)
        return raise_usage_error(err, "the header is corrupt: invalid magic number");

    log->header = old ? convert_old_header(&file.old, log->byte_swapped) : file.newest;
    if (log->byte_swapped)
        swap_header_bytes(&log->header);
    if (log->format < 320)
        insert_module_slot(&log->header, DARSHAN_H5D);
    if (old)
        insert_module_slot(&log->header, DARSHAN_PNETCDF_VAR);

    if (log->header.compression > DARSHAN_RAW)
        return raise_usage_error(err, "the header is corrupt: unknown compression type %d", log->header.compression);
#ifndef HAVE_BZIP2
    if (log->header.compression == DARSHAN_BZIP2)
        return raise_usage_error(err, "the log is compressed with bzip2, and this iohop was built without libbz2");
#endif
    return true;
}

// The job region has no header entry: it ends at the lowest offset of the other regions.
[[nodiscard]] static bool validate_extent(struct darshan_log *log, struct darshan_extent extent, const char *name,
                                          struct error *err)
{
    struct darshan_extent *job = &log->job_extent;
    if (!extent.length)
        return true;
    if (extent.offset < job->offset)
        return raise_usage_error(err, "the header is corrupt: the %s region overlaps the header", name);
    uint64_t end;
    if (ckd_add(&end, extent.offset, extent.length) || end > log->size)
        return raise_usage_error(
            err, "the log is truncated or corrupt: the %s region extends past the file size of %" PRIu64 " bytes", name,
            log->size);
    job->length = MIN(job->length, extent.offset - job->offset);
    return true;
}

[[nodiscard]] static bool validate_extents(struct darshan_log *log, struct error *err)
{
    log->job_extent.length = log->size - log->job_extent.offset;
    bool valid = validate_extent(log, log->header.names, "name", err);
    for (int i = 0; valid && i < DARSHAN_SLOT_COUNT; i++)
        valid = validate_extent(log, log->header.modules[i], darshan_get_module_name(i), err);
    return valid;
}

[[nodiscard]] static bool validate_module_versions(const struct darshan_log *log, struct error *err)
{
    for (int i = 0; i < DARSHAN_MODULE_COUNT; i++) {
        uint32_t version = log->header.versions[i], newest = darshan_modules[i].version;
        if (newest && darshan_has_module(log, i) && (version < 1 || version > newest))
            return raise_usage_error(err,
                                     "the log is corrupt, or newer than this iohop: the %s module has version %" PRIu32
                                     ", and the newest supported is %" PRIu32,
                                     darshan_modules[i].name, version, newest);
    }
    return true;
}

static int compare_mounts_by_length(const void *left, const void *right)
{
    const struct darshan_mount *a = left, *b = right;
    return COMPARE(strlen(b->path), strlen(a->path)) ?: COMPARE(a->path, b->path);
}

static void parse_command_and_mounts(struct darshan_log *log)
{
    char *rest = log->job_text;
    log->command = strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *type = strsep(&line, "\t");
        if (line && *line)
            *APPEND(log->mounts, log->mount_count) = (struct darshan_mount){line, type};
    }
    SORT_ARRAY(log->mounts, log->mount_count, compare_mounts_by_length);
}

static bool is_valid_timestamp(int64_t seconds, int64_t ns)
{
    return seconds >= 0 && seconds < MAX_EPOCH_SECONDS && ns >= 0 && ns < (int64_t)NS_PER_S;
}

[[nodiscard]] static bool read_job_region(struct darshan_log *log, struct error *err)
{
    struct darshan_job *job = &log->job;
    struct darshan_region *region = region_open(log, log->job_extent, "job", err);
    int64_t *const fields[] = {&job->uid,    &job->start,      &job->start_ns, &job->end,
                               &job->end_ns, &job->rank_count, &job->id};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (log->format == DARSHAN_NEWEST_FORMAT || (fields[i] != &job->start_ns && fields[i] != &job->end_ns))
            region_read_words(region, fields[i], 1);
    region_read_exact(region, job->metadata, sizeof job->metadata);
    job->metadata[sizeof job->metadata - 1] = '\0';
    region_read_up_to(region, log->job_text, DARSHAN_JOB_REGION_SIZE);
    if (job->rank_count < 1 || job->rank_count > DARSHAN_MAX_RANKS)
        region_raise_corruption_error(region, "the job has %" PRId64 " ranks, outside the range 1 to %d",
                                      job->rank_count, DARSHAN_MAX_RANKS);
    if (!is_valid_timestamp(job->start, job->start_ns) || !is_valid_timestamp(job->end, job->end_ns))
        region_raise_corruption_error(region, "the start or end time is out of range");
    parse_command_and_mounts(log);
    return region_close(region);
}

// Format 3.00 stores a length-prefixed name; later formats store a NUL-terminated one.
[[nodiscard]] static bool read_name_text(const struct darshan_log *log, struct darshan_region *region, char *text)
{
    if (log->format > 300)
        return region_read_string(region, text, DARSHAN_MAX_LIST_LENGTH);
    uint32_t length;
    if (!region_read_exact(region, &length, sizeof length))
        return false;
    length = log->byte_swapped ? bswap_32(length) : length;
    if (length >= DARSHAN_MAX_LIST_LENGTH)
        return region_raise_corruption_error(region, "a name length of %" PRIu32 " bytes exceeds the limit", length);
    text[length] = '\0';
    return region_read_exact(region, text, length);
}

[[nodiscard]] static bool read_name_region(struct darshan_log *log, struct error *err)
{
    struct darshan_region *region = region_open(log, log->header.names, "name", err);
    AUTO_FREE char *text = xreallocarray(nullptr, DARSHAN_MAX_LIST_LENGTH, 1);
    uint64_t id;
    while (region_has_more_data(region) && region_read_words(region, &id, 1) && read_name_text(log, region, text))
        darshan_add_name(log, id, text);
    return region_close(region);
}

struct darshan_log *darshan_open_log_fd(int fd, struct error *err)
{
    struct darshan_log *log = xcalloc(1, sizeof *log);
    struct stat status = {};
    log->fd = fd;
    bool opened = (fd >= 0 && !fstat(fd, &status)) || raise_usage_error(err, "%m");
    log->size = status.st_size;
    if (ckd_mul(&log->memory_limit, log->size, DARSHAN_MEMORY_LIMIT_FACTOR) ||
        ckd_add(&log->memory_limit, log->memory_limit, DARSHAN_BASE_MEMORY_LIMIT))
        log->memory_limit = UINT64_MAX;
    if (opened && read_header(log, err) && validate_extents(log, err) && validate_module_versions(log, err) &&
        read_job_region(log, err) && read_name_region(log, err))
        return log;
    darshan_close_log(log);
    return nullptr;
}

struct darshan_log *darshan_open_log(const char *path, struct error *err)
{
    return darshan_open_log_fd(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), err);
}

void darshan_close_log(struct darshan_log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->name_count; i++)
        free(log->names[i].text);
    free(log->names);
    hash_index_clear(&log->names_by_id);
    if (log->fd >= 0)
        close(log->fd);
    free(log->mounts);
    free(log);
}
