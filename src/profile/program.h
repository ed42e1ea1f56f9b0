// What kind of program each process runs, so that advice can use its terms.
#pragma once

#include "profile/model.h"

// Sorted by precedence: a Python process also has C++ frames. LANGUAGE_C includes an unknown language.
enum program_language : uint8_t {
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_GO,
    LANGUAGE_RUST,
    LANGUAGE_FORTRAN,
    LANGUAGE_CXX,
    LANGUAGE_C,
};

enum program_package : uint32_t {
    PACKAGE_MPI = 1 << 0,
    PACKAGE_GPU = 1 << 1,
    PACKAGE_SQLITE = 1 << 2,
    PACKAGE_HDF5 = 1 << 3,
    PACKAGE_NETCDF = 1 << 4,
    PACKAGE_TORCH = 1 << 5,
    PACKAGE_TENSORFLOW = 1 << 6,
    PACKAGE_NUMPY = 1 << 7,
    PACKAGE_PANDAS = 1 << 8,
    PACKAGE_H5PY = 1 << 9,
    PACKAGE_XARRAY = 1 << 10,
    PACKAGE_ZARR = 1 << 11,
    PACKAGE_PYARROW = 1 << 12,
    PACKAGE_LAMMPS = 1 << 13,
};

struct program_description {
    enum program_language language;
    uint32_t packages; // enum program_package: seen in its stacks, call sites or files, though perhaps only imported
};

// Returns one description for each process. The caller frees the array.
struct program_description *program_describe_processes(const struct profile *profile);

// Whether the commands of both processes name the same executable.
bool process_has_same_program(const struct profile_process *a, const struct profile_process *b);

bool program_is_python_command(const char *command);
