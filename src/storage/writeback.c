#include "storage/writeback.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#include <fcntl.h>
#include <unistd.h>

constexpr int DIRTY_PAGE_SIZE = 4 * KIB;
constexpr int MIN_CONTIGUOUS_WINDOW_SIZE = 64 * KIB;
constexpr int MAX_WINDOW_SIZE = GIB;

// Each scattered write is a separate device request, so a few of them can fill a slow device's window.
struct writeback writeback_create_state(enum mount_kind kind, bool offsets_unknown, bool is_scattered)
{
    return (struct writeback){kind == MOUNT_LOCAL || kind == MOUNT_NETWORK, offsets_unknown,
                              is_scattered ? DIRTY_PAGE_SIZE : MIN_CONTIGUOUS_WINDOW_SIZE,
                              is_scattered ? DIRTY_PAGE_SIZE : 4 * MIN_CONTIGUOUS_WINDOW_SIZE};
}

// fdatasync idles the device, so it is called less often.
static double get_target_window_seconds(const struct writeback *writeback)
{
    return writeback->by_range ? 0.1 : 0.4;
}

// The window grows gradually, but shrinks at once when the device slows down.
static void resize_window(struct writeback *writeback, uint64_t completed_bytes, double seconds, uint64_t max_size)
{
    double target_size = (double)completed_bytes * get_target_window_seconds(writeback) / seconds;
    writeback->window_size = (uint64_t)CLAMP(target_size, (double)writeback->min_window_size, (double)max_size);
}

void writeback_finish_sync(struct writeback *writeback, double sync_seconds)
{
    // A window that has outgrown a short pass is never flushed, so only the sync can shrink it.
    if (sync_seconds > 2 * get_target_window_seconds(writeback))
        resize_window(writeback, writeback->bytes + writeback->bytes_in_flight, sync_seconds, writeback->window_size);
    *writeback = (struct writeback){writeback->by_range, writeback->offsets_unknown, writeback->min_window_size,
                                    writeback->window_size};
}

[[nodiscard]] static bool sync_byte_range(int fd, struct byte_range range, unsigned flags)
{
    return range.from == range.to || sync_file_range(fd, (off_t)range.from, (off_t)(range.to - range.from), flags) == 0;
}

// Starts writeback of the current window and then waits for the previous one, so that the device is never idle. If the
// ranges overlap, it waits first; otherwise the wait would cover both windows.
[[nodiscard]] static bool flush_window_by_range(struct writeback *writeback, int fd)
{
    struct byte_range current = writeback->current, previous = writeback->in_flight;
    bool overlap = current.from < previous.to && previous.from < current.to;
    writeback->in_flight = current;
    writeback->bytes_in_flight = writeback->bytes;
    writeback->requests_in_flight = writeback->request_count;
    return (!overlap || sync_byte_range(fd, previous, SYNC_FILE_RANGE_WAIT_BEFORE)) &&
           sync_byte_range(fd, current, SYNC_FILE_RANGE_WRITE) &&
           (overlap || sync_byte_range(fd, previous, SYNC_FILE_RANGE_WAIT_BEFORE));
}

bool writeback_track_write(struct writeback *writeback, uint64_t offset, uint64_t size)
{
    struct byte_range *current = &writeback->current;
    if (writeback->request_count++ == 0) {
        writeback->start_ns = clock_get_ns();
        *current = (struct byte_range){offset, offset};
    }
    *current = (struct byte_range){MIN(current->from, offset), MAX(current->to, offset + size)};
    // A small non-contiguous write dirties a whole page.
    bool contiguous = current->to - current->from == writeback->bytes + size;
    writeback->bytes += contiguous ? size : MAX(size, DIRTY_PAGE_SIZE);
    return writeback->bytes >= writeback->window_size;
}

bool writeback_flush_window(struct writeback *writeback, int fd, bool *has_waited)
{
    uint64_t completed_bytes = writeback->by_range ? writeback->bytes_in_flight : writeback->bytes;
    if (writeback->offsets_unknown)
        writeback->current = (struct byte_range){0, INT64_MAX};
    bool flushed = writeback->by_range ? flush_window_by_range(writeback, fd) : fdatasync(fd) == 0;
    *has_waited = completed_bytes > 0;
    if (*has_waited)
        resize_window(writeback, completed_bytes, clock_get_seconds_since(writeback->start_ns),
                      MIN(2 * writeback->bytes, MAX_WINDOW_SIZE));
    writeback->bytes = writeback->request_count = 0;
    return flushed;
}
