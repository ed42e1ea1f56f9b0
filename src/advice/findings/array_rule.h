// The common part of the rules about chunked arrays: it finds the work on each array, and the interface used.
#pragma once

#include "advice/findings/array_usage.h"
#include "advice/findings/finding.h"

// The interface through which the program uses an array.
enum array_api : uint8_t {
    API_HDF5_C,
    API_HDF5_FORTRAN,
    API_H5PY,
    API_NETCDF_C,
    API_NETCDF_FORTRAN,
    API_NETCDF_PYTHON,
    API_XARRAY,
    API_ZARR,
    API_PARQUET,
};

struct array_rule {
    bool (*matches_array)(const struct array_usage *usage);

    // Receives `finding` with the time of all the work on `usage` as its `seconds`, and completes or rejects it.
    bool (*fill_finding)(const struct array_usage *usage, enum array_api api, struct finding *finding);
};

// Merges the arrays that match `rule`, and fills `finding` for the first of them that the rule accepts.
bool array_rule_check_usages(const struct array_rule *rule, struct finding *finding);
