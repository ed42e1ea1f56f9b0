// Each block is reduced with the NH hash of UMAC, at one multiplication for 16 bytes, and then mixed with its position.
#include "workload/checksum.h"

#include "base/memory.h"
#include "base/random.h"

#include <endian.h>
#include <string.h>

static uint64_t key[CHECKSUM_BLOCK_SIZE / sizeof(uint64_t)];

[[gnu::constructor]] static void generate_key()
{
    uint64_t state = 0;
    for (size_t i = 0; i < COUNT_OF(key); i++)
        key[i] = random_next_uint64(&state);
}

static uint64_t hash_block(const char *block)
{
    unsigned __int128 sum = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(key); i += 2) {
        uint64_t words[2];
        memcpy(words, block + i * sizeof *words, sizeof words);
        sum += (unsigned __int128)(le64toh(words[0]) + key[i]) * (le64toh(words[1]) + key[i + 1]);
    }
    return random_mix_bits((uint64_t)sum) + (uint64_t)(sum >> 64);
}

uint64_t checksum_compute_term(uint64_t file_index, uint64_t offset, const void *data, size_t size)
{
    char padded[CHECKSUM_BLOCK_SIZE];
    uint64_t sum = 0, file_key = random_mix_bits(file_index + 1);
    for (size_t start = 0, end; start < size; start = end) {
        end = MIN(start + CHECKSUM_BLOCK_SIZE, size);
        const char *block = (const char *)data + start;
        if (end - start < CHECKSUM_BLOCK_SIZE)
            block = memcpy(memset(padded, 0, sizeof padded), block, end - start);
        sum += random_mix_bits(hash_block(block) + random_mix_bits(file_key + offset + end));
    }
    return sum;
}
