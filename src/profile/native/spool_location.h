// Where a node's spool goes when the profile's own file system cannot hold it.
#pragma once

// Returns null to select PROFILE.live.
const char *spool_location_choose_directory(const char *profile);

// Returns the path in `directory` for the spool that would otherwise be `live_path`. The caller frees it.
char *spool_location_make_external_path(const char *directory, const char *live_path);
