#include "report/page/time_plots.h"

#include "base/memory.h"
#include "profile/sample_summary.h"
#include "report/page/profile_plots.h"
#include "report/time_tables.h"

#include <math.h>

constexpr int MAX_PLOTTED_LINES = 8;
constexpr int MIN_INTERVAL_COUNT = 8;
constexpr int MAX_INTERVAL_COUNT = 100;
constexpr int SAMPLES_PER_INTERVAL = 4;

static bool is_plotted_category(const struct profile *profile, const struct time_breakdown *breakdown,
                                enum time_category category)
{
    return breakdown->seconds[category] > counter_convert_to_seconds(profile->run_ns) / 200;
}

// The palette's last color resembles that of I/O calls, so the common TIME_OTHER_WAIT exchanges it for gray.
static struct chart_series *add_category_series(struct chart_panel *panel, enum time_category category)
{
    size_t color_index = category == TIME_OTHER_WAIT           ? TIME_COMMUNICATION_WAIT
                         : category == TIME_COMMUNICATION_WAIT ? TIME_OTHER_WAIT
                                                               : category;
    return panel_add_series(panel, time_category_get_title(category), color_index);
}

struct chart plot_time_breakdown(const struct profile *profile, const struct time_breakdown *breakdown)
{
    struct chart chart = {"Where the time went",
                          "The run, and the lines of the program that take most of it. Other threads and processes "
                          "count while the main thread waits for them."};
    if (!breakdown->is_known || !profile->run_ns)
        return chart;
    struct chart_panel *panel =
        chart_add_panel(&chart, PANEL_STACKED_BARS, "", axis_create("", AXIS_COUNT), axis_create("Time", AXIS_SECONDS));
    AUTO_SAMPLE_ROWS lines = samples_summarize_by_line(profile, breakdown->rank);
    size_t line_count = 0;
    axis_add_category(&panel->x, "whole run");
    while (line_count < MIN(lines.count, MAX_PLOTTED_LINES) &&
           lines.rows[line_count].total_seconds > counter_convert_to_seconds(profile->run_ns) / 100)
        axis_add_category(&panel->x, lines.rows[line_count++].label);
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++) {
        if (!is_plotted_category(profile, breakdown, category))
            continue;
        struct chart_series *series = add_category_series(panel, category);
        series_add_data_point(series, 0, breakdown->seconds[category]);
        for (size_t i = 0; i < line_count; i++)
            if (lines.rows[i].seconds[category] > 0)
                series_add_data_point(series, (double)i + 1, lines.rows[i].seconds[category]);
    }
    return chart;
}

// `start` and `end` are in units of intervals.
static void spread_sample(double (*seconds)[TIME_CATEGORY_COUNT], size_t interval_count,
                          const struct profile_sample *sample, double start, double end)
{
    for (size_t i = (size_t)CLAMP(start, 0, (double)interval_count); i < interval_count && (double)i < end; i++)
        seconds[i][sample_get_category(sample)] += counter_convert_to_seconds(sample->critical_ns) *
                                                   (fmin(end, (double)i + 1) - fmax(start, (double)i)) / (end - start);
}

struct chart plot_time_shares(const struct profile *profile, const struct time_breakdown *breakdown)
{
    struct chart chart = {"Activity over time", "The share of the sampled time in each interval."};
    size_t sample_count = 0;
    for (size_t i = 0; i < profile->sample_count; i++)
        sample_count += sample_is_critical(profile, &profile->samples[i], breakdown->rank);
    size_t interval_count = MIN(sample_count / SAMPLES_PER_INTERVAL, MAX_INTERVAL_COUNT);
    if (interval_count < MIN_INTERVAL_COUNT || !profile->run_ns)
        return chart;

    double seconds[MAX_INTERVAL_COUNT][TIME_CATEGORY_COUNT] = {}, totals[MAX_INTERVAL_COUNT] = {};
    double interval_ns = (double)profile->run_ns / (double)interval_count;
    for (const struct profile_sample *sample = profile->samples; sample < profile->samples + profile->sample_count;
         sample++)
        if (sample_is_critical(profile, sample, breakdown->rank))
            spread_sample(seconds, interval_count, sample, (double)sample->start_ns / interval_ns,
                          ((double)sample->start_ns + (double)sample->ns) / interval_ns);
    for (size_t i = 0; i < interval_count; i++)
        for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
            totals[i] += seconds[i][category];

    struct chart_panel *panel =
        chart_add_panel(&chart, PANEL_CURVES, "", axis_create_run_time(profile), axis_create("Share", AXIS_PERCENT));
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++) {
        if (!is_plotted_category(profile, breakdown, category))
            continue;
        struct chart_series *series = add_category_series(panel, category);
        for (size_t i = 0; i < interval_count; i++)
            series_add_data_point(series, ((double)i + 0.5) * interval_ns / NS_PER_S,
                                  totals[i] > 0 ? 100 * seconds[i][category] / totals[i] : NAN);
    }
    return chart;
}
