// Runs the page's chart scripts without a browser.
#include "machine/plugin.h"
#include "report/page/interpreter.h"

#include <duktape.h>

static void set_script_error(duk_context *context, struct error *err)
{
    raise_error(err, "the chart script failed in Duktape: %s", duk_safe_to_string(context, -1));
}

[[nodiscard]] static void *create_context(const char *script, struct error *err)
{
    duk_context *context = duk_create_heap_default();
    if (!context) {
        raise_error(err, "cannot create a Duktape heap: out of memory");
        return nullptr;
    }
    if (duk_peval_string(context, script) == 0)
        return context;
    set_script_error(context, err);
    duk_destroy_heap(context);
    return nullptr;
}

[[nodiscard]] static const char *call_function(void *context, const char *function_name, const char *argument,
                                               struct error *err)
{
    duk_set_top(context, 0);
    duk_get_global_string(context, function_name);
    duk_push_string(context, argument);
    if (duk_pcall(context, 1) == DUK_EXEC_SUCCESS)
        return duk_safe_to_string(context, -1);
    set_script_error(context, err);
    return nullptr;
}

static void destroy_context(void *context)
{
    duk_destroy_heap(context);
}

PLUGIN_DECLARE();
PLUGIN_EXPORT const struct script_interpreter iohop_interpreter = {create_context, call_function, destroy_context};
