#include "compat/h5perf_report.h"

#include "machine/plugin.h"
#include "report/table.h"

#include <inttypes.h>
#include <math.h>

#define PRINT_PARAMETER(out, format, ...) print_escaped_line(out, "rank 0: " format __VA_OPT__(, ) __VA_ARGS__)

static struct short_text format_h5perf_size(int64_t bytes)
{
    const char *const units[] = {"", "KB", "MB", "GB"};
    size_t unit = 0;
    for (; bytes > 0 && bytes % KIB == 0 && unit < COUNT_OF(units) - 1; unit++)
        bytes /= KIB;
    return format_short_text("%" PRId64 "%s", bytes, units[unit]);
}

#define SIZE_TEXT(bytes) format_h5perf_size(bytes).text

static int64_t get_tile_row_count(const struct h5perf_config *config, int64_t size)
{
    return config->interleaved ? size : config->block_size;
}

static int64_t get_tile_column_count(const struct h5perf_config *config, int64_t size)
{
    return config->interleaved ? config->block_size : size;
}

static void print_dataset_sizes(const struct h5perf_config *config, FILE *out)
{
    int64_t min_ranks = config->min_ranks, max_ranks = config->max_ranks;
    int64_t min_size = h5perf_get_dataset_size(config, min_ranks),
            max_size = h5perf_get_dataset_size(config, max_ranks);
    if (config->is_2d) {
        PRINT_PARAMETER(out, "Number of bytes per process per dataset=%s:%s", SIZE_TEXT(min_size / min_ranks),
                        SIZE_TEXT(max_size / max_ranks));
        PRINT_PARAMETER(out, "Size of dataset(s)=%1$sx%1$s:%2$sx%2$s", SIZE_TEXT(config->process_bytes * min_ranks),
                        SIZE_TEXT(config->process_bytes * max_ranks));
    } else {
        PRINT_PARAMETER(out, "Number of bytes per process per dataset=%s", SIZE_TEXT(config->process_bytes));
        PRINT_PARAMETER(out, "Size of dataset(s)=%s:%s", SIZE_TEXT(min_size), SIZE_TEXT(max_size));
    }
    PRINT_PARAMETER(out, "File size=%s:%s", SIZE_TEXT(min_size * config->dataset_count),
                    SIZE_TEXT(max_size * config->dataset_count));
}

static void print_transfer_sizes(const struct h5perf_config *config, FILE *out)
{
    int64_t min_size = config->min_size, max_size = config->max_size;
    if (config->is_2d) {
        PRINT_PARAMETER(out, "Transfer buffer size=%sx%s:%sx%s", SIZE_TEXT(get_tile_row_count(config, min_size)),
                        SIZE_TEXT(get_tile_column_count(config, min_size)),
                        SIZE_TEXT(get_tile_row_count(config, max_size)),
                        SIZE_TEXT(get_tile_column_count(config, max_size)));
        PRINT_PARAMETER(out, "Block size=%1$sx%1$s", SIZE_TEXT(config->block_size));
        return;
    }
    PRINT_PARAMETER(out, "Transfer buffer size=%s:%s", SIZE_TEXT(min_size), SIZE_TEXT(max_size));
    if (config->h5perf_format)
        PRINT_PARAMETER(out, "Block size=%s", SIZE_TEXT(config->block_size));
}

static void print_environment(const struct h5perf_config *config, FILE *out)
{
    PRINT_PARAMETER(out, "Env HDF5_PARAPREFIX=%s", getenv("HDF5_PARAPREFIX") ?: "not set");
    PRINT_PARAMETER(out, "Dumping MPI Info Object (up to 1024 bytes per item):");
    if (config->hint_count == 0)
        print_escaped_line(out, "object is MPI_INFO_NULL");
    else
        print_escaped_line(out, "object has %zu items", config->hint_count);
    for (size_t i = 0; i < config->hint_count; i++)
        print_escaped_line(out, "%s", config->hints[i]);
}

void h5perf_print_parameters(const struct h5perf_config *config, FILE *out)
{
    const char *version = plugin_load_symbol("hdf5", "iohop_hdf5_version", IGNORE_ERROR);
    fprintf(out, "HDF5 Library: Version %s\n", version ?: "none");
    PRINT_PARAMETER(out, "==== Parameters ====");
    fputs("rank 0: IO API=", out);
    for (int i = 0; i < H5PERF_API_COUNT; i++)
        if (config->api_selected[i])
            fprintf(out, "%s ", h5perf_apis[i].flag);
    fputc('\n', out);
    if (!config->h5perf_format)
        PRINT_PARAMETER(out, "File size=%s", SIZE_TEXT(config->file_size));
    PRINT_PARAMETER(out, "Number of files=%" PRId64, config->file_count);
    PRINT_PARAMETER(out, "Number of datasets=%" PRId64, config->dataset_count);
    PRINT_PARAMETER(out, "Number of iterations=%" PRId64, config->iteration_count);
    PRINT_PARAMETER(out, "Number of processes=%" PRId64 ":%" PRId64, config->min_ranks, config->max_ranks);
    if (config->h5perf_format)
        print_dataset_sizes(config, out);
    print_transfer_sizes(config, out);
    PRINT_PARAMETER(out, "Block Pattern in Dataset=%s", config->interleaved ? "Interleaved" : "Contiguous");
    PRINT_PARAMETER(out, "I/O Method for MPI and HDF5=%s", config->collective ? "Collective" : "Independent");
    if (config->h5perf_format) {
        PRINT_PARAMETER(out, "Geometry=%s", config->is_2d ? "2D" : "1D");
        PRINT_PARAMETER(out, "VFL used for HDF5 I/O=MPI-IO driver");
        PRINT_PARAMETER(out, "Data storage method in HDF5=%s", config->chunk ? "Chunked" : "Contiguous");
    }
    print_environment(config, out);
    PRINT_PARAMETER(out, "==== End of Parameters ====");
    fputc('\n', out);
}

