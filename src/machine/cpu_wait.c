#include "machine/cpu_wait.h"

#include "base/clock.h"
#include "base/memory.h"
#include "machine/sysfs.h"

#include <math.h>
#include <unistd.h>

// Parses the first `count` numbers of `text`, which may be nullptr, and frees it. A missing number is 0.
static void parse_and_free_numbers(char *text, double *numbers, int count)
{
    char *position = text;
    for (int i = 0; i < count; i++)
        numbers[i] = text ? strtod(position, &position) : 0;
    free(text);
}

struct cpu_wait_counters cpu_wait_read_counters()
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, TICK_FIELD_COUNT };
    enum { RUNNING_NS, RUN_QUEUE_NS, SCHEDSTAT_FIELD_COUNT };
    double ticks[TICK_FIELD_COUNT], schedstat[SCHEDSTAT_FIELD_COUNT], pressure_us;
    parse_and_free_numbers(sysfs_read_field("cpu", "/proc/stat"), ticks, TICK_FIELD_COUNT);
    parse_and_free_numbers(sysfs_read_line("/proc/self/schedstat"), schedstat, SCHEDSTAT_FIELD_COUNT);
    parse_and_free_numbers(sysfs_read_field("total=", "/proc/pressure/cpu"), &pressure_us, 1);
    double ticks_per_s = (double)sysconf(_SC_CLK_TCK);
    return (struct cpu_wait_counters){
        .wall = (double)clock_get_ns() / NS_PER_S,
        .run_queue = schedstat[RUN_QUEUE_NS] / NS_PER_S,
        .pressure = pressure_us / 1e6,
        .busy = (ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFT_IRQ]) / ticks_per_s,
        .steal = ticks[STEAL] / ticks_per_s,
    };
}

double cpu_wait_compute_fraction(const struct cpu_wait_counters *start)
{
    struct cpu_wait_counters end = cpu_wait_read_counters();
    double seconds = end.wall - start->wall, steal_seconds = end.steal - start->steal;
    double queued_fraction = fmax(end.run_queue - start->run_queue, end.pressure - start->pressure) / seconds;
    double stolen_fraction = steal_seconds / fmax(seconds, end.busy - start->busy + steal_seconds);
    return CLAMP(queued_fraction + stolen_fraction, 0, 1);
}
