// Allocation of internal data structures. These functions print a message and exit when out of memory.
// Buffers of a user-specified size come from machine/buffer.h, which returns an error instead.
#pragma once

#include "base/attributes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> // MIN, MAX, roundup, howmany

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

// Returns -1, 0 or 1, for a comparator.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// qsort() for an array that may be null when it is empty.
#define SORT_ARRAY(array, count, comparator) ((count) ? qsort(array, count, sizeof *(array), comparator) : (void)0)

// Frees a local pointer when it goes out of scope.
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

#define CACHE_LINE_SIZE 128 // two x86 cache lines, since they are prefetched in pairs

RETURNS_NONNULL void *xcalloc(size_t count, size_t size);
// Aligns to CACHE_LINE_SIZE, to avoid false sharing between elements that different threads write.
RETURNS_NONNULL void *xcalloc_cache_aligned(size_t count, size_t size);
RETURNS_NONNULL void *xreallocarray(void *old, size_t count, size_t size);
RETURNS_NONNULL char *xstrdup(const char *text);
RETURNS_NONNULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
RETURNS_NONNULL char *xvasprintf(const char *format, va_list args);
RETURNS_NONNULL FILE *xopen_memstream(char **text, size_t *length);

// In a variadic function, formats the arguments that follow the parameter `format`. The caller frees the result.
#define FORMAT_ARGUMENTS(format)                 \
    ({                                           \
        va_list args_;                           \
        va_start(args_);                         \
        char *text_ = xvasprintf(format, args_); \
        va_end(args_);                           \
        text_;                                   \
    })

// Appends a zeroed element and returns a pointer to it. `array` must be grown only through this macro.
#define APPEND(array, count) ((array) = array_grow(array, count, sizeof *(array)), &(array)[(count)++])

RETURNS_NONNULL void *array_grow(void *array, size_t count, size_t size);

// Returns `memory`, the result of another library's allocation. Exits if it is null.
void *require_allocation(void *memory);
