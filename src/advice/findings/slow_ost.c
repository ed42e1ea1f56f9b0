#include "advice/findings/slow_ost.h"

#include "base/memory.h"
#include "base/units.h"

constexpr int MAX_OST_COUNT = 1 << 16; // Lustre's own limit
constexpr int MIN_OST_COUNT = 3;
constexpr int MIN_SLOWDOWN = 3;            // relative to the median; healthy OSTs differ by up to 2x
constexpr int MIN_REQUEST_SIZE = 64 * KIB; // smaller requests measure the program, not the OST

struct ost_load {
    int64_t index;
    double bytes, seconds;
};

bool striping_has_ost(const struct profile_striping *striping, int64_t ost_index)
{
    for (size_t i = 0; ost_index != ABSENT && striping && striping->targets && i < striping->stripe_count; i++)
        if (striping->targets[i] == ost_index)
            return true;
    return false;
}

static struct ost_load sum_large_transfers(const struct profile *profile, const struct profile_file *file)
{
    struct ost_load load = {};
    for (size_t i = 0; i < file->record_count; i++) {
        const struct profile_record *record = &profile->records[file->first_record + i];
        for (int direction = 0; record->layer == LAYER_POSIX && direction < DIRECTION_COUNT; direction++) {
            double bytes = (double)record_get_counter(record, COUNTER_BYTES_READ + direction);
            if (bytes > 0 &&
                bytes >= (double)record_get_counter(record, COUNTER_READS + direction) * MIN_REQUEST_SIZE) {
                load.bytes += bytes;
                load.seconds += counter_convert_to_seconds(record_get_counter(record, COUNTER_READ_NS + direction));
            }
        }
    }
    return load;
}

static int compare_osts_by_bandwidth(const void *left, const void *right)
{
    const struct ost_load *a = left, *b = right;
    return COMPARE(a->bytes / a->seconds, b->bytes / b->seconds);
}

// The slowest stripe limits a file's bandwidth, so the file's entire load is attributed to each of its OSTs.
struct slow_ost ost_find_outlier(const struct profile *profile)
{
    AUTO_FREE struct ost_load *loads = xcalloc(MAX_OST_COUNT, sizeof *loads);
    int64_t max_index = -1;
    for (size_t i = 0; i < profile->file_count; i++) {
        const struct profile_striping *striping = profile->files[i].striping;
        if (!striping || !striping->targets)
            continue;
        struct ost_load load = sum_large_transfers(profile, &profile->files[i]);
        for (size_t stripe = 0; stripe < striping->stripe_count; stripe++) {
            int64_t index = striping->targets[stripe];
            if (index < 0 || index >= MAX_OST_COUNT)
                continue;
            loads[index].index = index;
            loads[index].bytes += load.bytes;
            loads[index].seconds += load.seconds;
            max_index = MAX(max_index, index);
        }
    }
    size_t ost_count = 0;
    for (int64_t i = 0; i <= max_index; i++)
        if (loads[i].seconds > 0)
            loads[ost_count++] = loads[i];
    if (ost_count < MIN_OST_COUNT)
        return (struct slow_ost){ABSENT};
    SORT_ARRAY(loads, ost_count, compare_osts_by_bandwidth);
    struct slow_ost slowest = {loads->index, ost_count, loads->bytes / loads->seconds,
                               loads[ost_count / 2].bytes / loads[ost_count / 2].seconds};
    return MIN_SLOWDOWN * slowest.bytes_per_s <= slowest.median_bytes_per_s ? slowest : (struct slow_ost){ABSENT};
}
