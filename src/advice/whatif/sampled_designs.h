// The `design` functions of the findings that are priced from samples. They use `finding.fix_facts`.
#pragma once

#include "advice/whatif/experiment.h"

typedef bool experiment_designer(struct whatif_experiment *experiment, struct error *err);

[[nodiscard]] experiment_designer design_local_imports;         // slow-imports
[[nodiscard]] experiment_designer design_binary_format;         // text-formatting
[[nodiscard]] experiment_designer design_reduced_amplification; // read-amplification
[[nodiscard]] experiment_designer design_larger_chunks;         // small-chunks
[[nodiscard]] experiment_designer design_background_checkpoint; // blocking-checkpoint
[[nodiscard]] experiment_designer design_faster_loader;         // data-loader-wait
