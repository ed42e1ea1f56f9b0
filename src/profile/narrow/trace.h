// A trace of only the operations that start in a subset.
#pragma once

#include "profile/narrow/subset.h"

// The result owns both arguments.
struct trace_source trace_create_narrowed_source(struct trace_source source, struct profile_subset subset);
