// Open and close for engines whose library, such as MPI-IO, opens the file itself. If the ranks share the file, the
// library's calls are collective.
#pragma once

#include "storage/io_job.h"

// Collective. `ready` says whether this worker's own descriptor is open and the cache prepared.
[[nodiscard]] bool library_open_file(struct io_worker *worker, bool ready, struct error *err);
[[nodiscard]] bool library_close_file(struct io_worker *worker, struct error *err);
