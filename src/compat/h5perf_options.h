// The flags and environment of HDF5's pio_perf and its successor h5perf.
#pragma once

#include "base/settings.h"
#include "storage/io_params.h"

struct h5perf_api {
    enum io_api api;
    const char *flag, *title;
};

constexpr int H5PERF_API_COUNT = 3;
extern const struct h5perf_api h5perf_apis[H5PERF_API_COUNT]; // in measurement order

struct h5perf_config {
    // Option values.
    const char *const *api_lists, *const *debug_lists;
    const char *output, *cache, *sync, *verify;
    const char *file_size_text, *bytes_text, *block_text, *min_size_text, *max_size_text;
    const char *align_text, *threshold_text;
    int64_t dataset_count, file_count, iteration_count, min_ranks, max_ranks;
    bool chunk, collective, interleaved, no_fill, write_only, is_2d, force;

    bool is_pio_perf; // the command was run under that name

    // Derived by h5perf_resolve_config().
    bool h5perf_format; // the defaults and the report are h5perf's, not pio_perf's
    bool api_selected[H5PERF_API_COUNT];
    int64_t file_size;     // pio_perf's -f
    int64_t process_bytes; // h5perf's -e: bytes per process and dataset, or in 2D the side length per process
    int64_t block_size, min_size, max_size, align, threshold;
    int debug_level;
    bool print_raw, print_times;
    const char *directory;
    size_t hint_count;
    char **hints;
};

// The strings in `config` remain owned by `settings`.
[[nodiscard]] bool h5perf_resolve_config(struct h5perf_config *config, const struct settings *settings, int rank_count,
                                         struct error *err);

// pio_perf counts in four-byte elements.
static inline int64_t h5perf_get_dataset_size(const struct h5perf_config *config, int64_t rank_count)
{
    if (!config->h5perf_format)
        return config->file_size / (config->dataset_count * 4) * 4;
    return config->is_2d ? config->process_bytes * rank_count * config->process_bytes * rank_count
                         : config->process_bytes * rank_count;
}
