// Deduplicates call sites, which every thread of every rank records separately, and resolves each to its function,
// file and line, using the module's debug information.
#pragma once

#include "base/string_map.h"
#include "profile/model.h"

// A zero-initialized resolver is empty.
struct symbol_resolver {
    struct string_map call_sites;
    size_t module_count;
    struct symbol_module *modules;
};

void symbols_clear_resolver(struct symbol_resolver *resolver);

// Returns the index of `call_site`, which is the previous `resolver->call_sites.count` if it is new.
size_t symbols_add_call_site(struct symbol_resolver *resolver, const struct profile_call_site *call_site,
                             uint64_t fingerprint);

// Returns module_compute_fingerprint() of the regular file `path`, or 0.
uint64_t symbols_read_fingerprint(const char *path);

// Resolves `call_site->module` and `call_site->offset` as far as possible. Does nothing if the module no longer
// matches `fingerprint`. The resulting strings are owned by `resolver`.
void symbols_resolve_call_site(struct symbol_resolver *resolver, struct profile_call_site *call_site,
                               uint64_t fingerprint);
