// The I/O profiling course.
#pragma once

#include "lab/experiment.h"

struct lab_options {
    struct lab_setup setup;
    const char *copy_directory, *output;
    bool force;
};

// Lists, copies or runs the lessons that lessons_find_selected() finds for `selector`, which may be null.
[[nodiscard]] bool lab_run_course(struct lab_options *options, const char *selector, struct error *err);
