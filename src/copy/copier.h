// Measures concurrent flows. Its buffers are reused across measurements.
#pragma once

#include "copy/flow.h"
#include "copy/params.h"

struct copier_setup {
    struct copy_flow_list flows;
    int threads_per_flow;
    bool pageable;
    int64_t capacity; // buffer size: the maximum volume
};

struct copy_task {
    int64_t size, volume;      // bytes per copy, and per pass of a thread (a multiple of size)
    struct stopping_rule rule; // its passes run back to back
    enum verify_mode verify;
    struct copy_rate_reporter reporter;
    int64_t warm_up_copy_count; // optional: the minimum number of untimed copies before the measurement
};

struct flow_result {
    const struct trial *trial;
    double wall_seconds;
    bool clock_mismatch;    // the device and host clocks disagreed, so the host clock was used
    struct pci_device link; // the endpoint with the narrower link, under load; zeroed if not on PCIe
    struct device_path path;
};

struct copy_result {
    struct trial total;
    const struct flow_result *flows; // valid until the copier is used again
};

// Opens the devices and allocates the buffers. Insufficient memory is a usage error.
[[nodiscard]] struct copier *copier_create_for_flows(const struct copier_setup *setup, struct error *err);
void copier_destroy(struct copier *copier);

// Reconfigures `copier`, which may be null, for `setup`. If its buffers are not suitable, returns false, and the
// caller must destroy it.
bool copier_try_reuse_buffers(struct copier *copier, const struct copier_setup *setup);

// After a failure, the caller must destroy the copier.
[[nodiscard]] bool copier_measure_flows(struct copier *copier, const struct copy_task *task, struct copy_result *result,
                                        struct error *err);
