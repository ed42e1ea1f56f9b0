// Stores a sampler's observations in the spool, and reads them back. Each supervisor of a node writes one log.
#pragma once

#include "profile/native/archive.h"
#include "profile/sampler/import.h"
#include "profile/sampler/sampler.h"

// Resolves the symbols of the stopped `sampler`, and appends its samples to the spool `fd`.
[[nodiscard]] bool sample_blocks_append_to_spool(struct sampler *sampler, int fd, struct spool_header *header,
                                                 struct error *err);

// Adds the log of the blocks from `first` up to `end` to `profile`.
[[nodiscard]] bool sample_blocks_read_log(struct profile *profile, struct profile_archive *archive,
                                          const struct archive_block *first, const struct archive_block *end,
                                          struct sample_origin origin, struct error *err);
