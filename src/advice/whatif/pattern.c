#include "advice/whatif/pattern.h"

#include "base/units.h"
#include "measure/registry.h"

#include <math.h>
#include <string.h>

struct replay_pattern pattern_resize_requests(struct replay_pattern pattern, int64_t size)
{
    double bytes = pattern.request_count * (double)pattern.size;
    int64_t unit = MAX(pattern.block, pattern.cache == CACHE_DIRECT ? 4 * KIB : 1);
    pattern.size = MAX((int64_t)fmin((double)size, bytes) / unit, 1) * unit;
    pattern.request_count = bytes / (double)pattern.size;
    return pattern;
}

bool pattern_needs_existing_files(const struct replay_pattern *pattern)
{
    return pattern->op == OP_READ || pattern->overwrites;
}

bool pattern_is_unsynced_write(const struct replay_pattern *pattern)
{
    return pattern->op == OP_WRITE && pattern->sync == SYNC_NONE && pattern->cache != CACHE_DIRECT;
}

int64_t pattern_get_request_footprint(const struct replay_pattern *pattern)
{
    return pattern->meta_op ? MAX(roundup(pattern->size, 4 * KIB), KIB) : pattern->size + pattern->gap;
}

const struct benchmark *pattern_get_benchmark(const struct replay_pattern *pattern)
{
    return registry_find_benchmark(pattern->meta_op ? TEST_META : TEST_IO);
}

static void add_option(struct string_list *options, const char *name, const char *value)
{
    string_list_append(options, name);
    string_list_append(options, value);
}

// Omits an option whose `value` is 0.
static void add_number_option(struct string_list *options, const char *name, int64_t value)
{
    if (value > 0)
        add_option(options, name, format_exact_size(value).text);
}

// MPI reports every hint in effect, mostly defaults, so only enable/disable, cb_nodes and cb_buffer_size are replayed.
static void add_hint_options(struct string_list *options, const char *hints)
{
    AUTO_FREE char *copy = xstrdup(hints ?: "");
    for (char *rest = copy, *hint; (hint = strsep(&rest, ","));) {
        const char *value = strchrnul(hint, '=');
        if (!strcmp(value, "=enable") || !strcmp(value, "=disable") || !strncmp(hint, "cb_nodes=", 9) ||
            !strncmp(hint, "cb_buffer_size=", 15))
            add_option(options, "hint", hint);
    }
}

static void add_io_options(struct string_list *options, const struct replay_pattern *pattern, int64_t request_count)
{
    add_option(options, "op", pattern->op == OP_READ ? "read" : "write");
    add_option(options, "api", io_api_names[pattern->api]);
    add_option(options, "pattern", CHOICES("seq", "random", "strided")[pattern->order]);
    add_option(options, "volume",
               format_exact_size(pattern->offset + request_count * pattern_get_request_footprint(pattern)).text);
    add_number_option(options, "offset", pattern->offset);
    add_number_option(options, "gap", pattern->gap);
    add_number_option(options, "block", pattern->block);
    add_number_option(options, "stripe-count", pattern->stripe_count);
    if (pattern->op == OP_WRITE) {
        add_option(options, "writes", pattern->overwrites ? "overwrite" : "append");
        if (pattern->sync != SYNC_NONE)
            add_option(options, "sync-call", pattern->full_syncs ? "fsync" : "fdatasync");
        if (pattern->sync == SYNC_END)
            add_option(options, "writeback", "kernel");
    }
    if (pattern->reopens)
        add_option(options, "reopen", "yes");
    if (pattern->collective)
        add_option(options, "collective", "yes");
    if (pattern->api == API_MPIIO)
        add_hint_options(options, pattern->hints);
}

const char **pattern_build_options(const struct replay_pattern *pattern, const struct replay_scale *scale,
                                   const char *directory)
{
    struct string_list options = {};
    add_option(&options, "dir", pattern->directory ?: directory);
    if (pattern->meta_op) {
        add_option(&options, "op", pattern->meta_op);
        add_option(&options, "files", format_exact_size(scale->request_count).text);
        if (pattern->sync == SYNC_EACH)
            add_option(&options, "sync-folder", "off");
    } else {
        add_io_options(&options, pattern, scale->request_count);
    }
    add_option(&options, "size", format_exact_size(pattern->size).text);
    add_option(&options, "layout", io_layout_names[pattern->layout]);
    add_option(&options, "cache", CHOICES("cold", "direct", "warm")[pattern->cache]);
    add_option(&options, "sync", CHOICES("end", "each", "none")[pattern->sync]);
    add_number_option(&options, "ranks", scale->rank_count);
    if (scale->thread_count > 1)
        add_number_option(&options, "threads", scale->thread_count);
    add_number_option(&options, "repeat", scale->pass_count);
    add_option(&options, "verify", "off");
    *LIST_APPEND(&options) = nullptr;
    return options.items;
}
