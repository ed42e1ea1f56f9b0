// The shared memory through which the recorder's CPU timer passes registers and stacks to the sampler. It is a System V
// segment, so attaching it opens no descriptor in the program.
#pragma once

#include <stdint.h>

#define CPU_RING_VARIABLE "IOHOP_SAMPLER" // the segment's id, in decimal

constexpr uint64_t CPU_RING_MAGIC = 0x31474e5255504349; // "ICPURNG1"
constexpr int CPU_TIMER_INTERVAL_NS = 8000000;
constexpr int CPU_RING_SLOT_COUNT = 64;
constexpr int MAX_STACK_BYTES = 64 << 10;

// What unwinding needs. A register that is not known is 0.
struct stack_registers {
    uint64_t pc, sp, fp, link;
};

enum cpu_slot_state : uint32_t { SLOT_FREE, SLOT_WRITING, SLOT_READY };

struct cpu_slot {
    int32_t pid, tid;
    struct stack_registers registers;
    uint64_t arguments[2]; // of the system call, if `after_syscall`
    uint32_t stack_size;
    bool after_syscall; // the timer expired in the kernel
    alignas(uint64_t) char stack[MAX_STACK_BYTES];
};

struct cpu_ring {
    uint64_t magic;
    uint64_t pid_namespace; // the sampler's; the ids of a process in another one would mean nothing to it
    uint32_t stride;        // a thread stores one of this many expirations
    uint32_t wake_count;    // the futex on which the sampler sleeps
    enum cpu_slot_state states[CPU_RING_SLOT_COUNT];
    struct cpu_slot slots[CPU_RING_SLOT_COUNT];
};
