#include "compat/h5perf_options.h"

#include "base/memory.h"
#include "base/units.h"
#include "compat/binary_size.h"
#include "compat/compat.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct h5perf_config, name)

const struct h5perf_api h5perf_apis[] = {
    {API_POSIX, "posix", "POSIX"}, {API_MPIIO, "mpiio", "MPIO"}, {API_HDF5, "phdf5", "PHDF5"}};

// Sizes are OPTION_TEXT because these tools interpret MB as MiB, unlike OPTION_BYTES.
const struct option_spec h5perf_option_table[] = {
    {"api", OPTION_TEXT_LIST, FIELD(api_lists), "Any of posix, mpiio and phdf5; all by default", 'A',
     .value_name = "LIST"},
    {"file-size", OPTION_TEXT, FIELD(file_size_text), "The size of one file, as in pio_perf, whose default is 64M", 'f',
     .value_name = "SIZE"},
    {"num-bytes", OPTION_TEXT, FIELD(bytes_text),
     "Instead of -f, the bytes per process and dataset; 256K by default, or 8K with -g", 'e', .value_name = "SIZE"},
    {"block-size", OPTION_TEXT, FIELD(block_text), "The block size within a transfer; half of -e by default", 'B',
     .value_name = "SIZE"},
    {"geometry", OPTION_FLAG, FIELD(is_2d), "Square datasets, with a side of -e for each process", 'g'},
    {"min-xfer-size", OPTION_TEXT, FIELD(min_size_text),
     "The minimum transfer size; half of -e by default, or 128K with -f", 'x', .value_name = "SIZE"},
    {"max-xfer-size", OPTION_TEXT, FIELD(max_size_text), "The maximum transfer size; -e by default, or 1M with -f", 'X',
     .value_name = "SIZE"},
    {"min-num-processes", OPTION_COUNT, FIELD(min_ranks), "The minimum process count", 'p', .default_text = "1",
     .max = 1e9},
    {"max-num-processes", OPTION_COUNT, FIELD(max_ranks), "The maximum process count; all by default", 'P', .max = 1e9},
    {"num-dsets", OPTION_COUNT, FIELD(dataset_count), "Datasets in each file", 'd', .default_text = "1", .min = 1,
     .max = 1e6},
    {"num-files", OPTION_COUNT, FIELD(file_count), "The number of files", 'F', .default_text = "1", .min = 1,
     .max = 1e6},
    {"num-iterations", OPTION_COUNT, FIELD(iteration_count), "Iterations of each test", 'i', .default_text = "1",
     .max = 1e6},
    {"interleaved", OPTION_FLAG, FIELD(interleaved), "Interleave the processes' blocks in each dataset", 'I'},
    {"collective", OPTION_FLAG, FIELD(collective), "Collective MPI-IO and HDF5 transfers", 'C'},
    {"chunk", OPTION_FLAG, FIELD(chunk), "Chunked HDF5 datasets", 'c'},
    {"no-fill", OPTION_FLAG, FIELD(no_fill), "Never fill new HDF5 datasets", 'n'},
    {"align", OPTION_TEXT, FIELD(align_text), "The alignment of HDF5's objects", 'a', .default_text = "1",
     .value_name = "SIZE"},
    {"threshold", OPTION_TEXT, FIELD(threshold_text), "The smallest object to align", 'T', .default_text = "1",
     .value_name = "SIZE"},
    {"write-only", OPTION_FLAG, FIELD(write_only), "Skip the read tests", 'w'},
    {"debug", OPTION_TEXT_LIST, FIELD(debug_lists),
     "Any of r (raw transfers), t (times), v (verify every byte) and a level; 3 shows each iteration", 'D',
     .value_name = "LIST"},
    {"output", OPTION_TEXT, FIELD(output), "Write the report to this file", 'o', .value_name = "FILE"},
    {"force", OPTION_FLAG, FIELD(force), "Replace the --output file if it exists"},
    {"cache", OPTION_TEXT, FIELD(cache), "As in 'iohop io'", .default_text = "cold", .value_name = "cold|direct|warm"},
    {"sync", OPTION_TEXT, FIELD(sync), "As in 'iohop io'", .default_text = "end", .value_name = "end|each|none"},
    {"verify", OPTION_TEXT, FIELD(verify), "As in 'iohop io'", .default_text = "sample",
     .value_name = "sample|full|off"},
    {},
};

