// Merges the spools of killed jobs into their profiles. Each supervisor links to its spool from a directory of its user
// in $TMPDIR or /tmp, where later runs on the host find it.
#pragma once

#include <stdint.h>

#define REGISTRY_PREFIX ".iohop-spools-" // followed by the user id

// Returns the path of the new link, or null. The caller frees it.
char *recovery_register_spool(const char *spool_path, uint64_t id);
void recovery_unregister_spool(const char *link);

// Returns the null-terminated paths of the registered spools, and of those in `spool_directory` (which may be null),
// that no process uses. Free them with sysfs_free_names().
char **recovery_list_abandoned_spools(const char *spool_directory);

// Removes each of `spools` after merging it, or if its profile was deleted. Keeps it after any failure.
void recovery_merge_spools(char *const *spools);
