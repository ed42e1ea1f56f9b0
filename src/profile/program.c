#include "profile/program.h"

#include "base/hash.h"
#include "profile/samples.h"

#include <string.h>

struct program_traits {
    uint32_t languages, packages; // bit masks
};

struct trait_marker {
    const char *text;
    struct program_traits traits;
};

// Substrings of the path of a module, a source file or an opened file.
static const struct trait_marker path_markers[] = {
    {"/libjvm.", {1 << LANGUAGE_JAVA}},
    {"/libjava.", {1 << LANGUAGE_JAVA}},
    {"/libjli.", {1 << LANGUAGE_JAVA}},
    {"/jvm.cfg", {1 << LANGUAGE_JAVA}},
    {"/rustc/", {1 << LANGUAGE_RUST}},
    {"/libgfortran", {1 << LANGUAGE_FORTRAN}},
    {"/libifcore", {1 << LANGUAGE_FORTRAN}},
    {"/libstdc++", {1 << LANGUAGE_CXX}},
    {"/libc++", {1 << LANGUAGE_CXX}},
    {"/libmpi", {.packages = PACKAGE_MPI}},
    {"/mpi4py/", {.packages = PACKAGE_MPI}},
    {"/openmpi", {.packages = PACKAGE_MPI}},
    {"/libcuda.so", {.packages = PACKAGE_GPU}},
    {"/libamdhip64", {.packages = PACKAGE_GPU}},
    {"/dev/nvidia-uvm", {.packages = PACKAGE_GPU}},
    {"/dev/kfd", {.packages = PACKAGE_GPU}},
    {"sqlite", {.packages = PACKAGE_SQLITE}},
    {"/libhdf5", {.packages = PACKAGE_HDF5}},
    {"/libnetcdf", {.packages = PACKAGE_NETCDF}},
    {"-packages/netCDF4/", {.packages = PACKAGE_NETCDF}},
    {"-packages/torch/", {.packages = PACKAGE_TORCH}},
    {"-packages/tensorflow/", {.packages = PACKAGE_TENSORFLOW}},
    {"-packages/numpy/", {.packages = PACKAGE_NUMPY}},
    {"-packages/pandas/", {.packages = PACKAGE_PANDAS}},
    {"-packages/h5py/", {.packages = PACKAGE_H5PY | PACKAGE_HDF5}},
    {"-packages/xarray/", {.packages = PACKAGE_XARRAY}},
    {"-packages/zarr/", {.packages = PACKAGE_ZARR}},
    {"-packages/pyarrow/", {.packages = PACKAGE_PYARROW}},
    {"/liblammps", {.packages = PACKAGE_LAMMPS}},
};

// Prefixes of a function's name.
static const struct trait_marker function_markers[] = {
    {"runtime.", {1 << LANGUAGE_GO}},          {"std::rt::", {1 << LANGUAGE_RUST}},
    {"std::sys::", {1 << LANGUAGE_RUST}},      {"MAIN__", {1 << LANGUAGE_FORTRAN}},
    {"MPI_", {.packages = PACKAGE_MPI}},       {"PMPI_", {.packages = PACKAGE_MPI}},
    {"sqlite3", {.packages = PACKAGE_SQLITE}}, {"LAMMPS_NS::", {1 << LANGUAGE_CXX, PACKAGE_LAMMPS}},
};

// A source file's extension.
static const struct trait_marker extension_markers[] = {
    {".rs", {1 << LANGUAGE_RUST}},     {".go", {1 << LANGUAGE_GO}},  {".f", {1 << LANGUAGE_FORTRAN}},
    {".f90", {1 << LANGUAGE_FORTRAN}}, {".cc", {1 << LANGUAGE_CXX}}, {".cpp", {1 << LANGUAGE_CXX}},
    {".cxx", {1 << LANGUAGE_CXX}},
};

struct stack_traits {
    const struct profile_stack *key;
    struct program_traits traits;
    UT_hash_handle hh;
};

static void merge_traits(struct program_traits *traits, struct program_traits other)
{
    traits->languages |= other.languages;
    traits->packages |= other.packages;
}

static void add_path_traits(struct program_traits *traits, const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(path_markers); i++)
        if (strstr(path, path_markers[i].text))
            merge_traits(traits, path_markers[i].traits);
}

