// The section of `iohop topo` that lists the engines and plug-ins, with the reason for each that is unavailable.
#include "topo/section.h"

#include "machine/plugin.h"
#include "storage/engines.h"

static void add_feature_row(struct topo_section *section, const char *name, const char *purpose, bool is_available,
                            const struct error *err)
{
    TOPO_ADD_ROW(section, {"name", "name", value_from_string(name)}, {"purpose", "for", value_from_string(purpose)},
                 {"available", nullptr, value_from_bool(is_available)},
                 {"state", "state", value_from_string(is_available ? "ready" : err->message)});
}

void topo_list_features(struct topo_section *section)
{
    struct error err;
    add_feature_row(section, "uring", "queued I/O", engine_find_by_api(API_URING, &err), &err);
    add_feature_row(section, "aio", "queued I/O", engine_find_by_api(API_AIO, &err), &err);
    for (const struct known_plugin *known = known_plugins; known->name; known++)
        add_feature_row(section, known->name, known->purpose, plugin_load_symbol(known->name, "iohop_plugin", &err),
                        &err);
}
