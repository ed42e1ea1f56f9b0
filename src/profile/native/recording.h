// The supervisor side of recording a command: the profile, and this node's spool, which is shared by all iohop
// processes that a launcher started on the node. The last one to finish packs the spool.
#pragma once

#include "base/error.h"
#include "profile/native/layout.h"

struct profile_recording {
    char *recorder_path, *profile_path, *spool_path; // absolute paths
    char *registry_link;                             // see recovery.h; may be null
    int fd;
    int directory_fd, live_fd; // follow the profile's directory and PROFILE.live when the job renames them
    struct spool_header *header;
    uint64_t replaced_identity;
    bool created_profile; // by this process
    bool needs_copy;      // the spool is outside PROFILE.live
};

// A null `spool_directory` selects PROFILE.live, unless that is on a network file system. The error is ERROR_USAGE if
// `profile` already exists, and ERROR_FAILED if it cannot be written.
[[nodiscard]] bool recording_open_files(struct profile_recording *recording, const char *profile,
                                        const struct profile_job *job, const char *spool_directory, bool force,
                                        struct error *err);

// Call about once per second, to update the spool's copy and to show other nodes that the job is running. May block.
void recording_update_files(struct profile_recording *recording);

struct command_outcome {
    int wait_status;
    unsigned flags; // enum spool_flag
    uint64_t kernel_bytes[2];
    uint64_t ended_ns;       // from recording_get_elapsed_ns()
    struct sampler *sampler; // stopped; or null
};

uint64_t recording_get_elapsed_ns(const struct profile_recording *recording);

// Writes only to the spool's header, so it does not block on the profile's file system.
void recording_store_outcome(struct profile_recording *recording, const struct command_outcome *outcome);

// Sets `*complete` if this node was the last one missing from the profile, and updates `recording->profile_path`. After
// a failure the recorded data remains readable, and `err` describes what is lost.
[[nodiscard]] bool recording_finish_profile(struct profile_recording *recording, bool *complete, struct error *err);

// Removes the files that recording_open_files() created, if the command could not be started.
void recording_discard_files(struct profile_recording *recording);

void recording_free(struct profile_recording *recording);
