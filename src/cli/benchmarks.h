// The list of benchmarks.
#pragma once

// Fills measure/registry.h. Call it at startup; later calls do nothing.
void benchmarks_register_all();
