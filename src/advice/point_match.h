// Decides whether points of two runs measure the same thing.
#pragma once

#include "measure/point.h"

// The key of `point`, which is computed if its record has none.
const char *match_get_point_key(const struct point *point);

// That key without the parameters that a check adapts to the host or to an earlier step's result. Interned.
const char *match_format_stable_key(const struct point *point);

// `point->step` without the queue depth at which a check's random reads saturated. Interned; "" without a step.
const char *match_format_stable_step(const struct point *point);

bool match_is_saturation_step(const struct point *point);

// A parameter whose default may resolve differently in two runs of one command.
struct changed_default {
    const char *param;
    const char *key;     // the stable key without `param`, and so equal for both values
    bool is_old_default; // the point's value is one that the old run could have taken by default
};

// `param` is nullptr if `point` has no such parameter.
struct changed_default match_find_changed_default(const struct point *point);

// Whether `after` bypassed a client's metadata cache that `before`, stored by iohop 0.1, did not.
bool match_has_method_change(const struct point *before, const struct point *after);

// Whether a command in `records` has the option `--name`.
bool match_has_explicit_option(const struct record_list *records, const char *name);

// False if a run in `records` was interrupted or has no end record.
bool match_is_run_complete(const struct record_list *records);
