// What a stack frame says about the code that it is in: whose it is, and which library's work it does.
#pragma once

#include "profile/sampler/sample_set.h"
#include "profile/samples.h"

enum code_owner : uint8_t {
    OWNER_USER,
    OWNER_PACKAGE,     // an installed program or library
    OWNER_RUNTIME,     // a language's runtime, or an I/O or communication library
    OWNER_INTERPRETER, // native code whose callers are better described by the Python stack
};

struct frame_facts {
    enum code_owner owner;
    enum code_library library;
    uint8_t contexts; // enum sample_context

    // `library` applies unless this is the innermost frame. A stripped libgfortran names neither its I/O functions nor
    // intrinsics such as MATMUL, but only the former call others.
    bool needs_callee;
    bool is_recorder;
};

// Returns the facts of each frame of `set`. The caller frees them.
struct frame_facts *frames_classify_all(const struct sample_set *set);

// Whether `site` is in a shared library that is not installed, such as the user's own Python extension.
bool frames_is_user_library_site(const struct profile_call_site *site);

// Returns the innermost frame of the user's own code, else of an installed program, else NO_INDEX.
uint32_t frames_find_site(const struct sample_set *set, const struct frame_facts *facts,
                          const struct thread_sample *sample, bool is_python);
