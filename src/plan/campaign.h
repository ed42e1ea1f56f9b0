// Executes a plan: a dry run of every step, then the steps, then their expectations.
#pragma once

#include "plan/plan.h"

// Estimates `step` without probing the hardware, for a step that will run on another machine.
struct campaign_estimate campaign_estimate_from_settings(const struct plan_step *step);

// Validates and estimates every step on this machine, without side effects. Usage errors become diagnostics of the
// plan. Collective, as is campaign_run_steps().
void campaign_dry_run_steps(struct plan *plan, const struct session *session);

struct plan_record *campaign_create_plan_record(const struct plan *plan);

// Prints a table of each step's point count, duration and disk space.
void campaign_print_estimates(const struct plan *plan, FILE *out);

// The session must have begun. Failed steps set its status; this returns false only if no step could run.
[[nodiscard]] bool campaign_run_steps(const struct plan *plan, struct session *session, struct error *err);
