// Calls stat on its input before every step.
#include "injected.h"

#include <sys/stat.h>

static void run_workload(bool repaired, long step_count)
{
    struct stat status;
    for (long step = 0; step < (repaired ? 1 : step_count); step++)
        CHECK(stat("input", &status) == 0); // injected fault
}
