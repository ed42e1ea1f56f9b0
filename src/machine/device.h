// Finds GPUs and moves data with them. Any thread may use a device, but only one thread at a time may use a stream.
#pragma once

#include "base/option.h"
#include "base/pattern.h"
#include "machine/device_backend.h"
#include "machine/driver_timeout.h"

extern const char *const backend_names[]; // null-terminated

// Device selection, for every command that uses a device. If both fields are unset, the first GPU is selected.
struct device_params {
    enum device_backend backend;
    int64_t gpu;
};

// The option rows for a struct device_params at `offset` in the struct that the table fills.
// clang-format off
#define DEVICE_OPTION_ROWS(offset)                                                                \
    {"backend", OPTION_CHOICE, (offset) + offsetof(struct device_params, backend),                \
     "The GPU backend (default: the first that finds a GPU)", .sweepable = true,                  \
     .choices = backend_names},                                                                   \
    {"gpu", OPTION_COUNT, (offset) + offsetof(struct device_params, gpu),                         \
     "The GPU's index in 'iohop topo'; with --backend host, a NUMA node", .sweepable = true,      \
     .max = 1023}
// clang-format on

struct device_list {
    enum device_backend backend;
    size_t count;
    struct device *entries;
};

// Lists the devices of `backend`, and fails if it has none. BACKEND_UNSET lists the GPUs of the first backend that has
// any, and never CPU devices. Call it from the main thread, before pinning that thread.
[[nodiscard]] bool device_list_for_backend(enum device_backend backend, struct device_list *devices, struct error *err);

// Returns the device with `index`, or the first device if `index` is UNSET.
[[nodiscard]] struct device *device_find_by_index(const struct device_list *devices, int64_t index, struct error *err);

// Returns the device that `params` selects, without opening it, and fills the unset fields of `params`.
[[nodiscard]] struct device *device_resolve_params(struct device_params *params, struct error *err);

// Required before the functions below. Call it from the main thread, before pinning that thread. The device stays open
// until the process exits.
[[nodiscard]] bool device_open(struct device *device, struct error *err);

// Ends the job if the rest of the block exceeds the driver's timeout; a nested watch restarts the countdown. The host
// backend has no driver, and may take long over a large buffer.
#define WATCH_DRIVER_CALL(device, operation)                                         \
    [[gnu::cleanup(driver_leave_call), maybe_unused]] struct timeout outer_timeout = \
        driver_enter_call(operation, (device) && (device)->backend != BACKEND_HOST ? (device)->label : nullptr)

// Makes the device current in this thread, for libraries such as MPI and cuFile.
[[nodiscard]] bool device_make_current(struct device *device, struct error *err);

[[nodiscard]] bool device_allocate_memory(struct device *device, enum memory_kind kind, size_t size,
                                          struct device_memory *memory, struct error *err);
void device_free_memory(struct device_memory *memory); // accepts a zeroed struct

// Raises a usage error if the backend exposes no device address.
[[nodiscard]] bool device_export_memory(const struct device_memory *memory, struct device_memory_export *exported,
                                        struct error *err);

[[nodiscard]] bool device_open_stream(struct device *device, int event_count, struct device_stream *stream,
                                      struct error *err);
void device_close_stream(struct device_stream *stream); // synchronizes first; accepts a zeroed struct

// The device_operations of the same names, under the driver watchdog.
[[nodiscard]] bool device_enqueue_copy(struct device_stream *stream, struct device_buffer_ref destination,
                                       struct device_buffer_ref source, size_t size, struct error *err);
[[nodiscard]] bool device_enqueue_gather(struct device_stream *stream, struct device_buffer_ref destination,
                                         struct device_buffer_ref source, struct device_rows rows, struct error *err);
[[nodiscard]] bool device_record_event(struct device_stream *stream, int event_index, struct error *err);
[[nodiscard]] bool device_query_event(struct device_stream *stream, int event_index, bool *is_complete,
                                      struct error *err);
[[nodiscard]] bool device_get_elapsed_seconds(struct device_stream *stream, int start_event, int end_event,
                                              double *seconds, struct error *err);

// DEVICE_WAIT_SLEEP is for callers that have more work enqueued, and so tolerate wake-up latency.
enum device_wait_mode : int { DEVICE_WAIT_SPIN, DEVICE_WAIT_SLEEP };

// Wait for one event, or for all enqueued work. Both fail on timeout.
[[nodiscard]] bool device_wait_for_event(struct device_stream *stream, int event_index, enum device_wait_mode wait_mode,
                                         struct error *err);
[[nodiscard]] bool device_synchronize_stream(struct device_stream *stream, struct error *err);

// For other polling loops: fails, and sets device->has_timed_out, once `timeout` (from driver_start_timeout) expires.
[[nodiscard]] bool device_check_timeout(struct device *device, const struct timeout *timeout, struct error *err);

// Like pattern_fill_buffer() and pattern_verify_buffer(), for host memory or memory of the stream's device. Both block.
// The error for a mismatch names its offset in the pattern.
[[nodiscard]] bool device_fill_pattern(struct device_stream *stream, struct device_buffer_ref buffer, uint64_t key,
                                       uint64_t offset, size_t size, struct error *err);
[[nodiscard]] bool device_verify_pattern(struct device_stream *stream, struct device_buffer_ref buffer,
                                         enum verify_mode mode, uint64_t key, uint64_t offset, size_t size,
                                         struct error *err);
