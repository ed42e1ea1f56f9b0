#include "workload/accelerator_search.h"

#include "base/memory.h"

#include <math.h>

static void update_bounds(struct accelerator_search *search, int64_t count, bool is_fed)
{
    bool is_repeated = count == search->starved_count;
    search->is_confirmed = is_repeated && !is_fed;
    if (is_fed)
        search->fed_count = count;
    if (is_fed && is_repeated) {
        search->starved_count = search->previous_starved_count;
        search->previous_starved_count = 0;
    } else if (!is_fed && !is_repeated) {
        search->previous_starved_count = search->starved_count;
        search->starved_count = count;
    }
}

int64_t search_add_trial(struct accelerator_search *search, int64_t count, double utilization, double busy_fraction)
{
    constexpr int MAX_PREDICTED_TRIALS = 8; // after which the search bisects, in case the prediction converges slowly
    update_bounds(search, count, utilization >= search->min_utilization);
    int64_t low = search->fed_count + 1, high = search->starved_count ? search->starved_count - 1 : search->max_count;
    if (low > high)
        return search->is_confirmed ? 0 : search->starved_count;

    // Saturated storage delivers the same rate to any count. Otherwise the workers' idle time bounds its headroom.
    bool predicts = ++search->trial_count <= MAX_PREDICTED_TRIALS;
    double next;
    if (predicts && utilization < 0.98)
        next = (double)count * utilization / search->min_utilization;
    else if (search->starved_count)
        next = (double)(low + high) / 2;
    else
        next = (double)count * CLAMP(1 / fmax(busy_fraction, 0.01), 2, 8);
    return CLAMP((int64_t)next, low, high);
}
