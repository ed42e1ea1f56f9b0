#include "advice/findings/groups.h"

#include "base/units.h"

#include <fcntl.h>
#include <math.h>

constexpr int SMALL_FILE_BYTES = 256 * KIB;
constexpr int MIN_REOPEN_COUNT = 16; // per process
constexpr int MIN_SYNC_COUNT = 32;
constexpr int SUFFICIENT_STRIPE_COUNT = 4; // also the number of processes that one stripe serves well
constexpr int MIN_STRIPED_BYTES = 256 * MIB;

// Summing all counters would double the analysis time for a million files.
static const enum profile_counter summed_counters[] = {
    COUNTER_READS,     COUNTER_WRITES,      COUNTER_BYTES_READ,   COUNTER_BYTES_WRITTEN, COUNTER_READ_NS,
    COUNTER_WRITE_NS,  COUNTER_READ_EXTENT, COUNTER_WRITE_EXTENT, COUNTER_APPENDS,       COUNTER_MISALIGNED,
    COUNTER_ALIGNMENT, COUNTER_OPEN_FLAGS,  COUNTER_OPENS,        COUNTER_OPEN_NS,       COUNTER_STATS,
    COUNTER_SYNCS,     COUNTER_DATA_SYNCS,  COUNTER_SYNC_NS,      COUNTER_BYTES_MAPPED,  COUNTER_FAILED_LOOKUPS,
    COUNTER_NESTED_NS,
};

struct file_usage {
    struct profile_counters kernel_counters;
    double process_count;          // processes that accessed the file
    double transfer_process_count; // processes that read or wrote data
    double view_count;
    double seconds[LAYER_COUNT], bytes[LAYER_COUNT]; // stdio counts as POSIX
};

static struct file_usage sum_file_usage(const struct profile *profile, const struct profile_file *file)
{
    struct file_usage usage = {counters_create_absent()};
    double process_counts[LAYER_COUNT] = {}, transfer_process_counts[LAYER_COUNT] = {};
    uint32_t last_process = NO_INDEX, last_transfer_process = NO_INDEX;
    const struct profile_record *records = &profile->records[file->first_record];
    for (const struct profile_record *record = records; record < records + file->record_count; record++) {
        if (record > records && record->layer != record[-1].layer)
            last_process = last_transfer_process = NO_INDEX;
        process_counts[record->layer] += record->process != last_process ? record->process_count : 0;
        last_process = record->process;
        if (record->process != last_transfer_process && record_get_total_bytes(record) > 0) {
            transfer_process_counts[record->layer] += record->process_count;
            last_transfer_process = record->process;
        }
        usage.process_count = fmax(usage.process_count, process_counts[record->layer]);
        usage.transfer_process_count = fmax(usage.transfer_process_count, transfer_process_counts[record->layer]);
        usage.seconds[layer_get_group(record->layer)] += (double)record_get_total_ns(record) / NS_PER_S;
        usage.bytes[layer_get_group(record->layer)] += (double)record_get_total_bytes(record);
        if (layer_is_kernel_level(record->layer)) {
            for (size_t i = 0; i < COUNT_OF(summed_counters); i++)
                counters_merge_value(&usage.kernel_counters, summed_counters[i],
                                     record_get_counter(record, summed_counters[i]));
        } else {
            usage.view_count += (double)record_get_counter_or_zero(record, COUNTER_VIEWS);
        }
    }
    return usage;
}

// Returns the highest layer that accounts for most of the time. Darshan does not time PnetCDF calls.
static enum profile_layer find_top_layer(const struct file_usage *usage)
{
    enum profile_layer top = LAYER_POSIX;
    for (enum profile_layer layer = LAYER_MPIIO; layer < LAYER_COUNT; layer++)
        top = usage->seconds[layer] > usage->seconds[top] / 2 ? layer : top;
    return top;
}

