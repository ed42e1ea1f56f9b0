#include "workload/load_verdict.h"

#include "workload/file_sweep.h"

const char *const load_method_names[] = {"mmap", "read", "parallel", "direct", nullptr};

// Null if no common loader has the method.
// clang-format off
static const char *const loader_settings[][METHOD_COUNT] = {
    [MODEL_SAFETENSORS] = {
        [METHOD_MMAP] = "the default of safetensors, or vLLM's --safetensors-load-strategy lazy",
        [METHOD_READ] = "vLLM's --safetensors-load-strategy eager, or backend=\"pread\" in safetensors 0.8",
        [METHOD_PARALLEL] = "vLLM's --load-format runai_streamer",
        [METHOD_DIRECT] = "vLLM's --load-format instanttensor, or fastsafetensors with GPUDirect Storage",
    },
    [MODEL_GGUF] = {
        [METHOD_MMAP] = "llama.cpp's --load-mode mmap",
        [METHOD_READ] = "llama.cpp's --load-mode none (--no-mmap in older releases)",
        [METHOD_DIRECT] = "llama.cpp's --load-mode dio (--direct-io in older releases)",
    },
};
// clang-format on

static enum load_method get_point_method(const struct point *point)
{
    enum load_method method = METHOD_DIRECT;
    while (method > METHOD_MMAP && !value_map_has_string(&point->params, "method", load_method_names[method]))
        method--;
    return method;
}

static int compare_points_by_seconds(const void *left, const void *right)
{
    return COMPARE((*(const struct point *const *)left)->pass_seconds,
                   (*(const struct point *const *)right)->pass_seconds);
}

// Compares the fastest of the sorted `points` with the best point of each other method.
static void append_method_comparison(char **text, const struct point_list *points)
{
    constexpr double MIN_SIGNIFICANT_RATIO = 1.05;
    const struct point *fastest = points->items[0];
    bool is_listed[METHOD_COUNT] = {};
    AUTO_FREE char *tied = nullptr;
    AUTO_FREE char *slower = nullptr;
    FOR_EACH_POINTER(points, point) {
        enum load_method method = get_point_method(point);
        double ratio = point->pass_seconds / fastest->pass_seconds;
        if (point != fastest && !is_listed[method] && ratio < MIN_SIGNIFICANT_RATIO)
            text_append(&tied, " and ", "%s", load_method_names[method]);
        else if (point != fastest && !is_listed[method])
            text_append(&slower, ", ", "%s takes %.3gx as long", load_method_names[method], ratio);
        is_listed[method] = true;
    }
    if (tied)
        text_append(text, "; ", "within 5%% of it: %s", tied);
    if (slower)
        text_append(text, "; ", "%s", slower);
}

static void append_loader_setting(char **text, const struct point_list *points, enum model_format format)
{
    FOR_EACH_POINTER(points, point) {
        enum load_method method = get_point_method(point);
        if (loader_settings[format][method]) {
            text_append(text, " ", "%s %s, use %s.",
                        point_index == 0 ? "For" : "No common GGUF loader has that method; for the next,",
                        load_method_names[method], loader_settings[format][method]);
            return;
        }
    }
}

// `points` loaded the same model into the same memory.
static struct verdict *create_load_verdict(struct point_list *points, enum model_format format)
{
    qsort(points->items, points->count, sizeof *points->items, compare_points_by_seconds);
    const struct point *fastest = points->items[0];
    const char *method = load_method_names[get_point_method(fastest)], *kind = fastest->filesystem.kind;
    AUTO_FREE char *text =
        xasprintf("%s %s%s loads %s into %s memory in %s (%s)",
                  points->count > 1 ? "The fastest method," : "The method", method, points->count > 1 ? "," : "",
                  format_bytes((double)fastest->total_volume).text, fastest->devices.count ? "GPU" : "host",
                  format_seconds(fastest->pass_seconds).text, format_byte_rate(fastest->bytes_per_s).text);
    if (fastest->full_size_seconds > fastest->pass_seconds)
        text_append(&text, ", ", "and so all of %s in about %s", model_format_name(&fastest->params),
                    format_seconds(fastest->full_size_seconds).text);
    append_method_comparison(&text, points);
    text_append(&text, "", ".");
    append_loader_setting(&text, points, format);
    if (fastest->checksum)
        text_append(&text, " ", "The checksum is %s.", fastest->checksum);
    if (!text_equals(kind, "local") && !text_equals(kind, "memory"))
        text_append(&text, " ",
                    "Eviction may not reach every cache of this file system, so a first load may be slower.");
    struct verdict *verdict = file_sweep_create_verdict(fastest, text);
    verdict->method = method;
    return verdict;
}

void load_verdict_add_records(const struct sweep *sweep, enum model_format format)
{
    AUTO_FREE_LIST struct point_list points = file_sweep_collect_points(sweep);
    AUTO_CLEAR_POINT_GROUPS struct point_groups groups = {};
    FOR_EACH_POINTER(&points, point) {
        AUTO_FREE char *name = xasprintf("%lld", (long long)point->total_volume);
        for (const char *const *param = CHOICES(PARAM_BACKEND, PARAM_GPU, PARAM_RANKS, PARAM_VERIFY); *param; param++)
            text_append(&name, " ", "%s", value_map_get(&point->params, *param).text ?: "-");
        point_groups_add(&groups, name, point);
    }
    LIST_FOR_EACH(&groups, group)
        session_add_record(sweep->session, &create_load_verdict(&group->points, format)->record);
}
