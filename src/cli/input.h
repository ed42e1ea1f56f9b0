// Loads the input operands: results, a profile, Darshan logs, or directories of them.
#pragma once

#include "report/formats.h"

// How several logs are combined: detected automatically, merged as one workflow, or listed as a table of jobs.
enum log_grouping : int { GROUP_UNSET = -1, GROUP_AUTO, GROUP_WORKFLOW, GROUP_JOBS };

struct loaded_input {
    struct report_input content;
    struct record_list records; // what content.results points to
};

// `input` starts zeroed, and must be freed even after a failure.
[[nodiscard]] bool input_load_paths(char *const *paths, int count, enum log_grouping grouping,
                                    enum results_source source, struct loaded_input *input, struct error *err);
void input_free(struct loaded_input *input);
