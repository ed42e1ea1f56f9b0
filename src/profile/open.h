// Opens a profile in any supported format.
#pragma once

#include "profile/detect.h"

// Whether `path` is a directory that is not itself a profile, and so may contain many; see collection.h.
bool profile_is_collection(const char *path);

// Reads a native profile, a Darshan log, or a directory with the logs of one workflow.
[[nodiscard]] struct profile *profile_open(const char *path, struct error *err);
