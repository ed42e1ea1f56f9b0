// Probes 50 missing paths on every use of a module.
#include "injected.h"

static void run_workload(bool repaired, long lookup_count)
{
    for (long i = 0; i < (repaired ? 50 : lookup_count); i++) {
        char name[32];
        snprintf(name, sizeof name, "module.%ld.so", i % 50);
        CHECK(open(name, O_RDONLY) < 0); // injected fault
    }
}
