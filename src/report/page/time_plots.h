// Charts of where a profiled run's time went. They are empty if that is not known.
#pragma once

#include "profile/time_breakdown.h"
#include "report/page/chart.h"

struct chart plot_time_breakdown(const struct profile *profile, const struct time_breakdown *breakdown);
struct chart plot_time_shares(const struct profile *profile, const struct time_breakdown *breakdown);
