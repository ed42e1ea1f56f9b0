#include "profile/darshan/modules.h"

#include "base/memory.h"
#include "base/units.h"

#include <string.h>

#define COUNTER_NONE COUNTER_COUNT

// clang-format off
#define COLUMN(name, type, total, counter, ...) \
    {name, COLUMN_##type, TOTAL_##total, COUNTER_##counter, __VA_ARGS__}
#define COUNT(name, counter, ...) COLUMN(name, INTEGER, SUM, counter, __VA_ARGS__)
#define VALUE(name, counter, ...) COLUMN(name, INTEGER, LAST, counter, __VA_ARGS__)
#define CUSTOM(name, counter, ...) COLUMN(name, INTEGER, CUSTOM, counter, __VA_ARGS__)
#define TIME(name, counter, ...) COLUMN("F_" name "_TIME", SECONDS, SUM, counter, __VA_ARGS__)
#define START(name, counter, ...) \
    COLUMN("F_" name "_START_TIMESTAMP", TIMESTAMP, MIN_POSITIVE, counter, __VA_ARGS__)
#define END(name, counter, ...) \
    COLUMN("F_" name "_END_TIMESTAMP", TIMESTAMP, MAX, counter, __VA_ARGS__)

#define LAST_BYTES \
    COLUMN("MAX_BYTE_READ", LAST_BYTE, MAX, READ_EXTENT), \
    COLUMN("MAX_BYTE_WRITTEN", LAST_BYTE, MAX, WRITE_EXTENT)

#define SIZE(name, series_id, index) COUNT("SIZE_" name, NONE, .series = (series_id), .slot = (index))
#define SIZES_OF(name, series_id) \
    SIZE(name "_0_100", series_id, 0), SIZE(name "_100_1K", series_id, 1), SIZE(name "_1K_10K", series_id, 2), \
    SIZE(name "_10K_100K", series_id, 3), SIZE(name "_100K_1M", series_id, 4), SIZE(name "_1M_4M", series_id, 5), \
    SIZE(name "_4M_10M", series_id, 6), SIZE(name "_10M_100M", series_id, 7), SIZE(name "_100M_1G", series_id, 8), \
    SIZE(name "_1G_PLUS", series_id, 9)
#define SIZES(suffix) \
    CUSTOM("MAX_READ_TIME_SIZE", NONE), CUSTOM("MAX_WRITE_TIME_SIZE", NONE), \
    SIZES_OF("READ" suffix, SERIES_READ_SIZES), SIZES_OF("WRITE" suffix, SERIES_WRITE_SIZES)

#define TOP_VALUE(n, name, end, series_id) CUSTOM(name "" #n "_" end, NONE, .series = (series_id), .slot = (n) - 1)
#define TOP_FOUR(...) \
    TOP_VALUE(1, __VA_ARGS__), TOP_VALUE(2, __VA_ARGS__), TOP_VALUE(3, __VA_ARGS__), TOP_VALUE(4, __VA_ARGS__)
#define COMMON_SIZES \
    TOP_FOUR("ACCESS", "ACCESS", SERIES_COMMON_SIZES), \
    TOP_FOUR("ACCESS", "COUNT", SERIES_COMMON_SIZE_COUNTS)

#define DIMENSIONS(name) \
    VALUE(name "_D1", NONE), VALUE(name "_D2", NONE), VALUE(name "_D3", NONE), \
    VALUE(name "_D4", NONE), VALUE(name "_D5", NONE)
#define SHAPE(n) \
    TOP_VALUE(n, "ACCESS", "ACCESS", SERIES_COMMON_SIZES), \
    DIMENSIONS("ACCESS" #n "_LENGTH"), DIMENSIONS("ACCESS" #n "_STRIDE")
#define COMMON_SHAPES \
    SHAPE(1), SHAPE(2), SHAPE(3), SHAPE(4), TOP_FOUR("ACCESS", "COUNT", SERIES_COMMON_SIZE_COUNTS)

#define EXTREME_RANKS \
    CUSTOM("FASTEST_RANK", FASTEST_RANK), CUSTOM("FASTEST_RANK_BYTES", FASTEST_RANK_BYTES), \
    CUSTOM("SLOWEST_RANK", SLOWEST_RANK), CUSTOM("SLOWEST_RANK_BYTES", SLOWEST_RANK_BYTES)
#define RANK_TIMES \
    COLUMN("F_FASTEST_RANK_TIME", SECONDS, CUSTOM, FASTEST_RANK_NS), \
    COLUMN("F_SLOWEST_RANK_TIME", SECONDS, CUSTOM, SLOWEST_RANK_NS), \
    COLUMN("F_VARIANCE_RANK_TIME", VARIANCE, CUSTOM, NONE), \
    COLUMN("F_VARIANCE_RANK_BYTES", VARIANCE, CUSTOM, NONE)

// `version` added the start of the first close and the end of the last open.
#define TIMES(version) \
    START("OPEN", FIRST_OPEN_NS), START("READ", FIRST_READ_NS), START("WRITE", FIRST_WRITE_NS), \
    START("CLOSE", NONE, .first_version = (version)), END("OPEN", NONE, .first_version = (version)), \
    END("READ", LAST_READ_NS), END("WRITE", LAST_WRITE_NS), END("CLOSE", LAST_CLOSE_NS), \
    TIME("READ", READ_NS), TIME("WRITE", WRITE_NS), TIME("META", META_NS), \
    COLUMN("F_MAX_READ_TIME", SECONDS, CUSTOM, SLOWEST_READ_NS), \
    COLUMN("F_MAX_WRITE_TIME", SECONDS, CUSTOM, SLOWEST_WRITE_NS), \
    RANK_TIMES

#define TRANSFERS(name, reads, writes) \
    COUNT(name "_READS", READS, .subset_counter = (reads)), COUNT(name "_WRITES", WRITES, .subset_counter = (writes))
#define COLLECTIVE(name) TRANSFERS(name, COUNTER_COLLECTIVE_READS, COUNTER_COLLECTIVE_WRITES)
#define NONBLOCKING TRANSFERS("NB", COUNTER_ASYNC_READS, COUNTER_ASYNC_WRITES)
#define BYTES COUNT("BYTES_READ", BYTES_READ), COUNT("BYTES_WRITTEN", BYTES_WRITTEN)

static const struct darshan_column posix[] = {
    COUNT("OPENS", OPENS),
    COUNT("FILENOS", FILENOS, .first_version = 4, .counted_in_opens = true),
    COUNT("DUPS", DUPS, .first_version = 4, .counted_in_opens = true),
    COUNT("READS", READS), COUNT("WRITES", WRITES),
    COUNT("SEEKS", SEEKS), COUNT("STATS", STATS), COUNT("MMAPS", MAPS),
    COUNT("FOPENS", NONE, .last_version = 1, .invalidates_record = true),
    COUNT("FREADS", NONE, .last_version = 1), COUNT("FWRITES", NONE, .last_version = 1),
    COUNT("FSEEKS", NONE, .last_version = 1),
    COUNT("FSYNCS", SYNCS), COUNT("FDSYNCS", SYNCS, .subset_counter = COUNTER_DATA_SYNCS),
    COUNT("RENAME_SOURCES", RENAMES, .first_version = 4), COUNT("RENAME_TARGETS", NONE, .first_version = 4),
    COLUMN("RENAMED_FROM", ID, LAST, NONE, .first_version = 4),
    VALUE("MODE", NONE),
    BYTES, LAST_BYTES,
    COUNT("CONSEC_READS", CONSECUTIVE_READS), COUNT("CONSEC_WRITES", CONSECUTIVE_WRITES),
    COUNT("SEQ_READS", FORWARD_READS), COUNT("SEQ_WRITES", FORWARD_WRITES),
    COUNT("RW_SWITCHES", SWITCHES),
    COUNT("MEM_NOT_ALIGNED", MEMORY_MISALIGNED), VALUE("MEM_ALIGNMENT", NONE),
    COUNT("FILE_NOT_ALIGNED", MISALIGNED), VALUE("FILE_ALIGNMENT", ALIGNMENT),
    SIZES(""),
    TOP_FOUR("STRIDE", "STRIDE", SERIES_COMMON_STRIDES),
    TOP_FOUR("STRIDE", "COUNT", SERIES_COMMON_STRIDE_COUNTS),
    COMMON_SIZES, EXTREME_RANKS, TIMES(3),
};

static const struct darshan_column mpiio[] = {
    COUNT("INDEP_OPENS", OPENS), COUNT("COLL_OPENS", OPENS, .subset_counter = COUNTER_COLLECTIVE_OPENS),
    TRANSFERS("INDEP", 0, 0), COLLECTIVE("COLL"), COLLECTIVE("SPLIT"), NONBLOCKING,
    COUNT("SYNCS", SYNCS), COUNT("HINTS", HINTS), COUNT("VIEWS", VIEWS), VALUE("MODE", NONE),
    BYTES, COUNT("RW_SWITCHES", SWITCHES),
    SIZES("_AGG"), COMMON_SIZES, EXTREME_RANKS, TIMES(3),
};

static const struct darshan_column stdio[] = {
    COUNT("OPENS", OPENS), COUNT("FDOPENS", NONE, .first_version = 2),
    COUNT("READS", READS), COUNT("WRITES", WRITES),
    COUNT("SEEKS", SEEKS), COUNT("FLUSHES", FLUSHES),
    COUNT("BYTES_WRITTEN", BYTES_WRITTEN), COUNT("BYTES_READ", BYTES_READ),
    LAST_BYTES, EXTREME_RANKS,
    TIME("META", META_NS), TIME("WRITE", WRITE_NS), TIME("READ", READ_NS),
    START("OPEN", FIRST_OPEN_NS), START("CLOSE", NONE),
    START("WRITE", FIRST_WRITE_NS), START("READ", FIRST_READ_NS),
    END("OPEN", NONE), END("CLOSE", LAST_CLOSE_NS),
    END("WRITE", LAST_WRITE_NS), END("READ", LAST_READ_NS),
    RANK_TIMES,
};

static const struct darshan_column h5f[] = {
    COUNT("OPENS", OPENS), COUNT("FLUSHES", FLUSHES, .first_version = 3),
    VALUE("USE_MPIIO", NONE, .first_version = 3),
    START("OPEN", FIRST_OPEN_NS), START("CLOSE", NONE, .first_version = 2),
    END("OPEN", NONE, .first_version = 2), END("CLOSE", LAST_CLOSE_NS),
    TIME("META", META_NS, .first_version = 3),
};

static const struct darshan_column h5d[] = {
    COLUMN("FILE_REC_ID", ID, LAST, NONE, .first_version = 2),
    COUNT("OPENS", OPENS), COUNT("READS", READS), COUNT("WRITES", WRITES),
    COUNT("FLUSHES", FLUSHES), BYTES, COUNT("RW_SWITCHES", SWITCHES),
    COUNT("REGULAR_HYPERSLAB_SELECTS", NONE), COUNT("IRREGULAR_HYPERSLAB_SELECTS", NONE),
    COUNT("POINT_SELECTS", NONE),
    SIZES("_AGG"), COMMON_SHAPES,
    VALUE("DATASPACE_NDIMS", NONE), VALUE("DATASPACE_NPOINTS", NONE), VALUE("DATATYPE_SIZE", NONE),
    DIMENSIONS("CHUNK_SIZE"), VALUE("USE_MPIIO_COLLECTIVE", NONE), VALUE("USE_DEPRECATED", NONE),
    EXTREME_RANKS, TIMES(1),
};

// The file's byte counts duplicate those of its variables. Non-blocking transfers complete in the wait calls.
static const struct darshan_column pnetcdf_file[] = {
    COUNT("CREATES", OPENS, .first_version = 3),
    COUNT("INDEP_OPENS", NONE, .last_version = 2, .merges_into_next = true), COUNT("OPENS", OPENS),
    COUNT("REDEFS", NONE, .first_version = 3),
    COUNT("INDEP_WAITS", NONE, .first_version = 3), COUNT("COLL_WAITS", NONE, .first_version = 3),
    COUNT("SYNCS", SYNCS, .first_version = 3),
    COUNT("BYTES_READ", NONE, .first_version = 3), COUNT("BYTES_WRITTEN", NONE, .first_version = 3),
    COUNT("WAIT_FAILURES", FAILURES, .first_version = 3),
    START("OPEN", FIRST_OPEN_NS), START("CLOSE", NONE, .first_version = 2), START("WAIT", NONE, .first_version = 3),
    END("OPEN", NONE, .first_version = 2), END("CLOSE", LAST_CLOSE_NS), END("WAIT", NONE, .first_version = 3),
    TIME("META", META_NS, .first_version = 3), TIME("WAIT", SYNC_NS, .first_version = 3),
};

#define VAR_CALLS(name) \
    COUNT(name "_VAR", NONE), COUNT(name "_VAR1", NONE), COUNT(name "_VARA", NONE), \
    COUNT(name "_VARS", NONE), COUNT(name "_VARM", NONE), COUNT(name "_VARN", NONE)

static const struct darshan_column pnetcdf_var[] = {
    COLUMN("FILE_REC_ID", ID, LAST, NONE),
    COUNT("OPENS", OPENS), TRANSFERS("INDEP", 0, 0), COLLECTIVE("COLL"), NONBLOCKING,
    BYTES, COUNT("RW_SWITCHES", SWITCHES),
    VAR_CALLS("PUT"), COUNT("PUT_VARD", NONE), VAR_CALLS("GET"), COUNT("GET_VARD", NONE),
    VAR_CALLS("IPUT"), VAR_CALLS("IGET"), VAR_CALLS("BPUT"),
    SIZES("_AGG"), COMMON_SHAPES,
    VALUE("NDIMS", NONE), VALUE("NPOINTS", NONE), VALUE("DATATYPE_SIZE", NONE),
    VALUE("IS_RECORD_VAR", NONE),
    EXTREME_RANKS, TIMES(1),
};

#define COLUMNS(prefix, table) prefix, table, COUNT_OF(table)
// clang-format on

static_assert(COUNT_OF(pnetcdf_var) <= DARSHAN_MAX_COLUMNS, "the longest table fits a record");

const struct darshan_module darshan_modules[DARSHAN_MODULE_COUNT] = {
    [DARSHAN_NULL] = {"NULL"},
    [DARSHAN_POSIX] = {"POSIX", 4, LAYER_POSIX, COLUMNS("POSIX", posix)},
    [DARSHAN_MPIIO] = {"MPI-IO", 3, LAYER_MPIIO, COLUMNS("MPIIO", mpiio)},
    [DARSHAN_H5F] = {"H5F", 3, LAYER_HDF5, COLUMNS("H5F", h5f)},
    [DARSHAN_H5D] = {"H5D", 2, LAYER_HDF5, COLUMNS("H5D", h5d), true},
    [DARSHAN_PNETCDF_FILE] = {"PNETCDF_FILE", 3, LAYER_PNETCDF, COLUMNS("PNETCDF_FILE", pnetcdf_file)},
    [DARSHAN_PNETCDF_VAR] = {"PNETCDF_VAR", 1, LAYER_PNETCDF, COLUMNS("PNETCDF_VAR", pnetcdf_var), true},
    [DARSHAN_BGQ] = {"BG/Q"},
    [DARSHAN_LUSTRE] = {"LUSTRE", 2},
    [DARSHAN_STDIO] = {"STDIO", 2, LAYER_STDIO, COLUMNS("STDIO", stdio)},
    [DARSHAN_DXT_POSIX] = {"DXT_POSIX", 2, LAYER_POSIX, .threads_since = 2, .offsets_since = 1},
    [DARSHAN_DXT_MPIIO] = {"DXT_MPIIO", 3, LAYER_MPIIO, .threads_since = 3, .offsets_since = 2},
    [DARSHAN_MDHIM] = {"MDHIM"},
    [DARSHAN_APXC] = {"APXC"},
    [DARSHAN_APMPI] = {"APMPI"},
    [DARSHAN_HEATMAP] = {"HEATMAP", 1},
    [DARSHAN_DFS] = {"DFS"},
    [DARSHAN_DAOS] = {"DAOS"},
};

const int64_t darshan_size_bin_limits[DARSHAN_SIZE_BINS] = {
    100, KIB, 10 * KIB, 100 * KIB, MIB, 4 * MIB, 10 * MIB, 100 * MIB, GIB, INT64_MAX,
};

const struct darshan_heatmap_name darshan_heatmap_names[] = {
    {"heatmap:POSIX", UINT64_C(16592106915301738621), LAYER_POSIX},
    {"heatmap:STDIO", UINT64_C(3989511027826779520), LAYER_STDIO},
    {"heatmap:MPIIO", UINT64_C(3668870418325792824), LAYER_MPIIO},
    {nullptr},
};

int darshan_find_column_index(const struct darshan_module *module, const char *name)
{
    for (int i = 0; i < module->column_count; i++)
        if (!strcmp(module->columns[i].name, name))
            return i;
    return -1;
}

union darshan_value column_get_absent_value(const struct darshan_column *column)
{
    if (column_is_real(column))
        return (union darshan_value){.real = -1};
    return (union darshan_value){.integer = column->type == COLUMN_ID ? 0 : -1};
}
