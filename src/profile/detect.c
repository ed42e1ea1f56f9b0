#include "profile/detect.h"

#include "profile/darshan/import.h"
#include "profile/native/read.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct profile_reader *const readers[] = {&native_reader, &darshan_reader, nullptr};

static bool is_readable_file(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool readable = fd >= 0 && read(fd, &(char){}, 1) >= 0;
    if (fd >= 0)
        close(fd);
    return readable;
}

[[nodiscard]] static bool find_reader(const char *path, const struct profile_reader **reader, struct error *err)
{
    struct stat status;
    if (stat(path, &status) || access(path, R_OK))
        return raise_usage_error(err, "%m");
    bool is_directory = S_ISDIR(status.st_mode);
    if (!is_directory && !S_ISREG(status.st_mode))
        return raise_usage_error(err, "a profile must be a regular file or a directory, not a pipe or a device");
    for (size_t i = 0; (*reader = readers[i]); i++)
        if ((*reader)->matches_format(path, is_directory))
            return true;
    if (!is_directory && !is_readable_file(path))
        return raise_usage_error(err, "%m");
    return raise_usage_error(err,
                             status.st_size ? "it is neither an iohop profile nor a Darshan log" : "the file is empty");
}

bool profile_has_known_format(const char *path)
{
    const struct profile_reader *reader;
    return find_reader(path, &reader, IGNORE_ERROR);
}

struct profile *profile_open_single(const char *path, struct error *err)
{
    const struct profile_reader *reader;
    struct profile *profile = profile_create(path);
    if (!find_reader(path, &reader, err) || !reader->read_profile(profile, path, err)) {
        error_add_prefix(err, "cannot read %s", path);
        profile_free(profile);
        return nullptr;
    }
    profile_finalize_records(profile);
    return profile;
}
