// What a finding that is priced from samples tells what-if about its fix. A member that does not apply is zero.
#pragma once

struct fix_facts {
    const char *change;  // the first fix that the advice gives: "a chunk cache of 16 MiB"
    double work_seconds; // the part of the run spent in all the work that the fix shrinks; at least the finding's price

    // The bytes processed (decompressed or read, or of all checkpoints), as recorded and with the fix.
    double recorded_bytes, fixed_bytes;

    // The number of chunks, or of loader workers, as recorded and with the fix.
    double recorded_count, fixed_count;

    bool packs_files; // a loader's fix is to read the files of `finding.calls` from shards
};
