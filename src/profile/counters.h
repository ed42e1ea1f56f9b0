// Per-file I/O counters. Each is declared once, with its name in reports and its merge rule.
#pragma once

#include "base/clock.h"

#include <stdckdint.h>
#include <stdint.h>

// The value of a count, size or time that the source did not record. It is distinct from zero.
constexpr int ABSENT = -1;

enum profile_direction : uint8_t { DIRECTION_READ, DIRECTION_WRITE, DIRECTION_COUNT };

// Times are in nanoseconds. Timestamps are relative to the start of the profile, and ABSENT if the event never
// occurred. The first counters are read/write pairs, so `COUNTER_BYTES_READ + direction` selects either.
#define FOR_EACH_COUNTER(X)                                                                              \
    X(READS, "reads", SUM)                                                                               \
    X(WRITES, "writes", SUM)                                                                             \
    X(BYTES_READ, "bytes_read", SUM)                                                                     \
    X(BYTES_WRITTEN, "bytes_written", SUM)                                                               \
    X(READ_NS, "read_ns", SUM)                                                                           \
    X(WRITE_NS, "write_ns", SUM)                                                                         \
    X(CONSECUTIVE_READS, "consecutive_reads", SUM) /* starts at the previous request's end */            \
    X(CONSECUTIVE_WRITES, "consecutive_writes", SUM)                                                     \
    X(STRIDED_READS, "strided_reads", SUM) /* same seek distance as the previous request */              \
    X(STRIDED_WRITES, "strided_writes", SUM)                                                             \
    X(RANDOM_READS, "random_reads", SUM) /* any other seek distance */                                   \
    X(RANDOM_WRITES, "random_writes", SUM)                                                               \
    X(FORWARD_READS, "forward_reads", SUM) /* seek distance >= 0: Darshan's SEQ */                       \
    X(FORWARD_WRITES, "forward_writes", SUM)                                                             \
    X(COLLECTIVE_READS, "collective_reads", SUM)                                                         \
    X(COLLECTIVE_WRITES, "collective_writes", SUM)                                                       \
    X(ASYNC_READS, "async_reads", SUM) /* non-blocking MPI-IO, AIO and io_uring */                       \
    X(ASYNC_WRITES, "async_writes", SUM)                                                                 \
    X(READ_EXTENT, "read_extent", MAX) /* one past the highest byte */                                   \
    X(WRITE_EXTENT, "write_extent", MAX)                                                                 \
    X(SLOWEST_READ_NS, "slowest_read_ns", MAX)                                                           \
    X(SLOWEST_WRITE_NS, "slowest_write_ns", MAX)                                                         \
    X(FIRST_READ_NS, "first_read_ns", MIN) /* start time */                                              \
    X(FIRST_WRITE_NS, "first_write_ns", MIN)                                                             \
    X(LAST_READ_NS, "last_read_ns", MAX) /* end time */                                                  \
    X(LAST_WRITE_NS, "last_write_ns", MAX)                                                               \
    X(FIRST_OPEN_NS, "first_open_ns", MIN)                                                               \
    X(LAST_CLOSE_NS, "last_close_ns", MAX)                                                               \
    X(APPENDS, "appends", SUM)       /* writes that grew the file; the others overwrote */               \
    X(SWITCHES, "switches", SUM)     /* between reading and writing */                                   \
    X(MISALIGNED, "misaligned", SUM) /* requests whose offset is no multiple of ALIGNMENT */             \
    X(ALIGNMENT, "alignment", MAX)                                                                       \
    X(MEMORY_MISALIGNED, "memory_misaligned", SUM)                                                       \
    X(OPEN_FLAGS, "open_flags", OR) /* O_DIRECT, O_SYNC and the like, of every open */                   \
    X(OPENS, "opens", SUM)                                                                               \
    X(COLLECTIVE_OPENS, "collective_opens", SUM)                                                         \
    X(CLOSES, "closes", SUM)                                                                             \
    X(DUPS, "dups", SUM)                                                                                 \
    X(FILENOS, "filenos", SUM)                                                                           \
    X(SEEKS, "seeks", SUM)                                                                               \
    X(STATS, "stats", SUM)                                                                               \
    X(SYNCS, "syncs", SUM)                                                                               \
    X(DATA_SYNCS, "data_syncs", SUM) /* those of SYNCS that were fdatasync */                            \
    X(FLUSHES, "flushes", SUM)       /* of a library's buffer */                                         \
    X(TRUNCATES, "truncates", SUM)                                                                       \
    X(ALLOCATES, "allocates", SUM)                                                                       \
    X(MKDIRS, "mkdirs", SUM)                                                                             \
    X(LISTINGS, "listings", SUM)                                                                         \
    X(RENAMES, "renames", SUM)                                                                           \
    X(UNLINKS, "unlinks", SUM) /* includes directories */                                                \
    X(LOCKS, "locks", SUM)     /* includes unlocks and tests */                                          \
    X(MAPS, "maps", SUM)                                                                                 \
    X(BYTES_MAPPED, "bytes_mapped", SUM)                                                                 \
    X(VIEWS, "views", SUM)                                                                               \
    X(HINTS, "hints", SUM)                                                                               \
    X(FAILED_LOOKUPS, "failed_lookups", SUM) /* opens and stats of a nonexistent path */                 \
    X(FAILURES, "failures", SUM)             /* every failed call, those lookups included */             \
    X(SYNC_NS, "sync_ns", SUM)               /* absent where WRITE_NS includes it, as in Darshan logs */ \
    X(META_NS, "meta_ns", SUM)               /* every call but reads, writes and syncs */                \
    X(OPEN_NS, "open_ns", SUM)               /* the part of META_NS in opens and closes */               \
    X(STAT_NS, "stat_ns", SUM)               /* the part of META_NS in stats */                          \
    X(LOCK_NS, "lock_ns", SUM)               /* the part of META_NS in file lock calls */                \
    X(FAILED_NS, "failed_ns", SUM)           /* the part of the total time in failed calls */            \
    X(NESTED_NS, "nested_ns", SUM)           /* the part of the total time inside higher-layer calls */  \
    X(FASTEST_RANK, "fastest_rank", MAX)     /* this and the rest: multi-process records only */         \
    X(FASTEST_RANK_NS, "fastest_rank_ns", MIN)                                                           \
    X(FASTEST_RANK_BYTES, "fastest_rank_bytes", MIN)                                                     \
    X(SLOWEST_RANK, "slowest_rank", MAX)                                                                 \
    X(SLOWEST_RANK_NS, "slowest_rank_ns", MAX)                                                           \
    X(SLOWEST_RANK_BYTES, "slowest_rank_bytes", MAX)

