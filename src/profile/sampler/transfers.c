#include "profile/sampler/transfers.h"

#include "base/memory.h"
#include "base/random.h"
#include "profile/counters.h"
#include "profile/sampler/procfs.h"

#include <fcntl.h>
#include <limits.h>

static void add_transferred_bytes(struct transfer_tracker *tracker, struct sample_set *set, uint32_t path,
                                  int direction, int64_t bytes)
{
    if (bytes > tracker->largest.bytes)
        tracker->largest = (struct file_transfer){path, direction, bytes};
    uint32_t index, hash = random_mix_bits(path);
    for (size_t probe_count = 0; hash_index_find_next(&tracker->transfer_index, hash, &probe_count, &index);) {
        if (set->transfers[index].path == path) {
            set->transfers[index].bytes[direction] += bytes;
            return;
        }
    }
    hash_index_add_element(&tracker->transfer_index, hash, set->transfer_count);
    struct sampled_transfer *transfer = APPEND(set->transfers, set->transfer_count);
    *transfer = (struct sampled_transfer){tracker->process, path};
    transfer->bytes[direction] = bytes;
}

// A seek also moves the position, so the advance is limited to `unassigned_bytes`.
static void assign_position_advance(struct transfer_tracker *tracker, struct sample_set *set, int fd,
                                    int64_t *unassigned_bytes)
{
    char path[PATH_MAX], details[256];
    procfs_read_link(path, sizeof path, "/proc/%d/fd/%d", tracker->pid, fd);
    if (!procfs_is_file_path(path) ||
        procfs_read_file(details, sizeof details, "/proc/%d/fdinfo/%d", tracker->pid, fd) < 0)
        return;
    int64_t position = procfs_parse_field(details, "pos:"), flags = procfs_parse_field(details, "flags:");
    AUTO_FREE char *key = xasprintf("%d %s", fd, path);
    size_t index = string_map_add_key(&tracker->descriptors, key);
    if (index == tracker->position_count)
        *APPEND(tracker->positions, tracker->position_count) = flags & O_APPEND ? position : 0;
    int64_t advance = position - (position >= tracker->positions[index] ? tracker->positions[index] : 0);
    tracker->positions[index] = position;
    bool reads =
        (flags & O_ACCMODE) == O_RDONLY ||
        ((flags & O_ACCMODE) == O_RDWR && unassigned_bytes[DIRECTION_READ] > unassigned_bytes[DIRECTION_WRITE]);
    int direction = reads ? DIRECTION_READ : DIRECTION_WRITE;
    advance = MIN(advance, unassigned_bytes[direction]);
    if (flags & O_DIRECTORY || advance <= 0)
        return;
    unassigned_bytes[direction] -= advance;
    add_transferred_bytes(tracker, set, sample_set_add_string(set, path), direction, advance);
}

void transfers_update_counts(struct transfer_tracker *tracker, struct sample_set *set)
{
    char counters[512];
    if (procfs_read_file(counters, sizeof counters, "/proc/%d/io", tracker->pid) < 0)
        return;
    tracker->largest = (struct file_transfer){};
    int64_t unassigned_bytes[DIRECTION_COUNT];
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        int64_t total_bytes = procfs_parse_field(counters, direction == DIRECTION_READ ? "rchar:" : "wchar:");
        unassigned_bytes[direction] = tracker->has_baseline ? total_bytes - tracker->total_bytes[direction] : 0;
        tracker->total_bytes[direction] = total_bytes;
    }
    if (tracker->has_baseline && !unassigned_bytes[DIRECTION_READ] && !unassigned_bytes[DIRECTION_WRITE])
        return;
    tracker->has_baseline = true;
    AUTO_FREE int *descriptors = procfs_list_numbers("/proc/%d/fd", tracker->pid);
    for (const int *fd = descriptors; *fd >= 0; fd++)
        assign_position_advance(tracker, set, *fd, unassigned_bytes);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        if (tracker->last_paths[direction] && unassigned_bytes[direction] > 0)
            add_transferred_bytes(tracker, set, tracker->last_paths[direction], direction, unassigned_bytes[direction]);
        tracker->last_paths[direction] = 0;
    }
}

void transfers_clear_tracker(struct transfer_tracker *tracker)
{
    string_map_clear(&tracker->descriptors);
    hash_index_clear(&tracker->transfer_index);
    free(tracker->positions);
}
