#include "measure/benchmark.h"

#include "machine/affinity.h"

#include <math.h>

#define FIELD(name) offsetof(struct measure_params, name)

const struct option_spec measure_option_table[] = {
    {"time", OPTION_SECONDS, FIELD(time), "Measure each point for this duration, instead of until steady state",
     .sweepable = true, .min = 0.001, .max = 30 * 86400},
    {"repeat", OPTION_COUNT, FIELD(repeat), "Measure exactly this many passes, instead of until steady state",
     .sweepable = true, .min = 1, .max = 1e9},
    {"time-limit", OPTION_SECONDS, FIELD(time_limit), "Maximum time to wait for steady state", .unrecorded = true,
     .min = 0.001, .max = 30 * 86400},
    {"verify", OPTION_CHOICE, FIELD(verify), "How much of the data to verify", .sweepable = true,
     .default_text = "sample", .choices = CHOICES("sample", "full", "off")},
    {"numa", OPTION_COUNT, FIELD(numa), "Bind the threads and their buffers to this NUMA node", .sweepable = true,
     .max = MAX_NUMA_NODES - 1, .value_name = "NODE"},
    {},
};

struct stopping_rule measure_get_stopping_rule(const struct measure_params *params, struct stopping_rule default_rule)
{
    if (params->repeat > 0)
        return (struct stopping_rule){.pass_count = params->repeat};
    if (params->time > 0)
        return (struct stopping_rule){fmin(default_rule.warm_up_seconds, params->time / 4), params->time, params->time};
    if (params->time_limit > 0) {
        default_rule.max_seconds = default_rule.extended_max_seconds = params->time_limit;
        default_rule.min_seconds = fmin(default_rule.min_seconds, default_rule.max_seconds);
    }
    return default_rule;
}
