// Detects the format of a single profile or log, and reads it.
#pragma once

#include "profile/model.h"

// Whether `path` has the signature of a single profile or log. The contents are not validated.
bool profile_has_known_format(const char *path);

[[nodiscard]] struct profile *profile_open_single(const char *path, struct error *err);
