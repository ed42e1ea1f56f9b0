// The metadata hop of a check: a short measurement of create, stat and remove.
#include "check/hop.h"

[[nodiscard]] static bool check_metadata(struct check_context *check, const char *directory, struct error *err)
{
    static const char *const steps[][2] = {
        {"create", "create an empty file"}, {"stat", "stat a file"}, {"remove", "remove a file"}};
    struct sweep sweep = sweep_begin(check->session, registry_find_benchmark(TEST_META));
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(steps); i++) {
        check_begin_step(check, STEP_PLAIN, "%s", steps[i][1]);
        ok = check_measure_step(&sweep, SETTINGS("dir", directory, "time", check->low_load ? "0.1" : "0.4"),
                                SETTINGS("op", steps[i][0]), err);
    }
    return sweep_end(&sweep, ok, err);
}

const struct check_hop metadata_hop = {HOP_METADATA, .per_directory = true, .step_count = 3, .run = check_metadata};
