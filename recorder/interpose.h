// Symbol interposition: defining wrappers, and finding the functions that they wrap.
#pragma once

#include "module.h"

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define EXPORT [[gnu::visibility("default")]]
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE [[gnu::always_inline]] static inline
#define COLD [[gnu::cold, gnu::noinline]]

// Restores errno at the end of the block.
#define PRESERVE_ERRNO [[gnu::cleanup(restore_errno), maybe_unused]] int saved_errno_ = errno

static inline void restore_errno(const int *saved)
{
    errno = *saved;
}

// Begins the definition of the wrapper for symbol `name`. Its C identifier is wrap_`name`, so that it is independent
// of the macros, inline definitions and attributes in the headers of any glibc version.
#define WRAP(type, name, ...)                            \
    EXPORT type wrap_##name(__VA_ARGS__) __asm__(#name); \
    type wrap_##name(__VA_ARGS__)

// Exports the wrapper of `name` under the symbol `other` too, such as open64 for open.
#define ALIAS(other, name) EXPORT [[gnu::alias(#name)]] typeof(wrap_##name) wrap_##other __asm__(#other)

// For macros that take a list of parameters in parentheses.
#define UNPACK(...) __VA_ARGS__

// Returns the next definition of the C library function `name`. Safe in signal handlers and allocators.
void *interpose_find_next_symbol(const char *name);

// Returns `function`, or if it is null a stub that fails with ENOSYS. A program that probes for a symbol finds the
// wrapper even if no library defines it.
void *interpose_substitute_stub(void *function);

#define CACHE_SYMBOL(lookup)                                                                         \
    ({                                                                                               \
        static void *cache_;                                                                         \
        void *found_ = __atomic_load_n(&cache_, __ATOMIC_RELAXED);                                   \
        if (unlikely(!found_))                                                                       \
            __atomic_store_n(&cache_, found_ = interpose_substitute_stub(lookup), __ATOMIC_RELAXED); \
        found_;                                                                                      \
    })

#define NEXT_SYMBOL(name) CACHE_SYMBOL(interpose_find_next_symbol(name))
#define NEXT(name) ((typeof(&wrap_##name))NEXT_SYMBOL(#name))

// The C library's own function, for the recorder's own calls: other preloaded libraries must not see them.
#define LIBC_FUNCTION(name) ((long (*)(long, ...))CACHE_SYMBOL(module_find_libc_symbol(#name)))

// A system call made by the recorder: not recorded, and not a cancellation point. Sets errno.
#define RAW_SYSCALL(name, ...) ((long (*)(long, ...))NEXT_SYMBOL("syscall"))(SYS_##name, ##__VA_ARGS__)

// Caches the definitions of a function whose library may be loaded at run time, with RTLD_LOCAL, or in two versions at
// once, as by Python packages.
struct lazy_symbol_cache {
    void *global; // the definition for every caller, if there is one
    uint32_t next_index;
    struct lazy_symbol_binding {
        uint32_t sequence; // odd during an update
        uint32_t unload_count;
        size_t caller_start, caller_end;
        void *function;
    } bindings[8];
};

enum lazy_symbol_scope : uint8_t {
    SCOPE_CALLER, // the definition that the object at `address` would bind to without the recorder
    SCOPE_MODULE, // the definition in the object at `address`
};

// Returns null if there is no definition.
void *interpose_find_lazy_symbol(struct lazy_symbol_cache *cache, const char *name, const void *address,
                                 enum lazy_symbol_scope scope);

#define LAZY_SYMBOL(name, address, scope)                          \
    ({                                                             \
        static struct lazy_symbol_cache cache_;                    \
        interpose_find_lazy_symbol(&cache_, name, address, scope); \
    })

#define NEXT_LAZY(name) \
    ((typeof(&wrap_##name))interpose_substitute_stub(LAZY_SYMBOL(#name, __builtin_return_address(0), SCOPE_CALLER)))

// Looks up the function `name` as the library that contains the address `sibling` would.
#define LIBRARY_FUNCTION(type, name, sibling, ...) ((type (*)(__VA_ARGS__))LAZY_SYMBOL(#name, sibling, SCOPE_CALLER))
