#include "machine/plugin.h"

#include "base/memory.h"
#include "machine/install.h"
#include "machine/launcher.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

const struct known_plugin known_plugins[] = {
    {"mpi", "multiple ranks, MPI-IO and MPI messages", "an MPI's headers", true},
    {"hdf5", "parallel HDF5", "parallel HDF5's headers", true},
    {"verbs", "InfiniBand and RoCE", "libibverbs' headers"},
    {"cuda", "NVIDIA GPUs", "the CUDA toolkit"},
    {"cufile", "GPUDirect Storage", "the CUDA toolkit with cufile.h"},
    {"hip", "AMD GPUs", "HIP's headers"},
    {"opencl", "OpenCL devices", "OpenCL's headers"},
    {"duktape", "SVG and PNG charts", "Duktape's headers"},
    {},
};

// Returns null if the plug-in was not built. The caller frees the path.
static char *find_plugin_file(const char *name, const char *mpi_name)
{
    AUTO_FREE char *relative_path = xasprintf("lib/iohop/%s%s%s.so", name, mpi_name ? "-" : "", mpi_name ?: "");
    AUTO_FREE char *path = install_resolve_path(relative_path);
    return access(path, F_OK) == 0 ? xstrdup(path) : nullptr;
}

const char *plugin_select_mpi()
{
    const char *requested = getenv("IOHOP_MPI");
    if (requested && *requested)
        return requested;
    const char *candidates[] = {launcher_detect().mpi_name ?: "openmpi", "openmpi", "mpich"};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        AUTO_FREE char *path = find_plugin_file("mpi", candidates[i]);
        if (path)
            return candidates[i];
    }
    return candidates[0];
}

[[nodiscard]] static void *load_plugin(const char *name, struct error *err)
{
    const struct known_plugin *known = known_plugins;
    while (known->name && strcmp(known->name, name) != 0)
        known++;
    const char *mpi_name = known->is_per_mpi ? plugin_select_mpi() : nullptr;
    if (mpi_name && strcmp(mpi_name, "openmpi") != 0 && strcmp(mpi_name, "mpich") != 0) {
        raise_usage_error(err, "IOHOP_MPI must be openmpi or mpich, not '%s'", mpi_name);
        return nullptr;
    }
    AUTO_FREE char *path = find_plugin_file(name, mpi_name);
    if (!path) {
        raise_unavailable_error(err, "the %s plug-in was not built%s%s; it needs %s", name, mpi_name ? " for " : "",
                                mpi_name ?: "", known->build_dependency ?: "its library's headers");
        return nullptr;
    }
    // RTLD_GLOBAL, because MPI libraries load components that resolve symbols against them.
    void *library = dlopen(path, RTLD_LAZY | RTLD_GLOBAL | RTLD_NODELETE);
    const struct plugin_header *plugin = library ? dlsym(library, "iohop_plugin") : nullptr;
    if (!plugin)
        error_set(err, ERROR_UNLOADABLE, "the %s plug-in cannot load: %s", name, dlerror());
    else if (plugin->version != PLUGIN_VERSION)
        raise_usage_error(err, "%s was built for a different version of iohop; rebuild it", path);
    else if (mpi_name && strcmp(plugin->mpi_name ?: "", mpi_name) != 0)
        raise_usage_error(err, "%s was built for an MPI other than %s; rebuild it", path, mpi_name);
    else
        return library;
    return nullptr;
}

const void *plugin_load_symbol(const char *name, const char *symbol, struct error *err)
{
    void *library = load_plugin(name, err);
    const void *address = library ? dlsym(library, symbol) : nullptr;
    if (library && !address)
        raise_usage_error(err, "the %s plug-in does not export %s; rebuild it", name, symbol);
    return address;
}