void h5perf_print_size_header(const struct h5perf_config *config, int64_t rank_count, int64_t size, FILE *out)
{
    int64_t dataset = h5perf_get_dataset_size(config, rank_count);
    fprintf(out, "%sTransfer Buffer Size: ", config->h5perf_format ? "" : "    ");
    if (config->is_2d)
        fprintf(out, "%" PRId64 "x", get_tile_row_count(config, size));
    fprintf(out, "%" PRId64 " bytes, File size: %.2f %s\n", config->is_2d ? get_tile_column_count(config, size) : size,
            (double)(dataset * config->dataset_count) / MIB, config->h5perf_format ? "MB" : "MBs");
    fprintf(out, "      # of files: %" PRId64 ", # of %s: %" PRId64 ", ", config->file_count,
            config->h5perf_format ? "datasets" : "dsets", config->dataset_count);
    if (!config->h5perf_format)
        fprintf(out, "# of elmts per dset: %" PRId64 "\n", dataset / 4);
    else if (config->is_2d)
        fprintf(out, "dataset size: %1$.2fx%1$.2f KB\n", (double)(config->process_bytes * rank_count) / KIB);
    else
        fprintf(out, "dataset size: %.2f MB\n", (double)dataset / MIB);
}

void h5perf_print_api_header(const struct h5perf_config *config, const struct h5perf_api *api, FILE *out)
{
    fprintf(out, "        IO API = %s%s\n", api->title,
            config->h5perf_format && api->api == API_HDF5 ? " (w/MPI-IO driver)" : "");
}

// A stage is identified by the offset of its member.
#define STAGE(name) offsetof(struct stages_record, name)

static const struct stage_record *get_stage(const struct stages_record *iteration, size_t stage)
{
    return (const struct stage_record *)((const char *)iteration + stage);
}

static void print_stage_iterations(const struct h5perf_phase *phase, size_t stage, const char *title, FILE *out)
{
    fprintf(out, "%12s%s details:\n", "", title);
    LIST_FOR_EACH(&phase->iterations, iteration) {
        fprintf(out, "%16sIteration %td:\n", "", iteration - phase->iterations.items + 1);
        fprintf(out, "%20sMinimum Time: %.2fs\n", "", get_stage(iteration, stage)->fastest_seconds);
        fprintf(out, "%20sMaximum Time: %.2fs\n", "", get_stage(iteration, stage)->seconds);
    }
}

// Prints the minimum, mean and maximum over the iterations.
static void print_stage_summary(const struct h5perf_config *config, const struct h5perf_phase *phase, size_t stage,
                                const char *title, FILE *out)
{
    static const char *const levels[] = {"Minimum", "Average", "Maximum"};
    double times[] = {INFINITY, 0, 0}, bytes = (double)phase->byte_count;
    LIST_FOR_EACH(&phase->iterations, iteration) {
        double seconds = get_stage(iteration, stage)->seconds;
        times[0] = fmin(times[0], seconds);
        times[1] += seconds / (double)config->iteration_count;
        times[2] = fmax(times[2], seconds);
    }
    fprintf(out, "%12s%s (%" PRId64 " iteration(s)):\n", "", title, config->iteration_count);
    bool moves_data = !isnan(get_stage(phase->iterations.items, stage)->bytes_per_s);
    for (int i = 0; i < 3; i++) {
        if (!moves_data) {
            fprintf(out, "%16s%s Accumulated Time using %" PRId64 " file(s): %7.5f s\n", "", levels[i],
                    config->file_count, times[i]);
            continue;
        }
        fprintf(out, "%16s%s Throughput: %6.2f MB/s", "", levels[2 - i], bytes / MIB / times[i]);
        if (config->print_times)
            fprintf(out, " (%7.3f s)", times[i]);
        fputc('\n', out);
    }
}

void h5perf_print_phase(const struct h5perf_config *config, const struct h5perf_phase *phase, FILE *out)
{
    bool has_file_times = config->h5perf_format && config->print_times;
    const struct {
        size_t stage;
        const char *prefix, *suffix;
        bool has_iterations, has_summary;
    } sections[] = {
        {STAGE(raw), "Raw Data ", "", config->print_raw, config->print_raw},
        {STAGE(raw), "MPI ", "", true, false},
        {STAGE(phase), "", "", true, true},
        {STAGE(open_close), "", " Open-Close", true, true},
        {STAGE(open), "", " File Open", false, has_file_times},
        {STAGE(close), "", " File Close", false, has_file_times},
        {STAGE(open), "", " file open", config->h5perf_format, false},
        {STAGE(close), "", " file close", config->h5perf_format, false},
    };
    for (auto section = sections; section < sections + COUNT_OF(sections); section++) {
        AUTO_FREE char *title = xasprintf("%s%s%s", section->prefix, phase->name, section->suffix);
        if (section->has_iterations && config->debug_level >= 3)
            print_stage_iterations(phase, section->stage, title, out);
        if (section->has_summary)
            print_stage_summary(config, phase, section->stage, title, out);
    }
}
