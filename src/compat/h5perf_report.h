// The reports of pio_perf and h5perf, which scripts parse. Their "MB" is a MiB.
#pragma once

#include "compat/h5perf_options.h"
#include "measure/record.h"

// The write or read phase.
struct h5perf_phase {
    const char *name;   // "Write" or "Read"
    int64_t byte_count; // of one iteration
    struct stages_record_list iterations;
};

void h5perf_print_parameters(const struct h5perf_config *config, FILE *out);
void h5perf_print_size_header(const struct h5perf_config *config, int64_t rank_count, int64_t size, FILE *out);
void h5perf_print_api_header(const struct h5perf_config *config, const struct h5perf_api *api, FILE *out);
void h5perf_print_phase(const struct h5perf_config *config, const struct h5perf_phase *phase, FILE *out);
