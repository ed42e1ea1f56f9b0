// The directory in which a finding's trials run, and its capacity limits.
#pragma once

#include "advice/findings.h"
#include "machine/group.h"

struct replay_target {
    const char *directory;
    bool is_recorded_mount;   // the directory is on the recorded file system
    const char *caveat;       // about the file system, or null
    double max_bytes;         // maximum storage used by one trial
    double dirty_limit_bytes; // dirty page limit at which writers block, summed over all hosts
};

// Returns `directory` if a trial may create files in it, or else another directory on its file system in which it may:
// one that is writable and outside every software installation. Returns null if there is none. Interned.
[[nodiscard]] const char *replay_target_find_scratch_directory(const char *directory, struct error *err);

[[nodiscard]] bool replay_target_validate_requested_directory(const char *directory, struct error *err);

// Selects `requested_directory`, or the directory of the finding's files if it is null. Collective.
[[nodiscard]] bool replay_target_select(const struct finding *finding, const char *requested_directory,
                                        const struct group *world, struct replay_target *replay_target,
                                        struct error *err);
