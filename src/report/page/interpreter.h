// The interface that the duktape plug-in exports as iohop_interpreter.
#pragma once

#include "base/error.h"

struct script_interpreter {
    // Evaluates `script` in a new context and returns the context, or nullptr on error.
    void *(*create_context)(const char *script, struct error *err);

    // Calls a global function of the script. The result is valid until the next call; nullptr on error.
    const char *(*call_function)(void *state, const char *function, const char *argument, struct error *err);

    void (*destroy_context)(void *state);
};
