#include "machine/sysfs.h"

#include "base/memory.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>

const char *sysfs_get_root()
{
    return getenv("IOHOP_SYSROOT") ?: "";
}

// In a variadic function, declares `path`: the sysroot followed by `format` expanded with the arguments.
#define ROOTED_PATH(format) \
    AUTO_FREE char *suffix = FORMAT_ARGUMENTS(format), *path = xasprintf("%s%s", sysfs_get_root(), suffix)

static char *read_value_after_label(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return nullptr;
    AUTO_FREE char *line = nullptr;
    char *found = nullptr;
    for (size_t capacity = 0; !found && getline(&line, &capacity, file) > 0;)
        found = strstr(line, label);
    // NOLINTNEXTLINE(*unix.Malloc): AUTO_FREE frees the line
    fclose(file);
    if (!found)
        return nullptr;
    found += strlen(label);
    found += strspn(found, *label ? ": \t" : " \t");
    for (char *end = found + strlen(found); end > found && isspace((unsigned char)end[-1]);)
        *--end = '\0'; // NOLINT(*ArrayBound): within the string
    return xstrdup(found);
}

char *sysfs_read_line(const char *format, ...)
{
    ROOTED_PATH(format);
    return read_value_after_label(path, "");
}

char *sysfs_read_field(const char *label, const char *format, ...)
{
    ROOTED_PATH(format);
    return read_value_after_label(path, label);
}

int64_t sysfs_read_integer(int64_t default_value, const char *format, ...)
{
    ROOTED_PATH(format);
    AUTO_FREE char *text = read_value_after_label(path, "");
    char *end = nullptr;
    int64_t number = text ? strtoll(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10) : 0;
    return end == text ? default_value : number;
}

char *sysfs_resolve_path(const char *format, ...)
{
    ROOTED_PATH(format);
    AUTO_FREE char *real_path = realpath(path, nullptr);
    AUTO_FREE char *root = *sysfs_get_root() ? realpath(sysfs_get_root(), nullptr) : xstrdup("");
    bool is_under_root = real_path && root && !strncmp(real_path, root, strlen(root));
    return is_under_root ? xstrdup(real_path + strlen(root)) : nullptr;
}

static int is_visible_entry(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

char **sysfs_list_directory(const char *format, ...)
{
    ROOTED_PATH(format);
    AUTO_FREE struct dirent **entries = nullptr;
    int count = scandir(path, &entries, is_visible_entry, versionsort);
    char **names = xcalloc(MAX(count, 0) + 1, sizeof *names);
    for (int i = 0; i < count; i++) {
        names[i] = xstrdup(entries[i]->d_name);
        free(entries[i]);
    }
    return names;
}

void sysfs_free_names(char **names)
{
    for (char **name = names; *name; name++)
        free(*name);
    free(names);
}
