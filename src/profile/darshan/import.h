// Fills the profile model from Darshan logs.
#pragma once

#include "profile/model.h"

extern const struct profile_reader darshan_reader;

// Appends the ranks of the log at `path` to `profile`. The log with the earliest start time must be imported first.
[[nodiscard]] bool darshan_import_log(struct profile *profile, const char *path, struct error *err);
