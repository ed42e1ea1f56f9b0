#include "storage/parallel.h"

#include "base/text.h"
#include "base/units.h"
#include "machine/lustre.h"

#include <stdckdint.h>
#include <string.h>

#define FIELD(name) offsetof(struct io_params, name)

constexpr int MAX_CHUNK_COUNT = 1 << 24;

const struct option_spec parallel_option_table[] = {
    {"collective", OPTION_FLAG, FIELD(collective), "mpiio, hdf5: use collective I/O calls", .sweepable = true},
    {"hint", OPTION_TEXT_LIST, FIELD(hints), "mpiio, hdf5: an MPI-IO hint; may be repeated", .value_name = "KEY=VALUE"},
    {"files", OPTION_COUNT, FIELD(files), "Files that a pass accesses in sequence, each with the whole --volume",
     .sweepable = true, .min = 1, .max = 1e6},
    {"datasets", OPTION_COUNT, FIELD(datasets), "Equal parts of each file, which the workers access in sequence",
     .sweepable = true, .min = 1, .max = 1e6},
    {"width", OPTION_BYTES, FIELD(width),
     "Make each dataset a 2D array with rows of this length, and each request a tile of it", .sweepable = true,
     .min = 1, .max = TIB},
    {"block", OPTION_BYTES, FIELD(block),
     "The contiguous unit of a request: a tile's width, or the interleaving unit of a strided shared file",
     .sweepable = true, .min = 1, .max = GIB},
    {"chunk", OPTION_BYTES, FIELD(chunk), "hdf5: the chunk length, or with --width the side of a square chunk",
     .sweepable = true, .min = 1, .max = 2.0 * GIB},
    {"align", OPTION_BYTES, FIELD(align), "hdf5: the alignment of objects in the file; 4K by default",
     .sweepable = true, .min = 1, .max = GIB},
    {"threshold", OPTION_BYTES, FIELD(threshold), "hdf5: align only objects at least this large", .sweepable = true,
     .max = TIB},
    {"fill", OPTION_CHOICE, FIELD(fill),
     "hdf5: fill new datasets before writing them; off by default, and auto leaves it to HDF5", .sweepable = true,
     .choices = CHOICES("off", "on", "auto")},
    {"collective-metadata", OPTION_FLAG, FIELD(collective_metadata), "hdf5: read and write metadata collectively",
     .sweepable = true},
    {"stripe-count", OPTION_COUNT, FIELD(stripe_count),
     "Lustre: the number of targets (OSTs) that each file is striped over", .sweepable = true, .min = 1,
     .max = LUSTRE_MAX_STRIPES},
    {"stripe-size", OPTION_BYTES, FIELD(stripe_size), "Lustre: the bytes stored on one target before the next",
     .sweepable = true, .min = LUSTRE_STRIPE_UNIT, .max = 4.0 * GIB - LUSTRE_STRIPE_UNIT},
    {},
};

static bool has_api_in_sweep(const struct settings *settings, enum io_api api)
{
    const struct setting *apis = settings_find_option(settings, "api");
    for (size_t i = 0; apis->is_explicit && i < apis->value_count; i++)
        if (apis->values[i].choice == (int)api)
            return true;
    return false;
}

bool parallel_has_mpi_api(const struct settings *settings)
{
    return has_api_in_sweep(settings, API_HDF5) || has_api_in_sweep(settings, API_MPIIO);
}

// A flag whose values are all false counts as not requested.
static bool is_option_requested(const struct settings *settings, const char *name)
{
    const struct setting *setting = settings_find_option(settings, name);
    bool enabled = setting->option->type != OPTION_FLAG;
    for (size_t i = 0; !enabled && i < setting->value_count; i++)
        enabled = setting->values[i].flag;
    return setting->is_explicit && enabled;
}

[[nodiscard]] static bool validate_requirement(const struct settings *settings, const char *const *names,
                                               const char *requirement, bool is_met, struct error *err)
{
    for (; !is_met && *names; names++)
        if (is_option_requested(settings, *names))
            return raise_usage_error(err, "--%s needs %s", *names, requirement);
    return true;
}

