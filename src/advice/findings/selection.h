// A set of streams and their aggregate cost.
#pragma once

#include "advice/findings/streams.h"

struct stream_selection {
    size_t stream_count;
    struct call_stream **streams; // sorted by decreasing time
    struct io_load load;          // summed over all workers
    struct timeline_load slowest; // the timeline with the longest time in these streams
    double max_timeline_bytes;    // maximum transferred by one timeline
    double timeline_count;        // timelines that made any of the calls
    double file_count;
    double start, end;
    struct file_scope file_scope;
};

// Whether `stream` belongs in the same selection as `seed`.
typedef bool stream_predicate(const struct call_stream *stream, const struct call_stream *seed);

// Select the streams of the analysis of `seed` that match `predicate`: only the unclaimed ones, or all of them.
struct stream_selection selection_collect_unclaimed(const struct call_stream *seed, stream_predicate *predicate);
struct stream_selection selection_collect_all(const struct call_stream *seed, stream_predicate *predicate);

typedef bool stream_filter(const struct call_stream *stream, const void *context);
struct stream_selection selection_filter_unclaimed(const struct access_analysis *analysis, stream_filter *filter,
                                                   const void *context);

void selection_free(struct stream_selection *selection);
#define AUTO_SELECTION [[gnu::cleanup(selection_free)]] struct stream_selection

// The total load of the streams of type `call`, and the costliest such stream or null.
struct io_load selection_sum_load(const struct stream_selection *selection, enum profile_call_type call);
const struct call_stream *selection_find_dominant_stream(const struct stream_selection *selection,
                                                         enum profile_call_type call);

bool selection_has_file_group(const struct stream_selection *selection, const struct file_group *group);

// Returns one load per rank, with the time of the rank's slowest timeline. The caller frees the array.
struct io_load *selection_sum_by_rank(const struct access_analysis *analysis, const struct stream_selection *selection);

// Predicates shared by several rules.
stream_predicate stream_has_same_files;            // any call on the seed's file group, nested only if the seed is
stream_predicate stream_is_transfer_on_same_files; // of those, the reads, writes and syncs
stream_predicate stream_is_sync_on_same_files;     // of those, the syncs
stream_predicate stream_has_same_pattern;          // the seed, and any streams of its first and last calls
stream_predicate stream_is_nested_in;              // lower-layer calls issued by the seed's calls
stream_predicate stream_is_kernel_transfer_of;     // of those, the kernel-level reads and writes
