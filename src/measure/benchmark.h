// The interface that a benchmark implements, and the sweep that runs it.
#pragma once

#include "base/pattern.h"
#include "measure/point.h"
#include "measure/session.h"

// The options common to all benchmarks. A benchmark's parameters start with this struct, and its tables include
// measure_option_table.
struct measure_params {
    double time, time_limit;
    int64_t repeat;
    enum verify_mode verify;
    int64_t numa;
};

extern const struct option_spec measure_option_table[];

// Returns default_rule, modified by --time, --repeat or --time-limit.
struct stopping_rule measure_get_stopping_rule(const struct measure_params *params, struct stopping_rule default_rule);

struct planned_point {
    void *params;
    struct point *record;     // created once the parameters are resolved
    size_t combination_index; // in the Cartesian product of the settings
    bool skipped;
};

struct sweep {
    const struct benchmark *benchmark;
    struct session *session;
    const struct settings *settings;
    void *state; // private to the benchmark: state_size zeroed bytes
    size_t point_count;
    struct planned_point *points;
    struct record_list results; // the point being measured, its additional results, and at most one verdict
    double disk_bytes;          // peak total size of the sweep's files, if review_points sets it
};

// Every rank makes every call, and a failure on one rank is a failure on all. A usage error (see base/error.h) from
// resolve_params or measure_point skips the point; any other error fails it.
struct benchmark {
    const char *name;
    const char *summary;         // one line, for the list of commands
    const char *details;         // printed after the options in --help
    const option_table *options; // all fill one struct of params_size bytes
    size_t params_size, state_size;
    const char *operand_option;        // the option that a command's operand sets, if it takes one
    const char *operand_name;          // for the usage line, such as "DIR"
    struct stopping_rule default_rule; // for time estimates

    // Optional. Validates the settings against the machine. May set machine-dependent defaults, such as devices.
    bool (*open_sweep)(struct sweep *sweep, struct settings *settings, struct error *err);

    // Optional. Resolves defaults that depend on other parameters, and unsets parameters that do not apply. Points that
    // become equal are measured once. Not collective.
    bool (*resolve_params)(struct sweep *sweep, void *params, struct error *err);

    // Optional. Validates the sweep as a whole, and may reorder its points. Like the two callbacks above, it also runs
    // for --dry-run, so it must have no external side effects.
    bool (*review_points)(struct sweep *sweep, struct error *err);

    // Fills `point` with point_set_trial_results(). Parameters that it resolves are recorded, but excluded from the
    // key. Rank 0 must take part, since only its record is saved.
    bool (*measure_point)(struct sweep *sweep, void *params, struct point *point, struct error *err);

    // Optional. Always called at the end of the sweep, even if open_sweep was not.
    bool (*close_sweep)(struct sweep *sweep, struct error *err);
};

// Validates `settings`, expands them into points and measures those. Returns false only if the sweep as a whole fails;
// a failed point is stored as a record.
[[nodiscard]] bool sweep_run(struct session *session, const struct benchmark *benchmark, struct settings *settings,
                             struct error *err);

// Like sweep_run(), with the settings in `pairs`, a null-terminated list of name and text.
[[nodiscard]] bool sweep_run_with_options(struct session *session, const struct benchmark *benchmark,
                                          const char *const *pairs, struct error *err);

// A sweep in several steps, whose settings may depend on earlier results. sweep->state persists between steps, so the
// benchmark must document that it supports this. sweep_end() returns false if `ok` is false.
struct sweep sweep_begin(struct session *session, const struct benchmark *benchmark);
[[nodiscard]] bool sweep_run_step(struct sweep *sweep, struct settings *settings, struct error *err);
[[nodiscard]] bool sweep_end(struct sweep *sweep, bool ok, struct error *err);

// For a measurement with several results, such as a bidirectional one. Returns a copy of the unfilled `point`, with the
// parameter `name` set to `value`, for the caller to fill. It is recorded after `point`.
struct point *sweep_add_result(struct sweep *sweep, struct point *point, const char *name, struct value value);
