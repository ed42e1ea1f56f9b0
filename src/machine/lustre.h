// The striping of a file over Lustre's object storage targets. A layout is read and written as an extended attribute,
// in the format of lustre_user.h.
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define LUSTRE_LAYOUT_XATTR "lustre.lov"

enum { LUSTRE_STRIPE_UNIT = 65536, LUSTRE_MAX_STRIPES = 2000 };

struct lustre_component {
    uint64_t start, end; // end is UINT64_MAX for a component that extends to the end of the file
    int64_t stripe_count, stripe_size;
    const char *pool; // may be empty
    bool on_metadata_target;
    int64_t target_count; // less than stripe_count in a directory's default layout
    const int64_t *targets;
    bool is_instantiated; // false until a write reaches the component
};

typedef void lustre_visitor(const struct lustre_component *component, void *context);

// Calls `visitor` for each instantiated component, in order. Returns false if `layout` cannot be decoded.
bool lustre_visit_components(const void *layout, size_t size, lustre_visitor *visitor, void *context);

// Also visits the components that are not instantiated, which have no targets.
bool lustre_visit_all_components(const void *layout, size_t size, lustre_visitor *visitor, void *context);

bool is_lustre_file(int fd);

// Sets the default layout for new files in the directory. An UNSET stripe_count or stripe_size keeps Lustre's default.
[[nodiscard]] bool lustre_set_striping(int directory_fd, int64_t stripe_count, int64_t stripe_size, struct error *err);
