// fuzz-NAME RUNS SEED_FILE...: drives a libFuzzer target without libFuzzer, on deterministic mutations of the seeds.
#include "../fuzz.h"
#include "mutate.h"

#include "base/random.h"

constexpr int MAX_SEED_BYTES = 1 << 20;

int main(int argc, char **argv)
{
    static uint8_t seed[MAX_SEED_BYTES], data[MAX_SEED_BYTES];
    uint64_t state = 1;
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "re");
        size_t seed_size = file ? fread(seed, 1, sizeof seed, file) : 0;
        if (!file || fclose(file) || !seed_size)
            return EXIT_USAGE;
        bool is_text = !memchr(seed, 0, seed_size);
        LLVMFuzzerTestOneInput(seed, seed_size);
        for (long run = strtol(argv[1], nullptr, 10); run > 0; run--) {
            size_t size = seed_size;
            memcpy(data, seed, size);
            for (uint64_t mutation_count = 1 + random_next_below(&state, 4); mutation_count > 0 && size > 0;
                 mutation_count--)
                size = is_text && run % 8 ? mutate_text(data, size, sizeof data, &state)
                                          : mutate_bytes(data, size, &state);
            LLVMFuzzerTestOneInput(data, size);
        }
    }
    return EXIT_OK;
}
