// Tables of Darshan's modules: the columns of every version, and their mapping to profile counters.
#pragma once

#include "profile/darshan/format.h"
#include "profile/model.h"

constexpr int DARSHAN_MAX_COLUMNS = 160;
constexpr int DARSHAN_SIZE_BINS = 10;
constexpr int DARSHAN_COMMON_VALUES = 4;

// Every column takes eight bytes.
enum column_type : uint8_t {
    COLUMN_INTEGER,
    COLUMN_LAST_BYTE, // an offset; 0 if there was no such byte
    COLUMN_ID,        // a name record's id; 0 for none
    COLUMN_SECONDS,   // this and the following are doubles
    COLUMN_TIMESTAMP, // 0 if the event never occurred
    COLUMN_VARIANCE,
};

// How darshan-parser --total combines a column. TOTAL_CUSTOM columns have dedicated code or are not combined.
enum column_total : uint8_t { TOTAL_CUSTOM, TOTAL_SUM, TOTAL_LAST, TOTAL_MAX, TOTAL_MIN_POSITIVE };

// Columns that form histograms. The two size series are BIN_READ_SIZE and BIN_WRITE_SIZE.
enum column_series : uint8_t {
    SERIES_NONE,
    SERIES_READ_SIZES,
    SERIES_WRITE_SIZES,
    SERIES_COMMON_SIZES,
    SERIES_COMMON_SIZE_COUNTS,
    SERIES_COMMON_STRIDES,
    SERIES_COMMON_STRIDE_COUNTS,
    SERIES_COUNT,
};

struct darshan_column {
    const char *name; // without the module's prefix
    enum column_type type;
    enum column_total total;
    enum profile_counter counter;        // the profile counter that it adds to; COUNTER_COUNT for none
    enum profile_counter subset_counter; // a subset of `counter` that it also adds to; 0 for none
    enum column_series series;
    uint8_t slot;                        // in the series
    uint8_t first_version, last_version; // the versions that store it; 0 for no limit
    bool counted_in_opens;               // OPENS counts these calls too
    bool merges_into_next;               // later versions count it in the next column
    bool invalidates_record;             // if positive, the record mixes two layers and is skipped
};

struct darshan_module {
    const char *name;
    uint32_t version; // the newest version read, and the one written; 0 if the module is skipped
    enum profile_layer layer;

    const char *prefix; // this and the next three fields apply to counter modules
    const struct darshan_column *columns;
    int column_count;
    bool has_object_names; // a name is "FILE:OBJECT", and the first column is the file's id

    uint32_t threads_since, offsets_since; // for DXT: the versions that added them
};

extern const struct darshan_module darshan_modules[DARSHAN_MODULE_COUNT];

// The inclusive upper bound of each request size bin.
extern const int64_t darshan_size_bin_limits[DARSHAN_SIZE_BINS];

// Darshan's tools identify a heat map by `id`, not by its name record. A null `name` terminates the array.
extern const struct darshan_heatmap_name {
    const char *name;
    uint64_t id;
    enum profile_layer layer;
} darshan_heatmap_names[];

// A counter record of any version, with one value per column of the module's table. A column that the version does
// not store is -1, or 0 for COLUMN_ID.
struct darshan_record {
    struct darshan_key key;
    union darshan_value {
        int64_t integer;
        double real;
    } values[DARSHAN_MAX_COLUMNS];
};

// Returns -1 if `module` has no column called `name`.
int darshan_find_column_index(const struct darshan_module *module, const char *name);

// Returns the value that means "not recorded" in `column`.
union darshan_value column_get_absent_value(const struct darshan_column *column);

static inline bool column_is_real(const struct darshan_column *column)
{
    return column->type >= COLUMN_SECONDS;
}

static inline bool column_is_stored(const struct darshan_column *column, uint32_t version)
{
    return version >= column->first_version && (!column->last_version || version <= column->last_version);
}
