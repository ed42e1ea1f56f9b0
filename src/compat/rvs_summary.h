// The table that ends an RVS run, from which acceptance scripts take each action's verdict.
#pragma once

#include "compat/rvs_config.h"
#include "machine/device.h"

struct rvs_outcome {
    const struct rvs_action *action;
    bool has_passed;
};

struct rvs_outcome_list {
    LIST_MEMBERS(struct rvs_outcome);
};

void rvs_print_summary(const struct rvs_outcome_list *outcomes, const struct device_list *devices);
