// Estimates the bytes by file of a process whose calls are not recorded. The kernel counts its bytes in total; each
// increase is shared among the files whose positions advanced, and the rest goes to the file that it was last seen on.
#pragma once

#include "profile/sampler/sample_set.h"

#include <sys/types.h>

// Zero-initialize all but the first three members.
struct transfer_tracker {
    pid_t pid;
    uint32_t process;
    bool has_baseline; // true from the start for a new process, whose counters and positions start at 0
    int64_t total_bytes[2];
    uint32_t last_paths[2]; // by direction, from the samples since the last update
    struct file_transfer {
        uint32_t path;
        uint8_t direction;
        int64_t bytes;
    } largest;                     // in the last update; zeroed if that found none
    struct string_map descriptors; // "FD PATH"
    size_t position_count;
    int64_t *positions;
    struct hash_index transfer_index;
};

void transfers_update_counts(struct transfer_tracker *tracker, struct sample_set *set);
void transfers_clear_tracker(struct transfer_tracker *tracker);