// Leaves *size unchanged if `text` is null, or is a 0 that selects h5perf's default.
[[nodiscard]] static bool parse_size_option(char letter, const char *text, int64_t min, int64_t *size,
                                            struct error *err)
{
    if (!text || (min > 0 && !strcmp(text, "0") && strchr("eBxX", letter)))
        return true;
    if (parse_bytes(compat_make_size_binary(text), size, err) &&
        ((*size >= min && *size <= 1024 * TIB) ||
         raise_usage_error(err, "'%s' is not between %" PRId64 " and 1024T", text, min)))
        return true;
    error_add_prefix(err, "-%c", letter);
    return false;
}

[[nodiscard]] static bool parse_api_name(struct h5perf_config *config, const char *word, struct error *err)
{
    for (int i = 0; i < H5PERF_API_COUNT; i++)
        if (!strcasecmp(word, h5perf_apis[i].flag))
            return config->api_selected[i] = true;
    return raise_usage_error(err, "-A takes posix, mpiio and phdf5, not '%s'", word);
}

[[nodiscard]] static bool parse_debug_flag(struct h5perf_config *config, const char *word, struct error *err)
{
    if (!word[strspn(word, "0123456789")])
        config->debug_level = (int)MIN(strtol(word, nullptr, 10), 4);
    else if (!strcmp(word, "r"))
        config->print_raw = true;
    else if (!strcmp(word, "t"))
        config->print_times = true;
    else if (!strcmp(word, "v"))
        config->verify = "full";
    else
        return raise_usage_error(err, "-D takes r, t, v and a level from 0 to 4, not '%s'", word);
    return true;
}

static char *trim_whitespace(char *text)
{
    for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t\r\n");
}

[[nodiscard]] static bool parse_mpi_hint(struct h5perf_config *config, const char *word, struct error *err)
{
    AUTO_FREE char *key = xstrdup(word);
    char *value = key;
    strsep(&value, "=");
    if (!value || !*trim_whitespace(key) || !*trim_whitespace(value))
        return raise_usage_error(err, "HDF5_MPI_INFO must have the form KEY=VALUE;KEY=VALUE, not '%s'", word);
    *APPEND(config->hints, config->hint_count) = xasprintf("%s=%s", trim_whitespace(key), trim_whitespace(value));
    return true;
}

[[nodiscard]] static bool parse_word_lists(struct h5perf_config *config, const char *const *lists,
                                           const char *separator,
                                           bool (*parse_word)(struct h5perf_config *, const char *, struct error *),
                                           struct error *err)
{
    for (; lists && *lists; lists++) {
        AUTO_FREE char *copy = xstrdup(*lists);
        for (char *rest = copy, *word; (word = strsep(&rest, separator));)
            if (*trim_whitespace(word) && !parse_word(config, trim_whitespace(word), err))
                return false;
    }
    return true;
}

// If only one of -x and -X is given, the default of the other is clamped to it.
[[nodiscard]] static bool parse_transfer_sizes(struct h5perf_config *config, struct error *err)
{
    config->min_size = config->h5perf_format ? MAX(config->process_bytes / 2, 1) : 128 * KIB;
    config->max_size = config->h5perf_format ? config->process_bytes : MIB;
    if (!parse_size_option('x', config->min_size_text, 1, &config->min_size, err) ||
        !parse_size_option('X', config->max_size_text, 1, &config->max_size, err))
        return false;
    if (!config->min_size_text)
        config->min_size = MIN(config->min_size, config->max_size);
    if (!config->max_size_text)
        config->max_size = MAX(config->min_size, config->max_size);
    if (config->h5perf_format && !config->is_2d)
        config->max_size = MIN(config->max_size, config->process_bytes);
    if (config->h5perf_format)
        config->min_size = MIN(config->min_size, config->max_size);
    config->block_size = MIN(MAX(config->process_bytes / 2, 1), config->min_size);
    if (!parse_size_option('B', config->block_text, 1, &config->block_size, err))
        return false;
    config->block_size = MIN(config->block_size, config->process_bytes);
    return config->min_size <= config->max_size || raise_usage_error(err, "-x is larger than -X; swap them");
}

