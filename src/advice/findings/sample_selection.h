// A set of samples and the time for which the run waited for them.
#pragma once

#include "advice/findings/streams.h"

struct sample_selection {
    size_t count;
    const struct profile_sample **items;

    // Critical time on the rank that has the most of it.
    double seconds;
    double activity_seconds[TIME_CATEGORY_COUNT];
    double library_seconds[CODE_LIBRARY_COUNT]; // of TIME_IO_LIBRARY, by the innermost library

    double thread_seconds; // summed over all threads and ranks, whether or not the run waited
    double start, end;
    const struct profile_sample *dominant; // the longest one at the call site with the most critical time, or null
    const char *path;                      // the one with the most time, or null
};

typedef bool sample_predicate(const struct profile_sample *sample, const void *context);

// Select the samples that match `predicate`: all of them, or only those that no finding has claimed.
struct sample_selection samples_select_all(const struct access_analysis *analysis, sample_predicate *predicate,
                                           const void *context);
struct sample_selection samples_select_unclaimed(const struct access_analysis *analysis, sample_predicate *predicate,
                                                 const void *context);
void samples_free_selection(struct sample_selection *selection);
#define AUTO_SAMPLES [[gnu::cleanup(samples_free_selection)]] struct sample_selection

// Both return null if it is unknown.
const struct profile_call_site *sample_get_call_site(const struct access_analysis *analysis,
                                                     const struct profile_sample *sample);
const struct file_group *sample_get_file_group(const struct access_analysis *analysis,
                                               const struct profile_sample *sample);

// The recorder and the sampler each have their own entry for a call site. Either argument may be null.
bool call_site_has_same_function(const struct profile_call_site *a, const struct profile_call_site *b);
