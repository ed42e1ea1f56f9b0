#include "cli/environment.h"

#include "base/memory.h"
#include "base/option.h"

#include <dirent.h>

static const struct option_spec variables[] = {
    {"IOHOP_GPU_TIMEOUT", OPTION_SECONDS, .min = 0.001},
    {"IOHOP_MPI_TIMEOUT", OPTION_SECONDS, .min = 0.001},
    {"IOHOP_MPI", OPTION_CHOICE, .choices = CHOICES("openmpi", "mpich")},
    {"IOHOP_MPI_GPU_AWARE", OPTION_FLAG},
    {"IOHOP_SITE", OPTION_TEXT}, // the command that loads the site file reports its errors
    {"IOHOP_SYSROOT", OPTION_TEXT, .value_name = "DIR"},
};

[[nodiscard]] static bool validate_variable(const struct option_spec *variable, const char *text, struct error *err)
{
    union option_value value;
    if (!option_parse_value(variable, text, &value, err))
        return false;
    if (variable->type == OPTION_CHOICE) // a choice matches in any case
        return !setenv(variable->name, variable->choices[value.choice], true) || raise_error(err, "%m");
    if (!variable->value_name)
        return true;
    DIR *directory = opendir(text);
    return directory ? closedir(directory) == 0 : raise_usage_error(err, "cannot open the directory %s: %m", text);
}

bool environment_validate_variables(struct error *err)
{
    for (const struct option_spec *variable = variables; variable < variables + COUNT_OF(variables); variable++) {
        const char *text = getenv(variable->name);
        if (text && !*text) {
            unsetenv(variable->name);
        } else if (text && !validate_variable(variable, text, err)) {
            error_add_prefix(err, "%s", variable->name);
            return false;
        }
    }
    return true;
}
