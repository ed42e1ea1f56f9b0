// Each block is a fixed block of noise, scrambled by two words derived from the key and the block index. One XOR, one
// multiplication and one shift per word keep generation as fast as the stores to memory.
#include "base/pattern.h"

#include "base/memory.h"

#include <string.h>

enum { WORD_SIZE = sizeof(uint64_t), WORDS_PER_BLOCK = PATTERN_BLOCK_SIZE / WORD_SIZE };

static alignas(64) uint64_t noise[WORDS_PER_BLOCK];

struct pattern_scramble {
    uint64_t xor_mask, multiplier; // both halves of the multiplier are odd
};

static inline struct pattern_scramble derive_scramble(uint64_t key, uint64_t block_index)
{
    uint64_t xor_mask = random_mix_bits(key + block_index * RANDOM_GOLDEN_GAMMA);
    return (struct pattern_scramble){xor_mask, (xor_mask ^ key) * RANDOM_GOLDEN_GAMMA | UINT64_C(0x100000001)};
}

// Defines fill_block_NAME() and has_block_mismatch_NAME() for complete blocks, on vectors of `width` bytes. The
// multiplication is on 32-bit halves, which every SIMD instruction set supports.
// NOLINTBEGIN(bugprone-macro-parentheses): the last argument is an attribute
#define DEFINE_SCRAMBLER(name, width, target)                                                                         \
    typedef uint64_t name##_words __attribute__((vector_size(width), aligned(1), may_alias));                         \
    typedef uint32_t name##_halves __attribute__((vector_size(width)));                                               \
                                                                                                                      \
    target static inline name##_words generate_vector_##name(struct pattern_scramble scramble, size_t word_index)     \
    {                                                                                                                 \
        name##_words mixed = *(const name##_words *)&noise[word_index] ^ scramble.xor_mask;                           \
        name##_words multiplier = (name##_words){} + scramble.multiplier;                                             \
        mixed = (name##_words)((name##_halves)mixed * (name##_halves)multiplier);                                     \
        return mixed ^ mixed >> 23;                                                                                   \
    }                                                                                                                 \
                                                                                                                      \
    target static void fill_block_##name(struct pattern_scramble scramble, char *block)                               \
    {                                                                                                                 \
        _Pragma("GCC unroll 4") for (size_t offset = 0; offset < PATTERN_BLOCK_SIZE; offset += (width)) *             \
            (name##_words *)(block + offset) = generate_vector_##name(scramble, offset / WORD_SIZE);                  \
    }                                                                                                                 \
                                                                                                                      \
    target static bool has_block_mismatch_##name(struct pattern_scramble scramble, const char *block)                 \
    {                                                                                                                 \
        name##_words difference = {};                                                                                 \
        _Pragma("GCC unroll 4") for (size_t offset = 0; offset < PATTERN_BLOCK_SIZE; offset += (width)) difference |= \
            *(const name##_words *)(block + offset) ^ generate_vector_##name(scramble, offset / WORD_SIZE);           \
        uint64_t differing_bits = 0;                                                                                  \
        for (size_t lane = 0; lane < (width) / WORD_SIZE; lane++)                                                     \
            differing_bits |= difference[lane];                                                                       \
        return differing_bits != 0;                                                                                   \
    }

DEFINE_SCRAMBLER(base, 16, )
#ifdef __x86_64__
DEFINE_SCRAMBLER(avx2, 32, __attribute__((target("avx2"))))
DEFINE_SCRAMBLER(avx512, 64, __attribute__((target("avx512f"))))
#endif
// NOLINTEND(bugprone-macro-parentheses)

static struct pattern_simd_variant {
    const char *name;
    void (*fill_block)(struct pattern_scramble scramble, char *block);
    bool (*has_block_mismatch)(struct pattern_scramble scramble, const char *block);
} active_variant;

// A null `name` selects the widest supported variant.
bool pattern_select_simd_variant(const char *name)
{
    const struct {
        bool supported;
        struct pattern_simd_variant variant;
    } variants[] = {
#ifdef __x86_64__
        {__builtin_cpu_supports("avx512f"), {"avx512", fill_block_avx512, has_block_mismatch_avx512}},
        {__builtin_cpu_supports("avx2"), {"avx2", fill_block_avx2, has_block_mismatch_avx2}},
        {true, {"sse2", fill_block_base, has_block_mismatch_base}},
#else
        {true, {"neon", fill_block_base, has_block_mismatch_base}},
#endif
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        if (variants[i].supported && (!name || !strcmp(name, variants[i].variant.name))) {
            active_variant = variants[i].variant;
            return true;
        }
    }
    return false;
}

const char *pattern_get_simd_variant()
{
    return active_variant.name;
}

[[gnu::constructor]] static void initialize_pattern()
{
    uint64_t state = 0;
    for (size_t i = 0; i < WORDS_PER_BLOCK; i++)
        noise[i] = random_next_uint64(&state);
#ifdef __x86_64__
    __builtin_cpu_init();
#endif
    pattern_select_simd_variant(nullptr);
}

// The part of a range that lies in one block.
struct pattern_fragment {
    struct pattern_scramble scramble;
    size_t block_offset, size; // within the block
};

static inline struct pattern_fragment get_fragment(uint64_t key, uint64_t offset, size_t remaining)
{
    size_t block_offset = offset % PATTERN_BLOCK_SIZE;
    return (struct pattern_fragment){derive_scramble(key, offset / PATTERN_BLOCK_SIZE), block_offset,
                                     MIN(remaining, PATTERN_BLOCK_SIZE - block_offset)};
}

// For a short fragment, generating only its vectors is faster than generating the entire block.
static inline void fill_short_fragment(struct pattern_fragment fragment, char *data)
{
    enum { VECTOR_SIZE = sizeof(base_words) };
    for (size_t position = 0, size; position < fragment.size; position += size) {
        size_t block_offset = fragment.block_offset + position, skip = block_offset % VECTOR_SIZE;
        base_words vector = generate_vector_base(fragment.scramble, (block_offset - skip) / WORD_SIZE);
        size = MIN(fragment.size - position, VECTOR_SIZE - skip);
        memcpy(data + position, (char *)&vector + skip, size);
    }
}

static void fill_fragment(struct pattern_fragment fragment, char *data)
{
    if (fragment.size == PATTERN_BLOCK_SIZE) {
        active_variant.fill_block(fragment.scramble, data);
    } else if (fragment.size <= 128) {
        fill_short_fragment(fragment, data);
    } else {
        alignas(64) char block[PATTERN_BLOCK_SIZE];
        active_variant.fill_block(fragment.scramble, block);
        memcpy(data, block + fragment.block_offset, fragment.size);
    }
}

void pattern_fill_buffer(uint64_t key, uint64_t offset, void *data, size_t size)
{
    for (size_t position = 0; position < size;) {
        struct pattern_fragment fragment = get_fragment(key, offset + position, size - position);
        fill_fragment(fragment, (char *)data + position);
        position += fragment.size;
    }
}

// Generates the fragment's sample word and returns its offset in the fragment. The offset varies between blocks, so
// that a fault in the same sector of every block is detected.
static inline size_t generate_sample_word(struct pattern_fragment fragment, uint64_t *word)
{
    size_t first = howmany(fragment.block_offset, WORD_SIZE), end = (fragment.block_offset + fragment.size) / WORD_SIZE;
    size_t index = first + random_scale_to_bound(fragment.scramble.xor_mask, end - first);
    base_words pair = generate_vector_base(fragment.scramble, index & ~(size_t)1);
    *word = index & 1 ? pair[1] : pair[0];
    return index * WORD_SIZE - fragment.block_offset;
}

// A shorter fragment may contain no aligned word, so all of its bytes are sampled.
constexpr int MIN_SAMPLED_SIZE = 2 * WORD_SIZE;

void pattern_fill_sample_words(uint64_t key, uint64_t offset, void *data, size_t size)
{
    for (size_t position = 0; position < size;) {
        struct pattern_fragment fragment = get_fragment(key, offset + position, size - position);
        char *cursor = (char *)data + position;
        uint64_t word;
        if (fragment.size < MIN_SAMPLED_SIZE)
            fill_fragment(fragment, cursor);
        else
            memcpy(cursor + generate_sample_word(fragment, &word), &word, WORD_SIZE);
        position += fragment.size;
    }
}

// Returns the index of the first mismatching byte, or fragment.size if all match.
static size_t find_first_mismatch(struct pattern_fragment fragment, const char *data)
{
    char expected[PATTERN_BLOCK_SIZE];
    fill_fragment(fragment, expected);
    if (!memcmp(expected, data, fragment.size))
        return fragment.size;
    size_t index = 0;
    while (expected[index] == data[index])
        index++;
    return index;
}

static inline bool is_fragment_valid(enum verify_mode mode, struct pattern_fragment fragment, const char *data)
{
    uint64_t word;
    if (mode == VERIFY_SAMPLE && fragment.size >= MIN_SAMPLED_SIZE)
        return !memcmp(data + generate_sample_word(fragment, &word), &word, WORD_SIZE);
    if (fragment.size == PATTERN_BLOCK_SIZE)
        return !active_variant.has_block_mismatch(fragment.scramble, data);
    return find_first_mismatch(fragment, data) == fragment.size;
}

bool pattern_verify_buffer(enum verify_mode mode, uint64_t key, uint64_t offset, const void *data, size_t size,
                           uint64_t *mismatch_offset)
{
    for (size_t position = 0; mode != VERIFY_OFF && position < size;) {
        struct pattern_fragment fragment = get_fragment(key, offset + position, size - position);
        const char *cursor = (const char *)data + position;
        if (!is_fragment_valid(mode, fragment, cursor)) {
            *mismatch_offset = offset + position + find_first_mismatch(fragment, cursor);
            return false;
        }
        position += fragment.size;
    }
    return true;
}
