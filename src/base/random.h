// Fast, seeded pseudo-random numbers. Not cryptographically secure.
#pragma once

#include <stdint.h>

#define RANDOM_GOLDEN_GAMMA UINT64_C(0x9e3779b97f4a7c15) // 2^64 divided by the golden ratio

// SplitMix64's finalizer: a bijection in which every input bit affects every output bit.
static inline uint64_t random_mix_bits(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t random_next_uint64(uint64_t *state)
{
    return random_mix_bits(*state += RANDOM_GOLDEN_GAMMA);
}

// Scales 64 random bits to [0, bound).
static inline uint64_t random_scale_to_bound(uint64_t bits, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)bits * bound >> 64);
}

static inline uint64_t random_next_below(uint64_t *state, uint64_t bound)
{
    return random_scale_to_bound(random_next_uint64(state), bound);
}

// Not seeded: differs between calls, processes and hosts.
uint64_t random_get_entropy();

// Uniform in [0, 1).
static inline double random_next_double(uint64_t *state)
{
    return (double)(random_next_uint64(state) >> 11) * 0x1p-53;
}
