// Flushes buffered writes to the device in windows during a pass. Otherwise dirty pages would accumulate: the pass
// would run at memory bandwidth, and its final sync could not be interrupted.
#pragma once

#include "machine/mount.h"

#include <stdint.h>

struct byte_range {
    uint64_t from, to;
};

struct writeback {
    bool by_range;        // sync_file_range reaches the device; if false, fdatasync is used
    bool offsets_unknown; // a library chooses the file offsets, so the whole file is flushed
    uint64_t min_window_size;
    uint64_t window_size;                         // bytes; adapts to the device's throughput
    uint64_t bytes, request_count, start_ns;      // of the current window
    uint64_t bytes_in_flight, requests_in_flight; // of the previous window
    struct byte_range current, in_flight;
};

struct writeback writeback_create_state(enum mount_kind kind, bool offsets_unknown, bool is_scattered);

// Call after a sync that took `sync_seconds`.
void writeback_finish_sync(struct writeback *writeback, double sync_seconds);

// Records a buffered write. Returns whether the window is full.
bool writeback_track_write(struct writeback *writeback, uint64_t offset, uint64_t size);

// Returns false with errno set on failure. `*has_waited` is whether the call waited until data was on the device.
[[nodiscard]] bool writeback_flush_window(struct writeback *writeback, int fd, bool *has_waited);

// Counts the requests that may not have reached the device.
static inline uint64_t writeback_count_pending_requests(const struct writeback *writeback)
{
    return writeback->request_count + writeback->requests_in_flight;
}
