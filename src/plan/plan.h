// A campaign parsed from its YAML file, with variables, defaults and command-line overrides applied.
#pragma once

#include "advice/expectation.h"
#include "measure/benchmark.h"
#include "plan/yaml_source.h"

constexpr int MAX_PLAN_STEPS = 1000;
constexpr int MAX_PLAN_POINTS = 100000;

// The predicted cost of a set of points. Untimed points, which are bounded by a pass count, add no seconds.
struct campaign_estimate {
    size_t point_count, untimed_count;
    double min_seconds, max_seconds;
    double disk_bytes;
    const char *skip_reason; // why the step cannot run on this machine, or null
};

struct plan_step {
    const char *name;
    int line;
    bool is_valid; // parsing found no error in this step
    const struct benchmark *benchmark;
    struct settings *settings; // run a copy, since a sweep modifies its settings
    struct {
        LIST_MEMBERS(struct expectation);
    } expectations;
    struct campaign_estimate estimate; // set by campaign_dry_run_steps()
};

struct plan {
    struct yaml_source source;
    const char *name;
    struct {
        LIST_MEMBERS(struct plan_step);
    } steps;
    struct campaign_estimate total; // of the steps that can run on this machine
};

// Inputs to a plan from the command line and the job.
struct plan_inputs {
    const char *const *assignments; // NAME=VALUE, null-terminated; may be null
    const char *const *options;     // name and text pairs, null-terminated; unlike an assignment, one may go unused
    int rank_count, node_count;
};

// Fails only if the file cannot be loaded; other errors are collected as diagnostics in plan->source. Free the plan
// even on failure.
[[nodiscard]] bool plan_load(struct plan *plan, const char *name, const struct plan_inputs *inputs, struct error *err);
void plan_free(struct plan *plan);

// Returns a record with only `steps`, in canonical form: equivalent plans have equal records.
struct plan_record *plan_create_record(const struct plan *plan);
