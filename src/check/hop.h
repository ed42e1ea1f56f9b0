// To add a hop to `iohop check`, add a file to this directory and an entry to `hops` in check.c.
#pragma once

#include "machine/device.h"
#include "measure/registry.h"

struct cluster_check;

struct check_context {
    struct session *session;
    char **directories;  // nullptr-terminated
    bool low_load;       // other users are logged in to this host
    bool hops_requested; // with --only, which makes an absent hop a failure

    const struct record_list *baseline; // nullptr without --baseline; empty except on rank 0

    // A node does not fail for lacking a resource that no selected hop measures.
    bool measures_gpus, measures_directories;

    enum device_backend backend; // the first value of --backend, or UNSET
    const char *backends, *gpus; // every value of --backend and --gpu, in command-line syntax, or nullptr
    const char *nic, *transport; // --nic and --transport, or nullptr
};

// `directory` is nullptr unless the hop is `per_directory`. A usage error means that the hop is absent, and says why.
typedef bool check_task(struct check_context *check, const char *directory, struct error *err);

struct check_hop {
    const char *name; // for --only, and the "hop" of its records
    bool per_directory;
    size_t step_count; // approximate number of points, for the progress bar

    check_task *run;

    // Optional. By default each node calls `run` independently, or all call it collectively for a shared directory.
    // If set, this replaces the default for a shared directory, and for a hop without a directory.
    bool (*run_on_cluster)(struct cluster_check *cluster, const char *directory, struct error *err);
};

// Records that the hop in the session's labels is absent, or reports `err` as a failure. An absent hop is a failure
// only if it was `requested` with --only.
void check_record_error(struct session *session, const struct error *err, bool requested);

enum check_step_role : uint8_t {
    STEP_PLAIN,
    STEP_ON_PATH, // streaming throughput, and so a candidate for the bottleneck
    STEP_PROBE,   // only selects the parameters of a later step; saved, but not displayed
};

// Sets the step name and `role` that label the following points.
PRINTF_LIKE(3) void check_begin_step(struct check_context *check, enum check_step_role role, const char *format, ...);

// Runs one step of `sweep` with the settings in both lists of name and text. A nullptr text in `step_pairs` leaves its
// option unset.
[[nodiscard]] bool check_measure_step(struct sweep *sweep, const char *const *common_pairs,
                                      const char *const *step_pairs, struct error *err);
