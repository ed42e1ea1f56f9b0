// Writes a log's mount table. Darshan's tools give a file the mount whose path is its longest string prefix, so files
// that were reached through a symbolic link into another file system need an extra line.
#include "profile/darshan/exporter.h"

#include "base/memory.h"

#include <string.h>

struct mount_table {
    char *text;
    size_t length, capacity, line_count;
    struct mount_line {
        const char *path, *type;
        size_t path_length;
    } *lines;
};

static void add_mount_line(struct mount_table *table, struct mount_line line)
{
    if (!*line.type || strcspn(line.path, " \t\n") < line.path_length ||
        table->length + strlen(line.type) + line.path_length + 2 >= table->capacity)
        return;
    table->length += sprintf(table->text + table->length, "\n%s\t%.*s", line.type, (int)line.path_length, line.path);
    *APPEND(table->lines, table->line_count) = line;
}

static struct mount_line match_mount_line(const struct mount_table *table, const char *path)
{
    struct mount_line best = {"", ""};
    for (const struct mount_line *line = table->lines; line < table->lines + table->line_count; line++)
        if (line->path_length > best.path_length && !strncmp(path, line->path, line->path_length))
            best = *line;
    return best;
}

static size_t get_common_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

static int compare_files_by_path(const void *left, const void *right)
{
    return strcmp(((const struct profile_file *)left)->path, ((const struct profile_file *)right)->path);
}

// Returns the length of a prefix of files[index].path that is longer than `min_length`: the deepest directory that
// contains the following files of its mount, up to `end`, with the same prefix; or else the whole path.
static size_t get_link_prefix_length(const struct profile_file *files, size_t index, size_t end, size_t min_length)
{
    const char *path = files[index].path;
    if (min_length >= strlen(path))
        return strlen(path);
    size_t shortest = strchrnul(path + min_length + 1, '/') - path, common = strlen(path);
    for (size_t i = index + 1; i < end && !strncmp(files[i].path, path, shortest); i++)
        common = MIN(common, get_common_length(path, files[i].path));
    const char *slash = memrchr(path, '/', common);
    return MAX(shortest, slash ? (size_t)(slash - path) : 0);
}

static void add_link_lines(struct mount_table *table, const struct profile *profile)
{
    AUTO_FREE struct profile_file *files = xcalloc(profile->file_count, sizeof *files);
    size_t count = 0;
    for (size_t i = 0; i < profile->file_count; i++)
        if (profile->files[i].mount != NO_INDEX && *profile->files[i].path == '/')
            files[count++] = profile->files[i];
    SORT_ARRAY(files, count, compare_files_by_path);

    // [first, end) is the run of files with the same mount. A line must match neither neighbour of the run.
    for (size_t i = 0, first = 0, end = 0; i < count; i++) {
        if (i == end)
            for (first = i; end < count && files[end].mount == files[i].mount;)
                end++;
        const char *path = files[i].path, *type = profile->mounts[files[i].mount].type;
        struct mount_line match = match_mount_line(table, path);
        if (!strcmp(match.type, type))
            continue;
        size_t before = first ? get_common_length(path, files[first - 1].path) : 0;
        size_t after = end < count ? get_common_length(path, files[end].path) : 0;
        size_t length = get_link_prefix_length(files, i, end, MAX(match.path_length, MAX(before, after)));
        if (length > match.path_length)
            add_mount_line(table, (struct mount_line){path, type, length});
    }
}

size_t darshan_format_mount_lines(const struct profile *profile, char *text, size_t capacity)
{
    struct mount_table table = {text, .capacity = capacity};
    AUTO_FREE bool *referenced = xcalloc(profile->mount_count, sizeof *referenced);
    for (size_t i = 0; i < profile->file_count; i++)
        if (profile->files[i].mount != NO_INDEX)
            referenced[profile->files[i].mount] = true;
    for (size_t i = 0; i < profile->mount_count; i++) {
        const struct profile_mount *mount = &profile->mounts[i];
        if (referenced[i])
            add_mount_line(&table, (struct mount_line){mount->path, mount->type, strlen(mount->path)});
    }
    add_link_lines(&table, profile);
    if (!table.line_count) // Darshan's tools need a mount line to find the end of the command
        add_mount_line(&table, (struct mount_line){"/", "UNKNOWN", 1});
    free(table.lines);
    return table.length;
}
