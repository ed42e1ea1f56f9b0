// An LD_PRELOAD mock of a progressive file layout, for the recorder's raw system calls. Every file has one stripe below
// 1 MiB and eight above, and the second component is instantiated once the file extends into it.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

constexpr int BOUNDARY = 1 << 20;

// Sizes in 32-bit words of lov_comp_md_v1, lov_comp_md_entry_v1, lov_user_md_v1 and lov_user_ost_data_v1.
enum { COMPOSITE_WORDS = 8, ENTRY_WORDS = 12, PLAIN_WORDS = 8, STRIPE_WORDS = 6 };

static long encode_layout(void *attribute, off_t file_size)
{
    uint32_t words[128] = {0x0BD60BD0, [3] = 2 << 16}, length = COMPOSITE_WORDS + 2 * ENTRY_WORDS;
    for (size_t component = 0; component < 2; component++) {
        uint32_t stripe_count = component ? 8 : 1, object_count = !component || file_size > BOUNDARY ? stripe_count : 0;
        uint32_t plain_length = PLAIN_WORDS + object_count * STRIPE_WORDS, *plain = words + length;
        uint32_t entry[] = {component + 1,
                            object_count ? 0x10 : 0,
                            component ? BOUNDARY : 0,
                            0,
                            component ? UINT32_MAX : BOUNDARY,
                            component ? UINT32_MAX : 0,
                            4 * length,
                            4 * plain_length};
        memcpy(words + COMPOSITE_WORDS + component * ENTRY_WORDS, entry, sizeof entry);
        memcpy(plain, (uint32_t[]){0x0BD10BD0, 1, [6] = BOUNDARY, stripe_count}, PLAIN_WORDS * sizeof *words);
        for (uint32_t i = 0; i < object_count; i++)
            plain[PLAIN_WORDS + (i + 1) * STRIPE_WORDS - 1] = i;
        length += plain_length;
    }
    words[1] = 4 * length;
    memcpy(attribute, words, words[1]);
    return words[1];
}

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    static long (*real_syscall)(long, ...);
    real_syscall = real_syscall ?: (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    struct stat status;
    if (number == SYS_fgetxattr && !strcmp((const char *)b, "lustre.lov") && !real_syscall(SYS_fstat, a, &status))
        return encode_layout((void *)c, status.st_size);
    long result = real_syscall(number, a, b, c, d, e, f);
    if (number == SYS_fstatfs && !result)
        ((struct statfs *)b)->f_type = 0x0BD00BD0;
    return result;
}