#define DECLARE_COUNTER_ID(id, name, rule) COUNTER_##id,
enum profile_counter : uint8_t { FOR_EACH_COUNTER(DECLARE_COUNTER_ID) COUNTER_COUNT };

// All counters in unpacked form, for building a record and for summing records.
struct profile_counters {
    int64_t values[COUNTER_COUNT];
};

const char *counter_get_name(enum profile_counter counter);

// Returns counters that are all ABSENT: the identity element for merging.
struct profile_counters counters_create_absent();

// Merges `value` into `counter` by that counter's rule. A negative (absent) `value` is ignored.
void counters_merge_value(struct profile_counters *counters, enum profile_counter counter, int64_t value);

// The total time in calls. Absent counters count as 0.
int64_t counters_get_total_ns(const struct profile_counters *counters);

static inline int64_t counter_clamp_to_zero(int64_t value)
{
    return value < 0 ? 0 : value;
}

// Returns a + b, saturating at INT64_MAX. If one operand is absent, returns the other.
static inline int64_t counter_add_values(int64_t a, int64_t b)
{
    int64_t sum;
    if (a < 0 || b < 0)
        return a < 0 ? b : a;
    return ckd_add(&sum, a, b) ? INT64_MAX : sum;
}

// As counter_add_values(), but returns 0 if both are absent.
static inline int64_t counter_add_or_zero(int64_t a, int64_t b)
{
    return counter_clamp_to_zero(counter_add_values(a, b));
}

// Returns 0 if `ns` is absent.
static inline double counter_convert_to_seconds(int64_t ns)
{
    return (double)counter_clamp_to_zero(ns) / NS_PER_S;
}
