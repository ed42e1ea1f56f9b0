// manifest.json in a kept directory: for each fileset, the values that a later run needs to verify its data.
#pragma once

#include "storage/fileset.h"

// Loads the entry for files->name from the manifest of files->target. Leaves `files` unchanged if there is no such
// entry, and raises a usage error if the manifest is corrupt.
[[nodiscard]] bool manifest_load_fileset(struct fileset *files, struct error *err);

[[nodiscard]] bool manifest_save_fileset(const struct fileset *files, struct error *err);
