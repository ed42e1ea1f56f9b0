#include "cli/benchmarks.h"

#include "measure/registry.h"

// A row gives a benchmark its command, plan step, manual page and completion. The order is that of --help. A
// benchmark without a summary has none of those: it serves a compatible command line.
#define BENCHMARK_ROWS(ROW)   \
    ROW(io_benchmark)         \
    ROW(meta_benchmark)       \
    ROW(copy_benchmark)       \
    ROW(net_benchmark)        \
    ROW(loader_benchmark)     \
    ROW(checkpoint_benchmark) \
    ROW(model_load_benchmark) \
    ROW(gdsio_benchmark)

#define REGISTER_BENCHMARK(symbol)        \
    extern const struct benchmark symbol; \
    registry_add_benchmark(&(symbol));

void benchmarks_register_all()
{
    if (registry_get_benchmark(0))
        return;
    BENCHMARK_ROWS(REGISTER_BENCHMARK)
}
