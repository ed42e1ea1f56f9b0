// Transfers the contents of a spool to persistent storage.
#pragma once

#include "base/error.h"

#include <stdio.h>

// Creates or truncates the owner-only file `path`.
[[nodiscard]] FILE *pack_create_file(const char *path, struct error *err);

// Closes `out`, the file `temporary`. Renames it to `path` if it `is_written` without error, and otherwise removes it.
[[nodiscard]] bool pack_publish_file(FILE *out, bool is_written, const char *temporary, const char *path,
                                     struct error *err);

// Writes a profile that has the compressed blocks of `spool`, with resolved call sites and this node's mounts.
[[nodiscard]] bool pack_write_spool(const char *spool, FILE *out, struct error *err);

// Writes a profile that has the nodes of `profile` (unless null) and of the null-terminated `parts`, each once.
[[nodiscard]] bool pack_concatenate_nodes(const char *profile, char *const *parts, FILE *out, struct error *err);

// Incrementally updates `copy` from `spool`, which may be in use. `copy` stays valid throughout.
[[nodiscard]] bool spool_update_copy(const char *spool, const char *copy, struct error *err);
