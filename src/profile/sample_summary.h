// Aggregates of the samples that a rank's run time consists of, by line of the user's code and by mapped file.
#pragma once

#include "profile/samples.h"

struct sample_row {
    char *label;
    const struct profile_call_site *call_site; // rows of lines only
    double total_seconds, seconds[TIME_CATEGORY_COUNT];
};

// Sorted by descending time.
struct sample_rows {
    size_t count;
    struct sample_row *rows;
};

// Whether `sample` accounts for a part of the run time of `rank`.
bool sample_is_critical(const struct profile *profile, const struct profile_sample *sample, int32_t rank);

struct sample_rows samples_summarize_by_line(const struct profile *profile, int32_t rank);
struct sample_rows samples_summarize_page_faults(const struct profile *profile, int32_t rank);
void sample_rows_free(struct sample_rows *rows);

#define AUTO_SAMPLE_ROWS [[gnu::cleanup(sample_rows_free)]] struct sample_rows
