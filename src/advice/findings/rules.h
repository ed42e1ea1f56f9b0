// The interface of a rule, and the functions that rules share. Each file in rules/ defines a `struct finding_rule`, or
// several that share code, and FOR_EACH_FINDING_RULE lists them.
#pragma once

#include "advice/whatif/experiment.h"
#include "base/text.h"

#include <math.h>

struct finding_rule {
    const char *id;

    // Tests the stream `seed`. On a match it sets the finding's `calls`, `seconds`, `evidence` and `fix`, and may
    // replace `dominant_stream`, which is initially `seed`.
    bool (*check)(const struct call_stream *seed, struct finding *finding);

    // Fills the what-if `experiment`, or returns false with the reason in `err`. Null if no replay can test the fix.
    bool (*design)(struct whatif_experiment *experiment, struct error *err);

    bool replays_without_transfers; // `design` accepts a null `experiment->transfers`

    // The rule does not start from a stream, so `seed` is null. `check` runs again after each finding that has samples.
    // It may set `calls` to the streams beneath those, which no later rule then reports.
    bool untraced;
};

#define DECLARE_FINDING_RULE(kind, rule) extern const struct finding_rule rule;
FOR_EACH_FINDING_RULE(DECLARE_FINDING_RULE)

constexpr int MIN_REQUEST_COUNT = 64;

bool rule_has_many_requests(const struct call_stream *seed);
bool rule_has_multiple_hosts(const struct profile *profile);
bool rule_is_likely_pipe_wait(const struct stream_selection *calls);

// Returns the fraction of `load.seconds` that excludes blocking on readahead or writeback.
double rule_estimate_unblocked_fraction(const struct call_stream *dominant, struct io_load load);

// Whether a typical call of `stream` waits for a device or server instead of hitting a cache.
bool rule_is_storage_bound(const struct call_stream *stream);

// Sets `finding->calls` to the unclaimed streams that `predicate` matches with `finding->dominant_stream`, and
// `finding->seconds` to their time on the slowest rank.
void rule_attribute_time(struct finding *finding, stream_predicate *predicate);

// Sets `finding->samples` to the unclaimed samples that `predicate` matches, and from them the finding's `seconds`,
// `start`, `end`, `call_site`, `path` and `program`. Returns whether the run waited for any of them.
bool rule_attribute_samples(struct finding *finding, sample_predicate *predicate, const void *context);

// Sets `finding->calls` to the unclaimed streams that `filter` matches, and `dominant_stream` to the costliest, if any.
void rule_attach_calls(struct finding *finding, stream_filter *filter, const void *context);

// "65.5k random writes of 1.00 KiB took 18.0 us each".
const char *rule_describe_calls(const struct call_stream *dominant, struct io_load load);
