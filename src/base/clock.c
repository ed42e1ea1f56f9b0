#include "base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

uint64_t clock_cycle_scale;

#ifdef __x86_64__
// The kernel selects the TSC as its clock source only while it has a constant rate and is synchronized across CPUs.
static bool is_tsc_clocksource()
{
    char source[8] = "";
    // Not fopen(), which allocates: the recorder runs this code inside the program's allocator.
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_tsc = read(fd, source, sizeof source - 1) > 0 && !strcmp(source, "tsc\n");
    close(fd);
    return is_tsc;
}

struct clock_sample {
    uint64_t ns, cycles;
};

// Reads both clocks together. Keeps the attempt with the smallest spread, in case one was preempted.
static struct clock_sample sample_clocks()
{
    struct clock_sample best = {};
    uint64_t min_spread = UINT64_MAX;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t before = __builtin_ia32_rdtsc(), ns = clock_get_ns();
        uint64_t spread = __builtin_ia32_rdtsc() - before;
        if (spread < min_spread) {
            min_spread = spread;
            best = (struct clock_sample){ns, before + spread / 2};
        }
    }
    return best;
}

void clock_calibrate_tsc()
{
    if (clock_cycle_scale || !is_tsc_clocksource())
        return;
    struct clock_sample first = sample_clocks(), last;
    do
        last = sample_clocks();
    while (last.ns - first.ns < 200000);
    clock_cycle_scale = (uint64_t)(0x1p32 * (double)(last.ns - first.ns) / (double)(last.cycles - first.cycles));
}
#else
void clock_calibrate_tsc()
{
}
#endif

void clock_sleep_seconds(double seconds)
{
    time_t integer_seconds = (time_t)seconds;
    nanosleep(&(struct timespec){integer_seconds, (long)((seconds - (double)integer_seconds) * NS_PER_S)}, nullptr);
}
