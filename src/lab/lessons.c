#include "lab/lessons.h"

#include "machine/install.h"
#include "machine/output.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const lesson_files[] = {"lesson.c", "lab.h", "README.md"};

// Reads the file up to `delimiter`. Returns it interned, or null if it cannot be read.
static const char *read_file_until(const char *directory, const char *name, char delimiter)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    AUTO_FREE char *text = nullptr;
    bool has_text = file && getdelim(&text, &(size_t){}, delimiter, file) >= 0;
    if (file)
        fclose(file);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): AUTO_FREE releases `text`
    return has_text ? text_intern(text) : nullptr;
}

static bool is_lesson_directory(const char *directory)
{
    AUTO_FREE char *source = xasprintf("%s/lesson.c", directory);
    return access(source, R_OK) == 0;
}

static bool is_lesson_edited(const char *directory)
{
    AUTO_FREE char *install_directory = install_resolve_path("share/iohop/lab");
    AUTO_FREE char *original = xasprintf("%s/%s", install_directory, basename(directory));
    for (size_t i = 0; i < COUNT_OF(lesson_files); i++)
        if (strcmp(read_file_until(directory, lesson_files[i], '\0') ?: "",
                   read_file_until(original, lesson_files[i], '\0') ?: "") != 0)
            return true;
    return false;
}

static void add_matching_lessons(struct string_list *lessons, const char *parent, const char *prefix, bool only_edited)
{
    AUTO_FREE struct dirent **entries = nullptr;
    int count = scandir(parent, &entries, nullptr, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        AUTO_FREE char *directory = xasprintf("%s/%s", parent, name);
        if (*name != '.' && !strncmp(name, prefix, strlen(prefix)) && is_lesson_directory(directory) &&
            (!only_edited || is_lesson_edited(directory)))
            string_list_append(lessons, directory);
        free(entries[i]);
    }
}

bool lessons_find_selected(const char *selector, struct string_list *lessons, struct error *err)
{
    AUTO_FREE char *install_directory = install_resolve_path("share/iohop/lab");
    if (!selector) {
        add_matching_lessons(lessons, install_directory, "", false);
        return lessons->count || raise_usage_error(err, "this installation has no lessons in %s", install_directory);
    }
    if (*selector && !selector[strspn(selector, "0123456789")]) {
        add_matching_lessons(lessons, install_directory, text_intern_format("%s-", selector), false);
        return lessons->count || raise_usage_error(err, "there is no lesson %s; 'iohop lab' lists them", selector);
    }
    if (is_lesson_directory(selector))
        string_list_append(lessons, selector);
    if (!lessons->count)
        add_matching_lessons(lessons, selector, "", true);
    if (!lessons->count)
        add_matching_lessons(lessons, selector, "", false);
    return lessons->count || raise_usage_error(err,
                                               "%s is neither a lesson number nor a directory with a lesson.c; "
                                               "'iohop lab --copy DIR' creates one",
                                               selector);
}

const char *lesson_read_title(const char *directory)
{
    const char *line = read_file_until(directory, "lesson.c", '\n');
    if (!line || strncmp(line, "// ", 3) != 0)
        return directory;
    return text_intern_format("%.*s", (int)strcspn(line + 3, "\r\n"), line + 3);
}

[[nodiscard]] static bool copy_lesson_file(const char *source_directory, const char *name, const char *path,
                                           struct error *err)
{
    const char *text = read_file_until(source_directory, name, '\0');
    if (!text)
        return raise_usage_error(err, "cannot read %s/%s: %m", source_directory, name);
    FILE *copy = output_create_file(path, false, err);
    if (copy)
        fputs(text, copy);
    return copy && output_close_file(copy, path, err);
}

[[nodiscard]] static bool create_directory(const char *path, struct error *err)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST || raise_usage_error(err, "cannot create %s: %m", path);
}

// The first pass checks every destination path, so that a conflict leaves no partial copy.
bool lessons_copy_sources(const struct string_list *lessons, const char *directory, struct error *err)
{
    for (int writing = 0; writing <= 1; writing++)
        for (size_t i = 0; i < lessons->count; i++) {
            const char *source_directory = lessons->items[i];
            AUTO_FREE char *destination =
                lessons->count == 1 ? xstrdup(directory) : xasprintf("%s/%s", directory, basename(source_directory));
            if (writing && !(create_directory(directory, err) && create_directory(destination, err)))
                return false;
            for (size_t file = 0; file < COUNT_OF(lesson_files); file++) {
                AUTO_FREE char *path = xasprintf("%s/%s", destination, lesson_files[file]);
                if (!writing && access(path, F_OK) == 0)
                    return raise_usage_error(err, "%s exists, and may contain your edits; specify another directory",
                                             path);
                if (writing && !copy_lesson_file(source_directory, lesson_files[file], path, err))
                    return false;
            }
        }
    return true;
}
