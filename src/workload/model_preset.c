#include "workload/model_preset.h"

#include <math.h>

const char *const model_preset_names[] = {"llama3-8b", "llama3-70b", "llama3-405b", "llama3-1t", nullptr};

// The configurations of MLPerf Storage's checkpoint benchmark.
static const struct model_preset presets[] = {
    {8'030'261'248, 1, 1, 8, 3, 32},
    {69'882'617'856, 8, 1, 8, 3, 80},
    {405'853'388'800, 8, 32, 2, 1, 126},
    {1'183'035'102'480, 8, 64, 2, 1, 128},
};

bool model_validate_selection(const struct model_selection *selection, struct error *err)
{
    return selection->preset == UNSET || selection->parameter_count == UNSET ||
           raise_usage_error(err, "--model and --parameters are mutually exclusive; specify only one");
}

struct model_preset model_get_preset(const struct model_selection *selection)
{
    return selection->preset != UNSET ? presets[selection->preset]
                                      : (struct model_preset){selection->parameter_count, 1, 1, 1, 3, 1};
}

const char *model_format_name(const struct value_map *params)
{
    return value_map_get_string(params, "model")
               ?: text_intern_format("%.0f parameters", value_map_get_number(params, "parameters"));
}

double model_round_scale(double scale)
{
    double factor = pow(10, 1 - floor(log10(scale)));
    return scale > 0 ? fmin(floor(scale * factor) / factor, 1) : 0;
}