static double get_accessed_extent(const struct profile_counters *counters)
{
    return (double)counter_clamp_to_zero(
        MAX(counters->values[COUNTER_READ_EXTENT], counters->values[COUNTER_WRITE_EXTENT]));
}

static enum access_class classify_access(const struct profile *profile, const struct profile_file *file,
                                         const struct file_usage *usage)
{
    if (profile->incomplete && usage->bytes[LAYER_POSIX] < usage->bytes[LAYER_MPIIO] / 100)
        return ACCESS_CLASS_PARTIAL;
    const int64_t *values = usage->kernel_counters.values;
    double bytes = (double)counter_add_or_zero(values[COUNTER_BYTES_READ], values[COUNTER_BYTES_WRITTEN]),
           opens = (double)counter_clamp_to_zero(values[COUNTER_OPENS]);
    double written = (double)counter_clamp_to_zero(values[COUNTER_BYTES_WRITTEN]),
           extent = get_accessed_extent(&usage->kernel_counters);
    bool small_per_open = bytes < opens * SMALL_FILE_BYTES;
    if (file->rolled_up)
        return bytes == 0 ? ACCESS_CLASS_NO_DATA : small_per_open ? ACCESS_CLASS_SMALL : ACCESS_CLASS_REGULAR;

    bool reopened = opens >= MIN_REOPEN_COUNT * fmax(1, usage->process_count) && small_per_open;
    if ((double)values[COUNTER_SYNCS] >= MIN_SYNC_COUNT * fmax(1, usage->transfer_process_count) &&
        (!reopened || values[COUNTER_SYNC_NS] >= values[COUNTER_OPEN_NS]))
        return ACCESS_CLASS_SYNCED;
    if (reopened)
        return ACCESS_CLASS_REOPENED;
    if (usage->transfer_process_count == 0 && values[COUNTER_BYTES_MAPPED] <= 0)
        return values[COUNTER_FAILED_LOOKUPS] > 0 && opens == 0 ? ACCESS_CLASS_MISSING : ACCESS_CLASS_NO_DATA;
    if (bytes > 0 && extent < SMALL_FILE_BYTES && small_per_open && usage->transfer_process_count <= opens)
        return ACCESS_CLASS_SMALL;
    // Two processes that each read their input once do not count as rereading.
    double reread_threshold = usage->transfer_process_count > 1 ? 2.9 : 1.9;
    bool reread = extent > 0 && (double)values[COUNTER_BYTES_READ] >= reread_threshold * fmax(extent, written);
    return reread ? ACCESS_CLASS_REREAD : ACCESS_CLASS_REGULAR;
}

bool path_is_python_module(const char *path)
{
    const char *extension = strrchr(path, '.') ?: "";
    return strstr(path, "/lib/python") || strstr(path, "/site-packages") || strstr(path, "/__pycache__") ||
           !strcmp(extension, ".pyc") || strstr(path, ".cpython-");
}

static struct file_group *find_or_add_group(struct file_groups *groups, const struct profile *profile,
                                            const struct profile_file *file, const struct file_usage *usage,
                                            uint32_t first_call_site)
{
    const struct profile_striping *striping = file->striping;
    int64_t flags = counter_clamp_to_zero(usage->kernel_counters.values[COUNTER_OPEN_FLAGS]);
    struct file_group probe = {
        .mount = file->mount,
        .first_call_site = first_call_site,
        .access_class = classify_access(profile, file, usage),
        .top_layer = find_top_layer(usage),
        .direct = flags & O_DIRECT,
        .write_through = flags & O_DSYNC, // part of O_SYNC
        .shared = usage->transfer_process_count > 1,
        .narrow_striping =
            striping && striping->stripe_count < SUFFICIENT_STRIPE_COUNT &&
            usage->transfer_process_count >= (double)(SUFFICIENT_STRIPE_COUNT * striping->stripe_count) &&
            usage->bytes[find_top_layer(usage)] >= MIN_STRIPED_BYTES,
        .on_slow_ost = striping_has_ost(striping, groups->slow_ost.index),
        .python_module = path_is_python_module(file->path) && usage->kernel_counters.values[COUNTER_BYTES_WRITTEN] <= 0,
    };
    probe.small_output =
        probe.access_class == ACCESS_CLASS_SMALL && usage->kernel_counters.values[COUNTER_BYTES_WRITTEN] > 0;
    return HASH_FIND_OR_ADD(groups->table, probe.key, .index = HASH_COUNT(groups->table), .sample_file = file,
                            .kernel_counters = counters_create_absent());
}

