// Opens a Darshan log: reads and validates its header, job and names.
#pragma once

#include "profile/darshan/log.h"

// Whether `path` has the extension or the version header of a Darshan log of any version.
bool darshan_is_log_file(const char *path);

// Errors omit the path, which the caller adds. darshan_open_log_fd() takes ownership of `fd` even on failure.
[[nodiscard]] struct darshan_log *darshan_open_log(const char *path, struct error *err);
[[nodiscard]] struct darshan_log *darshan_open_log_fd(int fd, struct error *err);
void darshan_close_log(struct darshan_log *log);
