// The MPI-IO, HDF5 and Lustre options of `iohop io`.
#pragma once

#include "storage/io_params.h"
#include "storage/target.h"

extern const struct option_spec parallel_option_table[];

// Whether the sweep includes --api mpiio or hdf5.
bool parallel_has_mpi_api(const struct settings *settings);

// Rejects options that apply to none of the sweep's APIs or not to `target`.
// `given` has the first value of each setting.
[[nodiscard]] bool parallel_validate_settings(struct settings *settings, const struct io_params *given,
                                              const struct storage_target *target, struct error *err);

// Unsets the parameters that do not apply to the point, and rejects invalid combinations.
[[nodiscard]] bool parallel_resolve_params(struct io_params *params, const struct engine *engine, struct error *err);

// Rounds `volume` down to a multiple of the unit that holds complete requests, rows and datasets; at least one unit.
int64_t parallel_round_volume(const struct io_params *params, int64_t volume);

// Records an MPI engine's `details`, with a note for each requested hint or collective mode that it did not apply.
void parallel_record_details(const struct io_params *params, const struct engine_details *details, struct point *point);
