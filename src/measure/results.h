// Reads saved records back.
#pragma once

#include "measure/record.h"

constexpr int RESULTS_FORMAT_VERSION = 1;

// Keeping each line costs memory, and is needed only to write the records out again: it preserves
// the members that this release does not know.
enum results_source : int { RESULTS_DISCARD_SOURCE, RESULTS_KEEP_SOURCE };

// Whether a file starts as a results file does.
bool results_is_recognized_file(const char *path);

// Appends a file's records to `records`. A file that a killed job truncated is read as far as it goes, with a notice.
[[nodiscard]] bool results_load_file(const char *path, enum results_source source, struct record_list *records,
                                     struct error *err);
