// PROFILE.live holds each node's spool (or its copy) while the node records, and then its part: a profile of that node
// alone. A node writes only its own files, so no lock has to work across nodes. The last node merges the parts.
#pragma once

#include "base/error.h"
#include "profile/native/layout.h"

#include <stddef.h>

// Returns a value that identifies the file at `path` (its job's key, if it is a profile), or 0 if there is none.
uint64_t live_identify_profile(const char *path);

// Whether a job other than the one with `key` is recording `profile`. May wait a few seconds for another node.
bool live_has_other_job(const char *profile, uint64_t key);

// Returns the path of the copy of `spool`. The caller frees it.
char *live_make_copy_path(const char *profile, const struct spool_header *spool);

// Packs the spool that is open as `fd` into its part, and merges the parts if no node is still recording. Removes the
// spool only after that. The caller must hold SPOOL_LOCK_SUPERVISOR exclusively. If another file has taken the name
// `*profile`, replaces that string with the name used instead. Sets `*complete` if the profile then has every rank.
[[nodiscard]] bool live_commit_spool(int fd, struct spool_header *spool, char **profile, bool *complete,
                                     struct error *err);

// Returns the current path of the open file `fd`, or null if it was deleted. The caller frees it.
char *live_resolve_descriptor(int fd);

// Creates `directory` and its missing ancestors.
void live_create_directories(const char *directory);
