// The benchmarks that this program has. Commands, plans, check, what-if and the compatible command lines find them
// here. Their list is in cli/benchmarks.c, since this layer may not depend on the hops.
#pragma once

#include "measure/benchmark.h"

// Call once for each benchmark, at startup.
void registry_add_benchmark(const struct benchmark *benchmark);

// Returns nullptr if no benchmark has this `name`, such as TEST_IO.
const struct benchmark *registry_find_benchmark(const char *name);

// In the order of registration. Returns nullptr if `index` is out of range.
const struct benchmark *registry_get_benchmark(size_t index);