// Maps striping hints to --stripe-count and --stripe-size: MPI applies them only to files that it creates itself.
[[nodiscard]] static bool apply_mpi_hint(struct settings *settings, const char *hint, bool is_lustre, struct error *err)
{
    AUTO_FREE char *key = xstrdup(hint);
    char *value = key;
    strsep(&value, "=");
    if (!value || !key[strspn(key, " ")] || !value[strspn(value, " ")])
        return raise_usage_error(err, "--hint takes KEY=VALUE, as in romio_cb_write=enable, not '%s'", hint);
    const char *option = !strcmp(key, "striping_factor") ? "stripe-count"
                         : !strcmp(key, "striping_unit") ? "stripe-size"
                                                         : nullptr;
    if (!is_lustre || !option || settings_is_explicit(settings, option))
        return true;
    AUTO_FREE char *max_stripes_text = xasprintf("%d", LUSTRE_MAX_STRIPES); // Lustre caps this at its target count
    return settings_set_options(settings, SETTINGS(option, strcmp(value, "-1") ? value : max_stripes_text), err);
}

bool parallel_validate_settings(struct settings *settings, const struct io_params *given,
                                const struct storage_target *target, struct error *err)
{
    bool uses_hdf5 = has_api_in_sweep(settings, API_HDF5), uses_mpi = parallel_has_mpi_api(settings);
    bool is_lustre = target && !given->file && is_lustre_file(target->fd);
    if (!validate_requirement(settings, CHOICES("collective", "hint"), "--api mpiio or hdf5", uses_mpi, err) ||
        !validate_requirement(settings, CHOICES("chunk", "align", "threshold", "fill", "collective-metadata"),
                              "--api hdf5", uses_hdf5, err) ||
        !validate_requirement(settings, CHOICES("stripe-count", "stripe-size"), "a directory on Lustre", is_lustre,
                              err) ||
        !validate_requirement(settings, CHOICES("files", "datasets", "width", "block"), "a directory, not --file",
                              !given->file, err))
        return false;
    for (const char *const *hint = given->hints; hint && *hint; hint++)
        if (!apply_mpi_hint(settings, *hint, is_lustre, err))
            return false;
    return true;
}

static int64_t compute_gcd(int64_t a, int64_t b)
{
    return b == 0 ? a : compute_gcd(b, a % b);
}

[[nodiscard]] static bool resolve_tiles(struct io_params *params, const struct engine *engine, struct error *err)
{
    if (params->width == UNSET && params->block == UNSET)
        return true;
    if (params->width == UNSET && (params->pattern != PATTERN_STRIDED || params->layout != LAYOUT_SHARED))
        return raise_usage_error(err, "--block needs --width, or --pattern strided with --layout shared");
    if (params->block == UNSET) { // choose the tile that is closest to a square
        int64_t gcd = compute_gcd(params->size, params->width);
        for (params->block = gcd; params->block % 2 == 0 && params->block / 2 >= params->size / params->block;)
            params->block /= 2;
    }
    if (params->size % params->block != 0 || MAX(params->width, 0) % params->block != 0)
        return raise_usage_error(err, "--block %s must divide --size%s", format_exact_size(params->block).text,
                                 params->width == UNSET ? "" : " and --width");
    if (params->size > GIB)
        return raise_usage_error(err, "--size is limited to 1G with --block or --width; reduce --size");
    if (params->memory == IO_MEMORY_GPU)
        return raise_usage_error(err, "--memory gpu does not support tiled requests; omit --block and --width");
    return !engine->submit ||
           raise_usage_error(err, "--api %s does not support tiled requests; omit --block and --width",
                             io_api_names[params->api]);
}