static void add_frame_traits(struct program_traits *traits, const struct profile_call_site *frame)
{
    add_path_traits(traits, frame->module);
    add_path_traits(traits, frame->file);
    for (size_t i = 0; frame->function && i < COUNT_OF(function_markers); i++)
        if (!strncmp(frame->function, function_markers[i].text, strlen(function_markers[i].text)))
            merge_traits(traits, function_markers[i].traits);
    const char *extension = frame->file ? strrchr(frame->file, '.') : nullptr;
    for (size_t i = 0; extension && i < COUNT_OF(extension_markers); i++)
        if (!strcasecmp(extension, extension_markers[i].text))
            merge_traits(traits, extension_markers[i].traits);
}

// Stacks share their callers, so `visited` has each frame examined once.
static void add_stack_traits(struct program_traits *traits, const struct profile_stack *stack,
                             struct stack_traits **visited)
{
    for (; stack; stack = stack->caller) {
        size_t visited_count = HASH_COUNT(*visited);
        struct stack_traits *entry = HASH_FIND_OR_ADD(*visited, stack);
        if (HASH_COUNT(*visited) > visited_count)
            add_frame_traits(&entry->traits, &stack->frame);
        merge_traits(traits, entry->traits);
    }
}

static void add_recorded_traits(struct program_traits *traits, const struct profile *profile)
{
    for (size_t i = 0; i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        const struct profile_file *file = &profile->files[record->file];
        if (file->is_system || strstr(file->path, "/lib/"))
            add_path_traits(&traits[record->process], file->path);
        traits[record->process].packages |= record->layer == LAYER_MPIIO    ? PACKAGE_MPI
                                            : record->layer == LAYER_HDF5   ? PACKAGE_HDF5
                                            : record->layer == LAYER_CUFILE ? PACKAGE_GPU
                                                                            : 0;
    }
    AUTO_FREE struct program_traits *site_traits = xcalloc(profile->call_site_count + 1, sizeof *site_traits);
    for (size_t i = 0; i < profile->call_site_count; i++)
        add_frame_traits(&site_traits[i], &profile->call_sites[i]);
    for (size_t i = 0; i < profile->by_call_site_count; i++)
        if (profile->by_call_site[i].call_site != NO_INDEX)
            merge_traits(&traits[profile->by_call_site[i].process], site_traits[profile->by_call_site[i].call_site]);
}

bool process_has_same_program(const struct profile_process *a, const struct profile_process *b)
{
    if (!a->command || !b->command)
        return false;
    size_t length = strcspn(a->command, " ");
    return length == strcspn(b->command, " ") && !strncmp(a->command, b->command, length);
}

bool program_is_python_command(const char *command)
{
    size_t length = strcspn(command, " ");
    const char *slash = memrchr(command, '/', length);
    return !strncmp(slash ? slash + 1 : command, "python", strlen("python"));
}

struct program_description *program_describe_processes(const struct profile *profile)
{
    AUTO_FREE struct program_traits *traits = xcalloc(profile->process_count + 1, sizeof *traits);
    struct stack_traits *visited = nullptr;
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct profile_sample *sample = &profile->samples[i];
        add_stack_traits(&traits[sample->process], sample->native_stack, &visited);
        add_stack_traits(&traits[sample->process], sample->python_stack, &visited);
    }
    HASH_FREE_ALL(visited);
    add_recorded_traits(traits, profile);

    struct program_description *programs = xcalloc(profile->process_count + 1, sizeof *programs);
    for (size_t i = 0; i < profile->process_count; i++) {
        const struct profile_process *process = &profile->processes[i];
        if (process->parent < i && process_has_same_program(process, &profile->processes[process->parent]))
            merge_traits(&traits[i], traits[process->parent]);
        bool is_python = process->is_python || program_is_python_command(process->command ?: profile->command ?: "");
        if (profile->rank_count > 1 && !profile->sample_count && !is_python) // without stacks, ranks imply MPI
            traits[i].packages |= PACKAGE_MPI;
        uint32_t languages = traits[i].languages | (uint32_t)is_python << LANGUAGE_PYTHON | 1 << LANGUAGE_C;
        programs[i] = (struct program_description){__builtin_ctz(languages), traits[i].packages};
    }
    return programs;
}
