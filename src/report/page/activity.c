// Heat maps of bytes transferred by rank and time, one for each layer and direction.
#include "report/page/profile_plots.h"

#include "base/clock.h"

#include <math.h>

constexpr int TIME_BIN_COUNT = 200;
constexpr int MAX_ROWS = 256;
constexpr int MAX_PANELS = 4;

struct activity_heat_map {
    const struct profile *profile;
    bool by_process; // rows are processes, since the program has no ranks
    size_t member_count, members_per_row, row_count;
    double column_ns;
    double *bytes[LAYER_COUNT][DIRECTION_COUNT]; // row-major; nullptr while empty. Stdio is added to POSIX.
};

// Bytes that a range of processes transferred, assumed uniform between `start_ns` and `end_ns`.
struct activity_interval {
    enum profile_layer layer;
    enum profile_direction direction;
    uint32_t process, process_count;
    int64_t start_ns, end_ns, bytes;
};

static size_t get_process_row(const struct activity_heat_map *map, uint32_t process)
{
    return (map->by_process ? process : (size_t)map->profile->processes[process].rank) / map->members_per_row;
}

static void distribute_bytes(struct activity_heat_map *map, struct activity_interval interval)
{
    if (interval.bytes <= 0 || interval.start_ns < 0)
        return;
    double **grid =
        &map->bytes[layer_is_kernel_level(interval.layer) ? LAYER_POSIX : interval.layer][interval.direction];
    *grid = *grid ?: xcalloc(map->row_count * TIME_BIN_COUNT, sizeof **grid);
    double start_column = fmin((double)interval.start_ns / map->column_ns, TIME_BIN_COUNT - 1e-6);
    double end_column = CLAMP((double)interval.end_ns / map->column_ns, start_column + 1e-7, TIME_BIN_COUNT);
    size_t first_row = get_process_row(map, interval.process),
           last_row = MAX(first_row, get_process_row(map, interval.process + interval.process_count - 1));
    double bytes_per_cell = (double)interval.bytes / (double)(last_row - first_row + 1) / (end_column - start_column);
    for (size_t row = first_row; row <= last_row; row++)
        for (int column = (int)start_column; column < end_column; column++)
            (*grid)[row * TIME_BIN_COUNT + column] +=
                bytes_per_cell * (fmin(end_column, column + 1) - fmax(start_column, column));
}

static void distribute_timeline_bytes(struct activity_heat_map *map)
{
    const struct profile *profile = map->profile;
    for (size_t i = 0; i < profile->timeline_count; i++) {
        const struct profile_activity *activity = &profile->timeline[i];
        if (activity->call <= CALL_WRITE)
            distribute_bytes(map, (struct activity_interval){activity->layer, (enum profile_direction)activity->call,
                                                             activity->process, 1, activity->start_ns, activity->end_ns,
                                                             activity->bytes});
    }
}

// A record shared by many ranks has a per-rank byte count only for its slowest rank.
static void distribute_record_bytes(struct activity_heat_map *map, const struct profile_record *record,
                                    enum profile_direction direction)
{
    struct activity_interval all_ranks = {record->layer,
                                          direction,
                                          record->process,
                                          record->process_count,
                                          record_get_counter(record, COUNTER_FIRST_READ_NS + direction),
                                          record_get_counter(record, COUNTER_LAST_READ_NS + direction),
                                          record_get_counter(record, COUNTER_BYTES_READ + direction)};
    int64_t rank = record_get_counter(record, COUNTER_SLOWEST_RANK);
    double slowest_fraction =
        (double)record_get_counter(record, COUNTER_SLOWEST_RANK_BYTES) / (double)record_get_total_bytes(record);
    if (rank >= 0 && rank < record->process_count && slowest_fraction > 2.0 / record->process_count &&
        slowest_fraction <= 1) {
        struct activity_interval slowest = all_ranks;
        slowest.process += rank;
        slowest.process_count = 1;
        slowest.bytes = (int64_t)(slowest_fraction * (double)MIN(all_ranks.bytes, INT64_MAX / 2));
        all_ranks.bytes -= slowest.bytes;
        distribute_bytes(map, slowest);
    }
    distribute_bytes(map, all_ranks);
}

static void add_heat_map_panel(struct chart *chart, const struct activity_heat_map *map, enum profile_layer layer,
                               enum profile_direction direction)
{
    const char *title = text_intern_format("%s, %s", direction == DIRECTION_READ ? "Reads" : "Writes",
                                           layer == LAYER_POSIX ? "posix and stdio" : layer_get_name(layer));
    struct chart_panel *panel = chart_add_panel(chart, PANEL_DENSITY, title, axis_create_run_time(map->profile),
                                                axis_create(map->by_process ? "Process" : "Rank", AXIS_COUNT));
    panel->value = axis_create("Bytes per bin", AXIS_BYTES);
    panel->binSize = (struct number_range){map->column_ns / NS_PER_S, (double)map->members_per_row};
    panel->extent =
        (struct chart_extent){{0, TIME_BIN_COUNT * map->column_ns / NS_PER_S}, {0, (double)map->member_count}};
    // The rounding remainder carries to the next cell, which keeps low rates visible and preserves the total.
    double remainder_bytes = 0;
    for (size_t column = 0; column < TIME_BIN_COUNT; column++)
        for (size_t row = 0; row < map->row_count; row++) {
            double bytes = fmin(map->bytes[layer][direction][row * TIME_BIN_COUNT + column], 0x1p62),
                   rounded_bytes = round(remainder_bytes + bytes);
            remainder_bytes += bytes - rounded_bytes;
            if (rounded_bytes > 0)
                panel_append_bin(panel, column, row, (uint64_t)rounded_bytes);
        }
}

// Older logs round the run time to seconds, so calls may end after `run_ns`.
static int64_t find_end_time_ns(const struct profile *profile)
{
    int64_t end_ns = MAX(profile->run_ns, TIME_BIN_COUNT);
    for (size_t i = 0; i < profile->record_count; i++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            end_ns = MAX(end_ns, record_get_counter(&profile->records[i], COUNTER_LAST_READ_NS + direction));
    return end_ns;
}

struct chart plot_activity_heat_maps(const struct profile *profile)
{
    struct activity_heat_map map = {profile, profile->rank_count <= 1};
    map.member_count = MAX(map.by_process ? profile->process_count : (size_t)profile->rank_count, 1);
    map.members_per_row = howmany(map.member_count, MAX_ROWS);
    map.row_count = howmany(map.member_count, map.members_per_row);
    map.column_ns = (double)find_end_time_ns(profile) / TIME_BIN_COUNT;

    struct chart chart = {map.by_process ? "Bytes by process and time" : "Bytes by rank and time"};
    if (profile->timeline_count > 0) {
        distribute_timeline_bytes(&map);
    } else {
        for (size_t i = 0; i < profile->record_count; i++)
            for (int direction = 0; direction < DIRECTION_COUNT; direction++)
                distribute_record_bytes(&map, &profile->records[i], direction);
        chart_append_caption(
            &chart, "Estimated: the source has no timeline, so each file's bytes are distributed uniformly from "
                    "its first request to its last, and across the ranks that shared it.");
    }
    if (map.members_per_row > 1)
        chart_append_caption(&chart, "Each row is the sum of %zu ranks or processes.", map.members_per_row);
    for (enum profile_layer layer = 0; layer < LAYER_COUNT; layer++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            if (map.bytes[layer][direction] && chart.panels.count < MAX_PANELS)
                add_heat_map_panel(&chart, &map, layer, direction);
            free(map.bytes[layer][direction]);
        }
    return chart;
}
