// The methods of loading a model, and the verdict that names the fastest.
#pragma once

#include "workload/model_files.h"

enum load_method : int { METHOD_UNSET = UNSET, METHOD_MMAP, METHOD_READ, METHOD_PARALLEL, METHOD_DIRECT, METHOD_COUNT };

extern const char *const load_method_names[];

// Adds a verdict to the session for each model and destination that the sweep measured.
void load_verdict_add_records(const struct sweep *sweep, enum model_format format);