[[nodiscard]] static bool validate_dataset_layout(const struct h5perf_config *config, struct error *err)
{
    if (config->h5perf_format && config->file_size_text)
        return raise_usage_error(err,
                                 "-f cannot be combined with -e, -B or -g, which set the size per process; use -e");
    double side = (double)config->process_bytes * (double)config->max_ranks;
    if (config->h5perf_format && side * (config->is_2d ? side : 1) * (double)config->dataset_count > 0x1p60)
        return raise_usage_error(err, "the file size would exceed 2^60 bytes; reduce -e");
    if (h5perf_get_dataset_size(config, config->max_ranks) < config->max_ranks)
        return raise_usage_error(err, "-f leaves less than one byte per process and dataset; increase -f");
    if (config->h5perf_format && config->interleaved && !config->is_2d && config->block_size < config->min_size &&
        (config->min_size % config->block_size != 0 || config->process_bytes % config->block_size != 0))
        return raise_usage_error(err, "with -I, -B must divide -x and -e");
    for (int64_t size = config->min_size; config->is_2d && size <= config->max_size; size *= 2)
        if (config->process_bytes % size != 0 || config->process_bytes % config->block_size != 0)
            return raise_usage_error(err, "with -g, -B and every transfer size must divide -e");
    return true;
}

// The prefix may start with the name of an MPI-IO driver, as in "ufs:/scratch".
static const char *get_data_directory()
{
    const char *prefix = getenv("HDF5_PARAPREFIX");
    if (!prefix || !*prefix)
        return ".";
    const char *colon = prefix + strcspn(prefix, ":/");
    // NOLINTNEXTLINE(*ArrayBound): strcspn() stays within the string
    return *colon == ':' && access(prefix, F_OK) != 0 ? colon + 1 : prefix;
}

bool h5perf_resolve_config(struct h5perf_config *config, const struct settings *settings, int rank_count,
                           struct error *err)
{
    settings_fill_struct(settings, h5perf_option_table, config);
    config->h5perf_format =
        config->bytes_text || config->block_text || config->is_2d || !(config->file_size_text || config->is_pio_perf);
    config->file_size = 64 * MIB;
    config->process_bytes = config->is_2d ? 8 * KIB : 256 * KIB;
    config->directory = get_data_directory();
    if (config->max_ranks == UNSET)
        config->max_ranks = rank_count;
    if (MAX(config->min_ranks, config->max_ranks) > rank_count)
        return raise_usage_error(
            err, "-p and -P can be at most the %d processes of this job; start more with mpirun or srun", rank_count);
    config->max_ranks = MAX(config->max_ranks, 1); // h5perf adjusts these, and scripts rely on it
    config->min_ranks = CLAMP(config->min_ranks, 1, config->max_ranks);
    config->iteration_count = MAX(config->iteration_count, 1);
    return parse_word_lists(config, config->api_lists ?: CHOICES("posix,mpiio,phdf5"), ",", parse_api_name, err) &&
           (memchr(config->api_selected, true, sizeof config->api_selected) || parse_api_name(config, "", err)) &&
           parse_word_lists(config, config->debug_lists, ",", parse_debug_flag, err) &&
           parse_word_lists(config, CHOICES(getenv("HDF5_MPI_INFO")), ";", parse_mpi_hint, err) &&
           parse_size_option('f', config->file_size_text, 1, &config->file_size, err) &&
           parse_size_option('e', config->bytes_text, 1, &config->process_bytes, err) &&
           parse_size_option('a', config->align_text, 1, &config->align, err) &&
           parse_size_option('T', config->threshold_text, 0, &config->threshold, err) &&
           parse_transfer_sizes(config, err) && validate_dataset_layout(config, err);
}
