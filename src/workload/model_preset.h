// The size of a language model, and how training divides it among processes.
#pragma once

#include "measure/param.h"

constexpr int WEIGHT_BYTES_PER_PARAMETER = 2;     // BF16
constexpr int OPTIMIZER_BYTES_PER_PARAMETER = 12; // Adam's FP32 weight, momentum and variance

struct model_preset {
    int64_t parameter_count;
    int tensor_parallelism, pipeline_parallelism, data_parallelism;
    int zero_stage, layer_count;
};

extern const char *const model_preset_names[];

// The options that select a model.
struct model_selection {
    int preset; // an index in model_preset_names, or UNSET
    int64_t parameter_count;
    double scale;
};

// clang-format off
#define MODEL_OPTION_ROWS(offset, model_help, scale_help)                                             \
    {"model", OPTION_CHOICE, (offset) + offsetof(struct model_selection, preset), model_help,         \
     .sweepable = true, .choices = model_preset_names},                                               \
    {"parameters", OPTION_COUNT, (offset) + offsetof(struct model_selection, parameter_count),        \
     "A parameter count, such as 7e9, instead of --model", .sweepable = true, .min = 1, .max = 1e15}, \
    {"scale", OPTION_NUMBER, (offset) + offsetof(struct model_selection, scale), scale_help,          \
     .sweepable = true, .min = 1e-9, .max = 1, .value_name = "FRACTION"}
// clang-format on

static inline bool model_is_selected(const struct model_selection *selection)
{
    return selection->preset != UNSET || selection->parameter_count != UNSET;
}

[[nodiscard]] bool model_validate_selection(const struct model_selection *selection, struct error *err);

// A plain parameter count yields a model for one process, under ZeRO stage 3. Ignores the scale.
struct model_preset model_get_preset(const struct model_selection *selection);

// Returns the preset's name or the parameter count, from a point's `params`. Interned.
const char *model_format_name(const struct value_map *params);

// Rounds down to two significant digits, and to at most 1.
double model_round_scale(double scale);
