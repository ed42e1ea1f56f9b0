// The latency statistics of a point, as verdicts and reports use them.
#pragma once

#include "measure/record.h"

enum latency_statistic : uint8_t { LATENCY_MEAN, LATENCY_P50, LATENCY_P90, LATENCY_P99, LATENCY_P999, LATENCY_MAX };

// The member's name in `latency_ns`.
const char *latency_get_name(enum latency_statistic statistic);

// The mean counts as the median.
double latency_get_quantile(enum latency_statistic statistic);

// If the rate fell during the point, the estimate for the requests after the fall. NAN if absent.
double latency_get_sustained_ns(const struct point *point, enum latency_statistic statistic);
