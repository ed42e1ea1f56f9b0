// Adds mutate_text() to libFuzzer's mutations, most of which would only produce syntax errors in text input.
#include "mutate.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                                              unsigned seed)
{
    uint64_t state = seed;
    return seed % 4 && size > 0 && !memchr(data, 0, size) ? mutate_text(data, size, capacity, &state)
                                                          : LLVMFuzzerMutate(data, size, capacity);
}
