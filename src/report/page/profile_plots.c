#include "report/page/profile_plots.h"

#include "base/clock.h"
#include "report/profile_cells.h"

static const char *const direction_titles[] = {"reads", "writes"};

static struct chart_panel *add_bar_panel(struct chart *chart, enum panel_kind kind, const char *title,
                                         const char *y_title, enum axis_unit y_unit)
{
    return chart_add_panel(chart, kind, title, axis_create("", AXIS_COUNT), axis_create(y_title, y_unit));
}

struct chart_axis axis_create_run_time(const struct profile *profile)
{
    int64_t start_ns = profile->part.start_ns;
    return axis_create(start_ns ? text_intern_format("Time after %s", cell_format_duration_ns(start_ns).text) : "Time",
                       AXIS_SECONDS);
}

// Adds `value`, if positive, to the series with `color_index`, creating that series on first use.
static void add_bar_value(struct chart_panel *panel, size_t color_index, const char *name, size_t x, double value)
{
    struct chart_series *found = nullptr;
    LIST_FOR_EACH(&panel->series, series)
        found = series->colorIndex == (int64_t)color_index ? series : found;
    if (value > 0)
        series_add_data_point(found ?: panel_add_series(panel, name, color_index), (double)x, value);
}

struct chart plot_layer_times(const struct profile_summary *summary)
{
    static const char *const names[] = {"reading", "writing", "syncing", "metadata"};
    static const enum profile_counter counters[] = {COUNTER_READ_NS, COUNTER_WRITE_NS, COUNTER_SYNC_NS,
                                                    COUNTER_META_NS};
    struct chart chart = {"Time by layer",
                          "A layer's time includes that of the layers beneath it; posix and stdio do not overlap."};
    struct chart_panel *panel = nullptr;
    for (enum profile_layer layer = LAYER_COUNT; layer-- > 0;) {
        const struct profile_counters *layer_counters = &summary->layers[layer].counters;
        if (counters_get_total_ns(layer_counters) <= 0)
            continue;
        panel = panel ?: add_bar_panel(&chart, PANEL_STACKED_BARS, "", "Time in calls, all processes", AXIS_SECONDS);
        size_t x = axis_add_category(&panel->x, layer_get_name(layer));
        for (size_t i = 0; i < COUNT_OF(counters); i++)
            add_bar_value(panel, i, names[i], x, (double)layer_counters->values[counters[i]] / NS_PER_S);
    }
    return chart;
}

struct chart plot_call_counts(const struct profile_summary *summary)
{
    static const enum profile_counter counters[] = {COUNTER_READS,    COUNTER_WRITES, COUNTER_OPENS,   COUNTER_STATS,
                                                    COUNTER_SEEKS,    COUNTER_SYNCS,  COUNTER_FLUSHES, COUNTER_MAPS,
                                                    COUNTER_LISTINGS, COUNTER_MKDIRS, COUNTER_RENAMES, COUNTER_UNLINKS,
                                                    COUNTER_FAILURES};
    struct chart chart = {"Calls"};
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++) {
        struct chart_panel *panel = nullptr;
        for (size_t i = 0; i < COUNT_OF(counters); i++) {
            int64_t count = summary->layers[layer].counters.values[counters[i]];
            if (count <= 0)
                continue;
            panel = panel ?: add_bar_panel(&chart, PANEL_HORIZONTAL_BARS, layer_get_name(layer), "Calls", AXIS_COUNT);
            add_bar_value(panel, 0, "", axis_add_category(&panel->x, counter_get_name(counters[i])), (double)count);
        }
    }
    return chart;
}

// A source without strided and random counters may still count forward accesses.
static void add_access_pattern_bar(struct chart_panel *panel, size_t x, const int64_t *values)
{
    double one_percent = (double)values[COUNTER_READS] / 100, consecutive = (double)values[COUNTER_CONSECUTIVE_READS];
    add_bar_value(panel, 0, "consecutive", x, consecutive / one_percent);
    if (values[COUNTER_RANDOM_READS] != ABSENT) {
        add_bar_value(panel, 1, "strided", x, (double)values[COUNTER_STRIDED_READS] / one_percent);
        add_bar_value(panel, 3, "random", x, (double)values[COUNTER_RANDOM_READS] / one_percent);
    } else if (values[COUNTER_FORWARD_READS] != ABSENT) {
        add_bar_value(panel, 2, "forward seek", x, ((double)values[COUNTER_FORWARD_READS] - consecutive) / one_percent);
        add_bar_value(panel, 5, "first request or backward seek", x,
                      100 - (double)values[COUNTER_FORWARD_READS] / one_percent);
    }
}

