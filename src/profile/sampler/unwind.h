// Unwinds the native stack of another process's thread, from a copy of it.
#pragma once

#include "profile/sampler/address_space.h"
#include "profile/sampler/cpu_ring.h"

// A zero-initialized cache is empty.
struct unwind_cache {
    size_t count;
    struct cached_unwind_rule *rules; // by frame index
};

struct stack_copy {
    struct stack_registers registers;
    char *bytes; // MAX_STACK_BYTES, of which `size` are valid, from the stack pointer up
    size_t size;
    pid_t pid; // if nonzero, the thread is blocked and more is copied on demand
};

enum unwind_end : uint8_t { UNWIND_FINISHED, UNWIND_IN_GENERATED_CODE, UNWIND_IN_UNKNOWN_MAPPING };

// Returns the stack's index in `set`.
uint32_t unwind_native_stack(struct stack_copy *stack, const struct address_space *space, struct unwind_cache *cache,
                             struct sample_set *set, enum unwind_end *end);
