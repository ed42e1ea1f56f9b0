#include "storage/engines.h"

#include "machine/plugin.h"

#define DECLARE_ENGINE(api, name) extern const struct engine name##_engine;
#define IGNORE_ROW(...)
IO_ENGINE_ROWS(DECLARE_ENGINE, IGNORE_ROW)

#define BUILT_IN_ENTRY(api, name) [api] = {&name##_engine},
#define PLUGIN_ENTRY(api, name, plugin) [api] = {nullptr, plugin, "iohop_" #name "_engine"},
static struct {
    const struct engine *built_in;
    const char *plugin_name, *symbol;
    bool is_available; // cached, since the check can take milliseconds
} engines[] = {IO_ENGINE_ROWS(BUILT_IN_ENTRY, PLUGIN_ENTRY)};

bool engine_validate_abi(const struct engine *engine, const char *plugin_name, struct error *err)
{
    return engine->abi_version == ENGINE_ABI_VERSION ||
           raise_usage_error(err, "the %s plug-in has version %u of the engine interface, not %u; rebuild it",
                             plugin_name, engine->abi_version, ENGINE_ABI_VERSION);
}

[[nodiscard]] static bool check_engine_available(const struct engine *engine, const char *name, struct error *err)
{
    if (!engine->transfer && !engine->submit) // it was compiled without its library
        return raise_unavailable_error(
            err, "this build does not support --api %s; install the lib%s headers and rebuild", name, name);
    return !engine->check_available || engine->check_available(err) || error_mark_unavailable(err);
}

const struct engine *engine_find_by_api(enum io_api api, struct error *err)
{
    auto entry = &engines[api];
    const struct engine *engine = entry->built_in ?: plugin_load_symbol(entry->plugin_name, entry->symbol, err);
    if (engine && !entry->is_available)
        entry->is_available = (entry->built_in || engine_validate_abi(engine, entry->plugin_name, err)) &&
                              check_engine_available(engine, io_api_names[api], err);
    return entry->is_available ? engine : nullptr;
}

enum io_api engine_choose_async_api()
{
    return engine_find_by_api(API_URING, IGNORE_ERROR) ? API_URING
           : engine_find_by_api(API_AIO, IGNORE_ERROR) ? API_AIO
                                                       : API_POSIX;
}
