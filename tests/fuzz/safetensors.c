// Fuzzes a safetensors header, and the index of a sharded model.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char shard[] = "\x35\0\0\0\0\0\0\0{\"a\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}x";
    if (size > 0 && *data == '{') {
        fuzz_write_file("shard.safetensors", shard, sizeof shard - 1);
        RUN_IOHOP("model-load", fuzz_write_file("model.safetensors.index.json", data, size), "--dry-run");
    }
    RUN_IOHOP("model-load", fuzz_write_file("model.safetensors", data, size), "--dry-run");
    return 0;
}
