// Builds one lesson, and runs it under the profiler.
#pragma once

#include "base/error.h"
#include "measure/value.h"

struct lab_setup {
    int64_t ranks, volume;
    const char *directory;      // for the lesson's files
    const char *mpicc, *mpirun; // shell commands; null for the defaults
    double time_limit;
};

// The timings that the lesson itself printed for one variant.
struct lesson_variant {
    char name[128];
    double bytes, cached_seconds, synced_seconds;
};

struct lesson_variant_list {
    LIST_MEMBERS(struct lesson_variant);
};

// Writes the profile to `profile_path`, and removes every other file that it created.
[[nodiscard]] bool lab_build_and_run_lesson(const char *lesson, const struct lab_setup *setup, const char *profile_path,
                                            struct lesson_variant_list *variants, struct error *err);
