// Fuzzes the parsers of Zarr metadata and of a Parquet footer.
#include "fuzz.h"

#include "profile/arrays.h"
#include "profile/native/array_metadata.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE uint8_t *exact_size_copy = memcpy(xcalloc(size, 1), data, size); // so that ASan detects overreads
    AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    struct profile_array array = {};
    bool is_parsed = array_metadata_parse_zarr(text, &array.layout) ||
                     array_metadata_parse_parquet(exact_size_copy, size, (int64_t)size, &array.layout);
    if (is_parsed && array_is_valid(&array))
        print_notice("%g chunks", array_count_chunks(&array.layout));
    return 0;
}
