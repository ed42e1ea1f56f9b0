// The lessons of the lab: those that ship with iohop, and students' copies of them. A lesson is a directory
// that contains a lesson.c.
#pragma once

#include "base/error.h"
#include "measure/value.h"

// Appends all installed lessons if `selector` is null; else the lesson with that number, or those in that directory.
[[nodiscard]] bool lessons_find_selected(const char *selector, struct string_list *lessons, struct error *err);

// Reads the title from the first line of lesson.c. Interned.
const char *lesson_read_title(const char *directory);

// Copies a single lesson into `directory` itself, and several into subdirectories. Never overwrites a file.
[[nodiscard]] bool lessons_copy_sources(const struct string_list *lessons, const char *directory, struct error *err);
