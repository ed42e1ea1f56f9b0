// An LD_PRELOAD mock of a Lustre file system with four targets. Every file reports the striping that this process last
// set on a directory.
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/xattr.h>

// The attribute in 32-bit words: an 8-word lov_user_md_v1, then 6 words per stripe, the last being the target index.
constexpr int STRIPE_SIZE_WORD = 6;
constexpr int STRIPE_COUNT_WORD = 7;
constexpr int HEADER_WORDS = 8;
constexpr int WORDS_PER_STRIPE = 6;
constexpr int TARGET_COUNT = 4;

static uint32_t stripe_size = 1 << 20, stripe_count = 1;

int fsetxattr(int fd, const char *name, const void *value, size_t size, int flags)
{
    const uint32_t *words = value;
    if (fd < 0 || flags || strcmp(name, "lustre.lov") != 0 || size != HEADER_WORDS * sizeof *words ||
        words[0] != 0x0BD10BD0 || words[STRIPE_COUNT_WORD] >> 16 != 0xffff) {
        errno = EINVAL;
        return -1;
    }
    uint32_t count = words[STRIPE_COUNT_WORD] & 0xffff;
    stripe_size = words[STRIPE_SIZE_WORD] ?: 1 << 20;
    stripe_count = count > TARGET_COUNT ? TARGET_COUNT : count ?: 1;
    return 0;
}

ssize_t fgetxattr(int fd, const char *name, void *value, size_t size)
{
    if (fd < 0 || strcmp(name, "lustre.lov") != 0) {
        errno = ENODATA;
        return -1;
    }
    uint32_t words[HEADER_WORDS + TARGET_COUNT * WORDS_PER_STRIPE] = {0x0BD10BD0, 1, [STRIPE_SIZE_WORD] = stripe_size,
                                                                      stripe_count};
    for (uint32_t i = 0; i < stripe_count; i++)
        words[HEADER_WORDS + i * WORDS_PER_STRIPE + WORDS_PER_STRIPE - 1] = i;
    size_t length = (HEADER_WORDS + stripe_count * WORDS_PER_STRIPE) * sizeof *words;
    if (size >= length)
        memcpy(value, words, length);
    return (ssize_t)length;
}
