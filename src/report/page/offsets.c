// Plots file offset against time in one pass over a trace. A panel stores individual operations up to its limit, and
// an adaptive histogram beyond it.
#include "report/page/profile_plots.h"

#include "base/clock.h"
#include "report/page/bins.h"

#include <math.h>

// Limits for all panels combined, which keep the page under 10 MB.
constexpr int MAX_BINS = 400000;
constexpr int BINS_PER_OPERATION = 4;
constexpr int MAX_OPERATIONS = MAX_BINS / BINS_PER_OPERATION;

constexpr int MIN_PANEL_CALLS = 16; // a file needs this many calls to get its own panel
constexpr int MAX_FILE_PANELS = 4;
constexpr int MAX_PANELS = DIRECTION_COUNT + MAX_FILE_PANELS;

struct offset_plot_request {
    int64_t start_ns, duration_ns, offset, size, rank;
};

struct offset_plot_panel {
    uint32_t file; // NO_INDEX: all files except system files
    enum profile_direction direction;
    size_t request_count;
    struct offset_plot_request *requests; // nullptr after conversion to `histogram`
    struct adaptive_histogram histogram;  // unused until that conversion
};

struct offset_plot {
    const struct profile *profile;
    size_t panel_count;
    struct offset_plot_panel panels[MAX_PANELS];
};

// Selects panels for all reads, for all writes, and for the files with the most I/O time.
static void select_panels(struct offset_plot *plot)
{
    const struct profile *profile = plot->profile;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        plot->panels[plot->panel_count++] = (struct offset_plot_panel){NO_INDEX, direction};
    struct summary_rows files = profile_summarize_by_file(profile);
    for (const struct summary_row *row = files.rows; row < files.rows + files.count; row++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            bool has_panel = false;
            for (size_t i = 0; i < plot->panel_count; i++)
                has_panel |= plot->panels[i].file == row->index &&
                             plot->panels[i].direction == (enum profile_direction)direction;
            if (!has_panel && plot->panel_count < MAX_PANELS && layer_is_kernel_level(row->layer) &&
                row->usage.calls[direction] >= MIN_PANEL_CALLS && !profile->files[row->index].is_system)
                plot->panels[plot->panel_count++] = (struct offset_plot_panel){row->index, direction};
        }
    free(files.rows);
}

static void convert_to_histogram(struct offset_plot_panel *panel)
{
    panel->histogram = bins_create_histogram(MAX_BINS);
    for (size_t i = 0; i < panel->request_count; i++)
        bins_add_sample(&panel->histogram, panel->requests[i].start_ns, panel->requests[i].offset);
    free(panel->requests);
    panel->requests = nullptr;
}

static void add_operation(struct offset_plot_panel *panel, const struct profile *profile,
                          const struct profile_operation *operation)
{
    int64_t start = counter_clamp_to_zero(operation->start_ns);
    if (panel->request_count == MAX_OPERATIONS)
        convert_to_histogram(panel);
    if (panel->histogram.slots) {
        bins_add_sample(&panel->histogram, start, operation->offset);
        panel->request_count++;
    } else {
        *APPEND(panel->requests, panel->request_count) = (struct offset_plot_request){
            start, counter_clamp_to_zero(operation->end_ns - start), operation->offset,
            counter_clamp_to_zero(operation->size), profile->processes[operation->process].rank};
    }
}

static void collect_operations(const struct profile_operation *operations, size_t count, void *context)
{
    struct offset_plot *plot = context;
    for (const struct profile_operation *operation = operations; operation < operations + count; operation++) {
        if (operation->call > CALL_WRITE || operation->offset < 0 || operation->flags & CALL_FAILED ||
            !layer_is_kernel_level(operation->layer) || operation->file == NO_INDEX ||
            plot->profile->files[operation->file].is_system)
            continue;
        for (struct offset_plot_panel *panel = plot->panels; panel < plot->panels + plot->panel_count; panel++)
            if (panel->direction == (enum profile_direction)operation->call &&
                (panel->file == NO_INDEX || panel->file == operation->file))
                add_operation(panel, plot->profile, operation);
    }
}

