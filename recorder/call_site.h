// Call sites: the innermost caller of an I/O call that is outside I/O libraries and language runtimes.
#pragma once

#include "thread.h"

// A wrapper's return address and frame address.
struct caller_frame {
    const void *address, *frame;
};

#define CALLER ((struct caller_frame){__builtin_return_address(0), __builtin_frame_address(0)})

// A thread's cache entry for a return address.
struct cached_call_site {
    const void *address;
    uint32_t number; // 0 if the address is in a skipped library
};

const struct cached_call_site *call_site_search_stack(struct recorder_thread *thread, struct caller_frame caller);

// Never returns null. Must be called while the wrapper's frame is on the stack.
static inline const struct cached_call_site *call_site_resolve_caller(struct recorder_thread *thread,
                                                                      struct caller_frame caller)
{
    const struct cached_call_site *call_site =
        table_get_value(&thread->table, (uintptr_t)caller.address, KEY_CALL_SITE);
    return likely(call_site && call_site->number) ? call_site : call_site_search_stack(thread, caller);
}

// Returns a caller for `site_address`, a call site that has already been resolved.
static inline struct caller_frame call_site_make_caller(const void *site_address)
{
    return (struct caller_frame){site_address, nullptr};
}
