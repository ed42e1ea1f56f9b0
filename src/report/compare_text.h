// Text output of `iohop compare`.
#pragma once

#include "advice/comparison.h"

// Prints the summary line, a row for each metric, the points of only one run, and the system differences.
void comparison_print_text(const struct comparison *comparison, FILE *out);
