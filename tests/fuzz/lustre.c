// Fuzzes both decoders of a Lustre file layout: the one for points and the one for profiles.
#include "fuzz.h"

#include "profile/native/read_internal.h"
#include "storage/lustre.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE void *exact_size_copy = memcpy(xcalloc(size, 1), data, size); // so that ASan detects overreads
    struct striping_record record = {};
    (void)lustre_decode_striping(exact_size_copy, size, &record);
    struct profile *profile = profile_create("input");
    const struct profile_striping *striping = striping_decode_attribute(profile, exact_size_copy, size, INT64_MAX);
    print_notice("%zu components, %d stripes", record.components.count, striping ? (int)striping->stripe_count : 0);
    schema_clear_object(&striping_record_schema, &record);
    profile_free(profile);
    return 0;
}
