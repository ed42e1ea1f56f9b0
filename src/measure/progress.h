// Progress on standard error: a bar with the remaining time on a terminal, and otherwise one line per step. Nothing is
// printed before progress_enable().
#pragma once

#include "base/error.h"

#include <stddef.h>

void progress_enable();

// Declares that at least step_count steps remain, each of about step_seconds (0: unknown).
void progress_set_remaining_steps(size_t step_count, double step_seconds);

void progress_begin_step(const char *label);
void progress_end_step(const char *outcome); // a null `outcome` prints no line

// Reports untimed work within a step, such as preallocating files, and its completed fraction. A null `label` ends it.
void progress_set_subtask(const char *label);
void progress_update_subtask(double fraction);

// Erases the bar and stops all progress output.
void progress_disable();