// Hides empty panels, and an all-files panel if one file's panel has at least 99% of its requests.
static bool should_show_panel(const struct offset_plot *plot, const struct offset_plot_panel *panel)
{
    bool is_redundant = false;
    for (size_t i = DIRECTION_COUNT; panel->file == NO_INDEX && i < plot->panel_count; i++)
        is_redundant |= plot->panels[i].direction == panel->direction &&
                        plot->panels[i].request_count >= panel->request_count - panel->request_count / 100;
    return panel->request_count > 0 && !is_redundant;
}

static size_t count_required_bins(const struct offset_plot_panel *panel)
{
    return panel->requests ? panel->request_count * BINS_PER_OPERATION : panel->histogram.bin_count;
}

// Returns the largest per-panel limit for which the visible panels total at most MAX_BINS (max-min fair allocation).
static size_t compute_panel_bin_limit(const struct offset_plot *plot, const bool *visible)
{
    size_t low = 1, high = MAX_BINS;
    while (low < high) {
        size_t limit = (low + high + 1) / 2, total = 0;
        for (size_t i = 0; i < plot->panel_count; i++)
            total += visible[i] ? MIN(count_required_bins(&plot->panels[i]), limit) : 0;
        if (total <= MAX_BINS)
            low = limit;
        else
            high = limit - 1;
    }
    return low;
}

static int compare_start_times(const void *left, const void *right)
{
    const struct offset_plot_request *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

static void append_requests(struct chart_panel *description, struct offset_plot_panel *panel)
{
    qsort(panel->requests, panel->request_count, sizeof *panel->requests, compare_start_times);
    int64_t previous_start_ns = 0;
    for (const struct offset_plot_request *request = panel->requests; request < panel->requests + panel->request_count;
         request++) {
        const int64_t fields[] = {request->start_ns - previous_start_ns, request->duration_ns, request->offset,
                                  request->size, request->rank};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            panel_append_number(description, fields[i]);
        previous_start_ns = request->start_ns;
    }
}

static void append_histogram_bins(struct chart_panel *description, struct adaptive_histogram *histogram,
                                  size_t max_bins)
{
    bins_finalize_histogram(histogram, max_bins);
    for (const struct histogram_bin *bin = histogram->slots; bin < histogram->slots + histogram->bin_count; bin++)
        panel_append_bin(description, bin_get_column(bin), bin_get_row(bin), bin->sample_count);
    description->binSize = (struct number_range){exp2(histogram->shift[0]) / NS_PER_S, exp2(histogram->shift[1])};
}

static void add_offset_panel(struct chart *chart, const struct profile *profile, struct offset_plot_panel *panel,
                             size_t max_bins)
{
    const char *title = text_intern_format("%s %s", panel->direction == DIRECTION_READ ? "Reads of" : "Writes to",
                                           panel->file == NO_INDEX ? "all files" : profile->files[panel->file].path);
    struct chart_panel *description =
        chart_add_panel(chart, PANEL_DENSITY, title, axis_create_run_time(profile), axis_create("Offset", AXIS_BYTES));
    description->value = axis_create("Operations per bin", AXIS_COUNT);
    if (panel->requests && count_required_bins(panel) > max_bins)
        convert_to_histogram(panel);
    if (panel->requests) {
        append_requests(description, panel);
        return;
    }
    append_histogram_bins(description, &panel->histogram, max_bins);
    chart_append_caption(chart,
                         "A page stores at most %d individual operations, so panels with more are binned and "
                         "zoom only to the bin resolution.",
                         MAX_OPERATIONS);
}

bool plot_trace_offsets(const struct profile *profile, struct chart *chart, struct error *err)
{
    struct offset_plot plot = {profile};
    if (profile->trace.visit)
        select_panels(&plot);
    bool ok = profile_visit_trace(profile, collect_operations, &plot, err);
    *chart = (struct chart){"Offset against time",
                            "Requests that reached the kernel. A rising line indicates sequential access; "
                            "scattered points indicate random access."};
    bool visible[MAX_PANELS] = {};
    for (size_t i = 0; i < plot.panel_count; i++)
        visible[i] = ok && should_show_panel(&plot, &plot.panels[i]);
    size_t max_bins = compute_panel_bin_limit(&plot, visible);
    for (size_t i = 0; i < plot.panel_count; i++) {
        if (visible[i])
            add_offset_panel(chart, profile, &plot.panels[i], max_bins);
        free(plot.panels[i].requests);
        free(plot.panels[i].histogram.slots);
    }
    return ok;
}