struct chart plot_access_patterns(const struct profile_summary *summary)
{
    struct chart chart = {"Access pattern",
                          "The offset of each request relative to the previous request to the same file."};
    struct chart_panel *panel = nullptr;
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            const int64_t *values = summary->layers[layer].counters.values + direction;
            if (values[COUNTER_READS] <= 0 || values[COUNTER_CONSECUTIVE_READS] == ABSENT)
                continue;
            panel = panel ?: add_bar_panel(&chart, PANEL_STACKED_BARS, "", "Percentage of requests", AXIS_PERCENT);
            const char *name = text_intern_format("%s %s", layer_get_name(layer), direction_titles[direction]);
            add_access_pattern_bar(panel, axis_add_category(&panel->x, name), values);
        }
    return chart;
}

// Merges the read and write size histograms in ascending order of size.
static void add_size_panel(struct chart *chart, const struct profile *profile, enum profile_layer layer)
{
    size_t counts[DIRECTION_COUNT], indices[DIRECTION_COUNT] = {};
    AUTO_FREE struct profile_bin *reads =
        records_build_histogram(profile->records, profile->record_count, layer, BIN_READ_SIZE, &counts[DIRECTION_READ]);
    AUTO_FREE struct profile_bin *writes = records_build_histogram(profile->records, profile->record_count, layer,
                                                                   BIN_WRITE_SIZE, &counts[DIRECTION_WRITE]);
    const struct profile_bin *const bins[] = {reads, writes}, *previous = nullptr;
    struct chart_panel *panel = nullptr;
    for (size_t x = 0; indices[0] < counts[0] || indices[1] < counts[1];) {
        int direction =
            indices[0] == counts[0] || (indices[1] < counts[1] && writes[indices[1]].min < reads[indices[0]].min);
        const struct profile_bin *bin = &bins[direction][indices[direction]++];
        if (bin->count <= 0)
            continue;
        panel = panel ?: add_bar_panel(chart, PANEL_HORIZONTAL_BARS, layer_get_name(layer), "Requests", AXIS_COUNT);
        if (!previous || previous->min != bin->min)
            x = axis_add_category(&panel->x, cell_format_bin_range(bin, cell_format_bytes));
        add_bar_value(panel, direction, direction_titles[direction], x, (double)bin->count);
        previous = bin;
    }
}

struct chart plot_request_sizes(const struct profile *profile)
{
    struct chart chart = {"Request sizes"};
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        add_size_panel(&chart, profile, layer);
    return chart;
}

struct chart plot_bytes_by_mount(const struct profile *profile)
{
    constexpr int MAX_MOUNTS = 30;
    size_t mount_count = profile->mount_count; // an extra row sums files with no mount or beyond MAX_MOUNTS
    AUTO_FREE double (*bytes)[DIRECTION_COUNT] = xcalloc(mount_count + 1, sizeof *bytes);
    for (const struct profile_record *record = profile->records; record < profile->records + profile->record_count;
         record++)
        for (int direction = 0; layer_is_kernel_level(record->layer) && direction < DIRECTION_COUNT; direction++)
            bytes[MIN(profile->files[record->file].mount, mount_count)][direction] +=
                (double)counter_clamp_to_zero(record_get_counter(record, COUNTER_BYTES_READ + direction));

    struct chart chart = {"Bytes by file system"};
    struct chart_panel *panel = nullptr;
    for (size_t i = 0, shown_count = 0; i <= mount_count; i++) {
        if (bytes[i][0] + bytes[i][1] == 0)
            continue;
        if (i < mount_count && shown_count++ >= MAX_MOUNTS) {
            bytes[mount_count][0] += bytes[i][0];
            bytes[mount_count][1] += bytes[i][1];
            continue;
        }
        panel = panel ?: add_bar_panel(&chart, PANEL_HORIZONTAL_BARS, "", "Bytes", AXIS_BYTES);
        const char *name =
            i < mount_count ? text_intern_format("%s (%s)", profile->mounts[i].path, profile->mounts[i].type) : "other";
        size_t x = axis_add_category(&panel->x, name);
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            add_bar_value(panel, direction, direction_titles[direction], x, bytes[i][direction]);
    }
    return chart;
}
