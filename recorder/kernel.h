// The recorder's own memory and signal mask, through raw system calls, which are safe in allocators and signal
// handlers.
#pragma once

#include "interpose.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

// Returns zeroed memory from an anonymous mapping, or null.
[[nodiscard]] static inline void *kernel_allocate_pages(size_t size)
{
    void *pages = (void *)RAW_SYSCALL(mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    return pages == MAP_FAILED ? nullptr : pages;
}

static inline uint64_t kernel_block_signals()
{
    uint64_t all = UINT64_MAX, previous_mask = 0;
    RAW_SYSCALL(rt_sigprocmask, SIG_BLOCK, &all, &previous_mask, sizeof all);
    return previous_mask;
}

static inline void kernel_restore_signals(uint64_t mask)
{
    RAW_SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}
