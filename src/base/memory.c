#include "base/memory.h"

#include "base/allocation_failure.h"

#include <stdckdint.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

thread_local void (*allocation_failure_handler)();

void *require_allocation(void *memory)
{
    if (!memory) {
        if (allocation_failure_handler)
            allocation_failure_handler();
        fputs("iohop: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return require_allocation(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xcalloc_cache_aligned(size_t count, size_t size)
{
    size_t total;
    void *memory = ckd_mul(&total, MAX(count, 1), size) ? nullptr : aligned_alloc(CACHE_LINE_SIZE, total);
    return memset(require_allocation(memory), 0, total);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return require_allocation(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return require_allocation(strdup(text));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text;
    return require_allocation(vasprintf(&text, format, args) < 0 ? nullptr : text);
}

char *xasprintf(const char *format, ...)
{
    return FORMAT_ARGUMENTS(format);
}

FILE *xopen_memstream(char **text, size_t *length)
{
    return require_allocation(open_memstream(text, length));
}

// Page faults would otherwise take half the time of reading a large profile.
static void advise_huge_pages(char *start, size_t size)
{
    size_t page_offset = (uintptr_t)start % getpagesize();
    if (size >= 8 << 20)
        madvise(start - page_offset, page_offset + size, MADV_HUGEPAGE);
}

void *array_grow(void *array, size_t count, size_t size)
{
    bool is_full = (count & (count - 1)) == 0; // the capacity is the next power of two
    if (is_full) {
        array = xreallocarray(array, 2 * count, size);
        advise_huge_pages(array, 2 * count * size);
    }
    memset((char *)array + count * size, 0, size);
    return array;
}
