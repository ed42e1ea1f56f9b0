// Derives two workload variants from a finding: its calls as recorded, and with the fix applied.
#pragma once

#include "advice/findings/finding.h"
#include "advice/whatif/pattern.h"

constexpr int MAX_VARIANT_PATTERNS = 2;
constexpr int COALESCED_REQUEST_SIZE = MIB;

// Patterns that run sequentially, such as cache-missing reads followed by cache-hitting reads.
struct experiment_variant {
    size_t pattern_count;
    struct replay_pattern patterns[MAX_VARIANT_PATTERNS];
};

struct model_result {
    double remaining_seconds; // of the experiment's `recorded_seconds`
    const char *basis;        // the measurements that this comes from; a literal or interned
};

// Computes the effect of a fix from the profile. `fixed_seconds` is the time of the `fixed` variant, or 0.
struct whatif_experiment;
typedef struct model_result experiment_model(const struct whatif_experiment *experiment, double fixed_seconds);

struct whatif_experiment {
    // The finding's calls, as recorded.
    const struct finding *finding;
    const struct stream_selection *calls;
    const struct call_stream *transfers; // the costliest read or write stream, or null
    struct replay_pattern pattern;       // of `transfers`, per worker; buffered reads are CACHE_COLD
    double cache_miss_bytes;             // read from devices instead of the page cache
    double recorded_seconds;             // on the slowest rank, including the calls' fraction of the syncs

    // The design, which the finding's rule fills. Its strings are literals or interned.
    struct experiment_variant recorded, fixed;
    const char *change;       // describes the `fixed` variant: "1 MiB requests"
    const char *code_snippet; // a line of C or shell that applies the fix, or null

    // Makes the prediction if `recorded` is empty, and otherwise if the replay fails. May be null in the latter case.
    experiment_model *model;
};

// Leaves the design empty. `multiple_ranks` tells whether MPI-IO can be replayed.
void experiment_init(struct whatif_experiment *experiment, const struct finding *finding, bool multiple_ranks);

// Append `pattern` to `variant`. The second function splits buffered reads into cache misses and cache hits.
void variant_add_pattern(struct experiment_variant *variant, struct replay_pattern pattern);
void variant_add_cache_split(struct experiment_variant *variant, struct replay_pattern pattern,
                             double cache_miss_bytes);

// Adds both patterns with variant_add_cache_split(), sets `change`, and returns true.
bool experiment_set_variants(struct whatif_experiment *experiment, struct replay_pattern recorded,
                             struct replay_pattern fixed, const char *change);

// For a finding that is priced from samples. Sets `model`, `recorded_seconds` and `change`, and returns true.
bool experiment_set_model(struct whatif_experiment *experiment, experiment_model *model, const char *default_change);

// Returns `pattern` as independent, consecutive requests of at least COALESCED_REQUEST_SIZE.
struct replay_pattern experiment_make_sequential_pattern(struct replay_pattern pattern);

// Returns `count` operations of `iohop meta`, divided among the workers of `experiment->calls`.
struct replay_pattern experiment_make_metadata_pattern(const struct whatif_experiment *experiment, const char *op,
                                                       double count);

// Return or add patterns for the small files of `experiment->transfers`: one access to each file as recorded, and the
// same bytes in one file for each of `worker_count` workers as the `fixed` variant.
struct replay_pattern experiment_make_file_pattern(const struct whatif_experiment *experiment);
void experiment_add_packed_files(struct whatif_experiment *experiment, double worker_count);
