// Writes a profile as a Darshan log of format 3.41.
#pragma once

#include "profile/darshan/format.h"
#include "profile/model.h"

#include <stdio.h>

// Returns a rewound temporary file containing the log; the caller closes it. The header is written last, so the log
// cannot be streamed to a pipe. `compression` is DARSHAN_ZLIB or DARSHAN_RAW.
[[nodiscard]] FILE *darshan_export_profile(const struct profile *profile, enum darshan_compression compression,
                                           struct error *err);
