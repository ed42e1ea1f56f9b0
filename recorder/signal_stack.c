#include "signal_stack.h"

#include "kernel.h"

// The program's handlers with SA_ONSTACK run on it too. Only the pages in use take memory.
constexpr size_t OWN_STACK_BYTES = 256 << 10;
constexpr size_t MIN_USABLE_STACK_BYTES = 8 << 10; // a frame takes 3.5 KiB with AVX-512, and 4.6 KiB on AArch64

static thread_local void *own_stack;

bool signal_stack_ensure_usable()
{
    stack_t stack;
    if (RAW_SYSCALL(sigaltstack, nullptr, &stack))
        return false;
    if (!(stack.ss_flags & SS_DISABLE))
        return stack.ss_size >= MIN_USABLE_STACK_BYTES;
    own_stack = own_stack ?: kernel_allocate_pages(OWN_STACK_BYTES);
    stack = (stack_t){.ss_sp = own_stack, .ss_size = OWN_STACK_BYTES};
    return own_stack && !RAW_SYSCALL(sigaltstack, &stack, nullptr);
}

void signal_stack_release()
{
    stack_t stack, disabled = {.ss_flags = SS_DISABLE};
    if (!own_stack || RAW_SYSCALL(sigaltstack, nullptr, &stack) ||
        (stack.ss_sp == own_stack && RAW_SYSCALL(sigaltstack, &disabled, nullptr)))
        return;
    RAW_SYSCALL(munmap, own_stack, OWN_STACK_BYTES);
    own_stack = nullptr;
}

void signal_stack_hide_own(stack_t *stack)
{
    if (own_stack && stack->ss_sp == own_stack)
        *stack = (stack_t){.ss_flags = SS_DISABLE};
}