static void add_record_latencies(struct file_group *group, const struct profile_record *record)
{
    for (size_t i = 0; layer_is_kernel_level(record->layer) && i < record->bin_count; i++) {
        const struct profile_bin *bin = &record->bins[i];
        if (bin->kind == BIN_READ_NS || bin->kind == BIN_WRITE_NS)
            group->latencies[bin->kind - BIN_READ_NS][63 - __builtin_clzll(bin->max | 1)] += (double)bin->count;
    }
}

static void add_file_to_group(struct file_group *group, const struct profile *profile, const struct profile_file *file,
                              const struct file_usage *usage)
{
    group->file_count += file->rolled_up ? fmax(1, (double)usage->kernel_counters.values[COUNTER_OPENS]) : 1;
    group->extent += get_accessed_extent(&usage->kernel_counters);
    group->view_count += usage->view_count;
    for (size_t i = 0; i < COUNT_OF(summed_counters); i++)
        counters_merge_value(&group->kernel_counters, summed_counters[i],
                             usage->kernel_counters.values[summed_counters[i]]);
    for (size_t i = 0; i < file->record_count; i++)
        add_record_latencies(group, &profile->records[file->first_record + i]);
}

static void compute_median_latencies(struct file_group *group)
{
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        const double *counts = group->latencies[direction];
        double total = 0, cumulative = 0;
        for (size_t i = 0; i < COUNT_OF(group->latencies[0]); i++)
            total += counts[i];
        for (int i = 0; i < (int)COUNT_OF(group->latencies[0]); i++) {
            if (cumulative < total / 2)
                group->median_seconds[direction] = ldexp(2, i) / NS_PER_S;
            cumulative += counts[i];
        }
    }
}

// Returns, per file, the lowest index of the call sites that accessed it.
static uint32_t *find_first_call_sites(const struct profile *profile)
{
    uint32_t *call_sites = xcalloc(profile->file_count, sizeof *call_sites);
    memset(call_sites, 0xff, profile->file_count * sizeof *call_sites);
    for (size_t i = 0; i < profile->by_call_site_count; i++) {
        const struct profile_activity *calls = &profile->by_call_site[i];
        if (calls->file != NO_INDEX)
            call_sites[calls->file] = MIN(call_sites[calls->file], calls->call_site);
    }
    return call_sites;
}

struct file_groups file_groups_create(const struct profile *profile)
{
    struct file_groups groups = {.by_file = xcalloc(profile->file_count, sizeof *groups.by_file),
                                 .slow_ost = ost_find_outlier(profile)};
    AUTO_FREE uint32_t *first_call_sites = find_first_call_sites(profile);
    for (uint32_t i = 0; i < profile->file_count; i++) {
        const struct profile_file *file = &profile->files[i];
        if (file->is_system || !file->record_count)
            continue;
        struct file_usage usage = sum_file_usage(profile, file);
        groups.by_file[i] = find_or_add_group(&groups, profile, file, &usage, first_call_sites[i]);
        add_file_to_group(groups.by_file[i], profile, file, &usage);
    }
    for (struct file_group *group = groups.table; group; group = group->hh.next)
        compute_median_latencies(group);
    return groups;
}

void file_groups_free(struct file_groups *groups)
{
    HASH_FREE_ALL(groups->table);
    free(groups->by_file);
}
