// Monotonic time in nanoseconds.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_S 1e9

// CLOCK_MONOTONIC. Every reported throughput is computed from this clock.
static inline uint64_t clock_get_ns()
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_get_thread_cpu_ns()
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

static inline double clock_get_seconds_since(uint64_t start_ns)
{
    return (double)(clock_get_ns() - start_ns) / NS_PER_S;
}

// Nanoseconds per TSC cycle, times 2^32; 0 until clock_calibrate_tsc() finds the TSC usable.
extern uint64_t clock_cycle_scale;

// The first call takes 0.2 ms. Call it before starting threads that use clock_get_fast_ns().
void clock_calibrate_tsc();

// A low-overhead clock for timing single operations, accurate to 0.1%. Its epoch is arbitrary: use only differences.
static inline uint64_t clock_get_fast_ns()
{
#ifdef __x86_64__
    if (__builtin_expect(clock_cycle_scale != 0, 1))
        return (uint64_t)((unsigned __int128)__builtin_ia32_rdtsc() * clock_cycle_scale >> 32);
#endif
    return clock_get_ns();
}

// Returns early if a signal arrives.
void clock_sleep_seconds(double seconds);
