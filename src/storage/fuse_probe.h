// Tests what the server of a FUSE mount implements, which the mount table does not tell.
#pragma once

#include "storage/target_operations.h"

// Sets drops_sync, drops_directory_sync, is_append_only and has_file_cache, using a temporary file in the directory.
void fuse_probe_server(struct storage_target *target, int directory_fd);
