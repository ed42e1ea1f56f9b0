// Gives each sampled thread an alternate signal stack, because a signal frame takes several KiB that a coroutine's
// stack may not have. The program does not see it, and a stack that the program installs takes its place.
#pragma once

#include <signal.h>

// Returns whether the calling thread has an alternate stack that is large enough for the CPU timer's signal.
[[nodiscard]] bool signal_stack_ensure_usable();

// Call when the thread exits.
void signal_stack_release();

// Clears `*stack`, as reported by sigaltstack(), if it is the recorder's.
void signal_stack_hide_own(stack_t *stack);
