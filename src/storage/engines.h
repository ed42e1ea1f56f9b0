// Finds the engines that IO_ENGINE_ROWS lists.
#pragma once

#include "storage/io_params.h"

// Fails if this build or host does not support `api`.
[[nodiscard]] const struct engine *engine_find_by_api(enum io_api api, struct error *err);

// Returns the best available API that supports a queue depth above 1, or API_POSIX if there is none.
enum io_api engine_choose_async_api();

// Fails if `engine`, from the plug-in `plugin_name`, was compiled against another version of engine.h.
[[nodiscard]] bool engine_validate_abi(const struct engine *engine, const char *plugin_name, struct error *err);
