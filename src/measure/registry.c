#include "measure/registry.h"

static const struct benchmark **benchmarks;
static size_t benchmark_count;

void registry_add_benchmark(const struct benchmark *benchmark)
{
    *APPEND(benchmarks, benchmark_count) = benchmark;
    param_declare_units(benchmark->options);
}

const struct benchmark *registry_find_benchmark(const char *name)
{
    for (size_t i = 0; i < benchmark_count; i++)
        if (!strcmp(benchmarks[i]->name, name))
            return benchmarks[i];
    return nullptr;
}

const struct benchmark *registry_get_benchmark(size_t index)
{
    return index < benchmark_count ? benchmarks[index] : nullptr;
}
