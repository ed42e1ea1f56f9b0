// A seeded pseudo-random permutation of [0, bound), computed per element in constant memory.
#pragma once

#include "base/random.h"

constexpr int PERMUTATION_ROUND_COUNT = 3;

struct permutation {
    uint64_t bound, mask, keys[PERMUTATION_ROUND_COUNT];
    unsigned shift;
};

static inline struct permutation permutation_create(uint64_t bound, uint64_t seed)
{
    unsigned bits = 64 - __builtin_clzll((bound - 1) | 1);
    struct permutation permutation = {bound, UINT64_MAX >> (64 - bits), .shift = (bits + 1) / 2};
    for (int round = 0; round < PERMUTATION_ROUND_COUNT; round++)
        permutation.keys[round] = random_next_uint64(&seed);
    return permutation;
}

// Each round is a bijection below the next power of two. A result at or above `bound` is permuted again (cycle
// walking), which preserves the bijection and takes fewer than two iterations on average.
static inline uint64_t permutation_get_element(const struct permutation *permutation, uint64_t index)
{
    do {
        for (int round = 0; round < PERMUTATION_ROUND_COUNT; round++) {
            index = (index + permutation->keys[round]) * RANDOM_GOLDEN_GAMMA & permutation->mask;
            index ^= index >> permutation->shift;
        }
    } while (index >= permutation->bound);
    return index;
}
