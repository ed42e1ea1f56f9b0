// A plug-in is a shared object in lib/iohop that links a vendor's library. It is loaded on demand and never unloaded.
// It links its own copy of the base layer, and can use no other symbol of iohop.
#pragma once

#include "base/error.h"

// Increment this whenever an interface that a plug-in implements or receives changes.
constexpr int PLUGIN_VERSION = 2;

struct plugin_header {
    int version;
    const char *mpi_name; // the MPI that it was built for, or null
};

// Protected visibility, since several plug-ins export the same names.
#define PLUGIN_EXPORT __attribute__((visibility("protected")))

// Every plug-in uses this macro exactly once.
#define PLUGIN_DECLARE(...) PLUGIN_EXPORT const struct plugin_header iohop_plugin = {PLUGIN_VERSION, __VA_ARGS__}

struct known_plugin {
    const char *name;
    const char *purpose;
    const char *build_dependency;
    bool is_per_mpi; // built once for each MPI, as NAME-openmpi.so and NAME-mpich.so
};

extern const struct known_plugin known_plugins[]; // ends with a zeroed row

// Returns the MPI whose plug-ins are loaded: $IOHOP_MPI, else the launcher's preferred MPI, else any that was built.
const char *plugin_select_mpi();

// Loads the plug-in `name` if necessary, and returns the address of `symbol`.
[[nodiscard]] const void *plugin_load_symbol(const char *name, const char *symbol, struct error *err);