[[nodiscard]] static bool validate_chunk_size(const struct io_params *params, struct error *err)
{
    double chunk = (double)params->chunk;
    if (params->width != UNSET)
        chunk *= (double)MIN(params->chunk, params->width);
    if (chunk > 2.0 * GIB)
        return raise_usage_error(
            err, "with --width, --chunk is the side of a square chunk, which is limited to 2G bytes; reduce --chunk");
    return (double)params->volume * (double)io_count_workers_per_file(params) / chunk <= MAX_CHUNK_COUNT ||
           raise_usage_error(err, "a file would have over %d chunks; increase --chunk or reduce --volume",
                             MAX_CHUNK_COUNT);
}

[[nodiscard]] static bool validate_mpi_params(const struct io_params *params, struct error *err)
{
    const char *api = io_api_names[params->api];
    if (params->threads > 1)
        return raise_usage_error(err, "--api %s has one worker in each process; use more ranks, not --threads", api);
    if (params->collective && params->op == OP_MIXED)
        return raise_usage_error(err, "a collective request reads or writes on all ranks, so --op cannot be mixed");
    if (params->file && params->api == API_HDF5)
        return raise_usage_error(err, "--api hdf5 reads only files that it wrote; use --keep, not --file");
    return params->chunk == UNSET || validate_chunk_size(params, err);
}

bool parallel_resolve_params(struct io_params *params, const struct engine *engine, struct error *err)
{
    bool uses_mpi = engine->capabilities & ENGINE_MPI;
    if (!uses_mpi) {
        params->collective = false;
        params->hints = nullptr;
    }
    if (params->api != API_HDF5) {
        params->chunk = params->align = params->threshold = UNSET;
        params->fill = FILL_UNSET;
        params->collective_metadata = false;
    }
    if (params->fill > FILL_OFF && params->op == OP_WRITE && params->writes == WRITES_UNSET)
        params->writes = WRITES_APPEND; // only a new dataset is filled
    if (params->stripe_size != UNSET && params->stripe_size % LUSTRE_STRIPE_UNIT != 0)
        return raise_usage_error(err, "--stripe-size must be a multiple of 64K");
    if (!resolve_tiles(params, engine, err) || (uses_mpi && !validate_mpi_params(params, err)))
        return false;
    if (params->volume < params->size) // unset, or rejected later
        return true;
    int64_t rounded_volume = parallel_round_volume(params, params->volume);
    if (rounded_volume > params->volume)
        return raise_usage_error(err, "--volume must be at least %s to hold complete requests, rows and datasets",
                                 format_exact_size(rounded_volume).text);
    params->volume = rounded_volume;
    return true;
}

int64_t parallel_round_volume(const struct io_params *params, int64_t volume)
{
    if (params->datasets <= 1 && params->block == UNSET)
        return volume;
    int64_t tiles_per_row = params->width == UNSET ? 1 : params->width / params->block;
    int64_t request_multiple = tiles_per_row / compute_gcd(tiles_per_row, io_count_workers_per_file(params)), unit;
    if (ckd_mul(&unit, params->size * MAX(params->datasets, 1), request_multiple))
        return INT64_MAX;
    return MAX(volume / unit, 1) * unit;
}

void parallel_record_details(const struct io_params *params, const struct engine_details *details, struct point *point)
{
    point->mpi = details->mpi_version;
    point->hints.is_present = details->mpi_version;
    for (size_t i = 0; i < details->hint_count; i++) {
        AUTO_FREE char *key = text_escape_invalid_utf8(details->hints[i].key);
        value_map_set(&point->hints, key, value_from_string(details->hints[i].value));
    }
    for (const char *const *hint = params->hints; hint && *hint; hint++) {
        AUTO_FREE char *key = xstrdup(*hint);
        char *value = key;
        strsep(&value, "=");
        if (!value_map_has_string(&point->hints, key, value))
            point_add_note(point, "MPI does not report the hint %s as in effect", *hint);
    }
    if (details->hdf5_version)
        point->hdf5 =
            (struct hdf5_record){details->hdf5_version, details->hdf5_alignment,
                                 optional_bool_from(!details->why_not_collective), details->why_not_collective};
    if (params->collective && details->why_not_collective)
        point_add_note(point, "HDF5 did not transfer collectively: %s", details->why_not_collective);
}
