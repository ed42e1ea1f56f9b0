// The command line compatible with darshan-dxt-parser.
#include "base/hash.h"
#include "base/text.h"
#include "compat/compat.h"
#include "compat/darshan_cli.h"
#include "report/digits.h"

#include <inttypes.h>

// A file's Lustre layout, with its component and OST arrays in the same allocation.
struct dxt_cached_layout {
    UT_hash_handle hh;
    struct darshan_layout layout;
    struct darshan_component components[];
};

struct dxt_thread_id {
    UT_hash_handle hh;
    uint64_t key;
};

static void cache_layout(struct dxt_cached_layout **table, const struct darshan_layout *layout)
{
    size_t components_size = layout->component_count * sizeof *layout->components;
    size_t targets_size = layout->target_count * sizeof *layout->targets;
    struct dxt_cached_layout *cached = xcalloc(1, sizeof *cached + components_size + targets_size), *replaced;
    cached->layout = *layout;
    cached->layout.components = memcpy(cached->components, layout->components, components_size);
    cached->layout.targets = memcpy(cached->components + layout->component_count, layout->targets, targets_size);
    HASH_REPLACE(hh, *table, layout.key.id, sizeof layout->key.id, cached, replaced);
    free(replaced);
}

[[nodiscard]] static bool load_layouts(const struct darshan_log *log, struct dxt_cached_layout **table,
                                       struct error *err)
{
    struct darshan_cursor cursor = darshan_open_cursor(log, DARSHAN_LUSTRE, err);
    for (struct darshan_layout layout; darshan_read_layout(&cursor, &layout);)
        cache_layout(table, &layout);
    return darshan_close_cursor(&cursor);
}

// The thread count is printed before the segments, so the `lookahead` cursor reads them first.
static unsigned count_threads(struct darshan_cursor *lookahead)
{
    struct darshan_trace trace;
    if (!darshan_has_thread_ids(lookahead) || !darshan_read_trace(lookahead, &trace))
        return 1;
    struct dxt_thread_id *threads = nullptr, *thread = nullptr;
    for (struct darshan_segment segment; darshan_read_segment(lookahead, &segment);)
        if (!thread || thread->key != segment.thread)
            thread = HASH_FIND_OR_ADD(threads, segment.thread);
    unsigned count = HASH_COUNT(threads);
    HASH_FREE_ALL(threads);
    return MAX(count, 1);
}

static void print_layout(const struct darshan_layout *layout)
{
    const int64_t *target = layout->targets;
    puts("# DXT, Lustre stripe components:");
    for (int64_t i = 0; i < layout->component_count; i++) {
        const struct darshan_component *component = &layout->components[i];
        printf("#\t[Component %" PRId64 "] stripe_ext: %" PRId64 " - ", i + 1, component->start);
        printf(component->end == -1 ? "EOF" : "%" PRId64, component->end);
        printf(", stripe_size: %" PRId64 ", stripe_count: %" PRId64 ", OSTs:", component->stripe_size,
               component->stripe_count);
        for (int64_t j = 0; j < component->stripe_count; j++)
            printf(" %" PRId64, *target++);
        putchar('\n');
    }
}

static void print_trace_heading(const struct darshan_log *log, const struct darshan_trace *trace, unsigned thread_count,
                                const struct darshan_layout *layout)
{
    struct darshan_location location = darshan_cli_get_location(log, trace->key.id);
    AUTO_FREE char *name = text_escape_unprintable(location.name), *host = text_escape_unprintable(trace->host);
    AUTO_FREE char *mount = text_escape_unprintable(location.mount), *type = text_escape_unprintable(location.type);
    printf("\n# DXT, file_id: %" PRIu64 ", file_name: %s\n", trace->key.id, name);
    printf("# DXT, rank: %" PRId64 ", hostname: %s\n", trace->key.rank, host);
    printf("# DXT, number of threads: %u\n", thread_count);
    printf("# DXT, write_count: %" PRId64 ", read_count: %" PRId64 "\n", trace->write_count, trace->read_count);
    printf("# DXT, mnt_pt: %s, fs_type: %s\n", mount, type);
    if (layout)
        print_layout(layout);
    printf("# Module    Rank  Wt/Rd  Segment          Offset          Length    Start(s)      End(s)%s   Pthread-ID\n",
           layout ? "   [OST]" : "");
}

// Prints the OSTs that `segment` accesses, in order, each at most once per component. As in darshan-dxt-parser, the
// remainder of the segment is omitted once all OSTs of the last component have been printed.
static void print_segment_osts(const struct darshan_layout *layout, const struct darshan_segment *segment)
{
    __int128 offset = segment->offset, end = offset + segment->length;
    const int64_t *targets = layout->targets;
    int64_t printed_count = 0;
    for (int64_t i = 0; i < layout->component_count; targets += layout->components[i++].stripe_count) {
        const struct darshan_component *component = &layout->components[i];
        __int128 component_end = component->end == -1 ? end : component->end;
        if (!component->stripe_count || component->stripe_size <= 0 || component->start < 0 ||
            offset < component->start)
            continue;
        while (offset < MIN(end, component_end) && offset <= INT64_MAX) {
            int64_t stripe = (int64_t)(offset - component->start) / component->stripe_size;
            char text[DIGITS_MAX_LENGTH];
            char *position =
                stpcpy(digits_write_signed(stpcpy(text, " ["), targets[stripe % component->stripe_count], 0), "]");
            fwrite_unlocked(text, 1, position - text, stdout);
            offset = ++printed_count >= component->stripe_count
                         ? component_end
                         : component->start + ((__int128)stripe + 1) * component->stripe_size;
        }
    }
    if (layout->component_count)
        fputs_unlocked("  ", stdout);
}

static void print_segments(struct darshan_cursor *cursor, const struct darshan_trace *trace,
                           const struct darshan_layout *layout)
{
    char line[256 + 2 * DIGITS_MAX_LENGTH];
    char *start = digits_write_signed(stpcpy(line, cursor->module->layer == LAYER_POSIX ? " X_POSIX" : " X_MPIIO"),
                                      trace->key.rank, 8);
    struct darshan_segment segment;
    for (int64_t i = 0; darshan_read_segment(cursor, &segment); i++) {
        bool is_write = i < trace->write_count;
        char *position = digits_write_signed(stpcpy(start, is_write ? "  write" : "   read"),
                                             is_write ? i : i - trace->write_count, 9);
        position = digits_write_signed(digits_write_signed(position, segment.offset, 16), segment.length, 16);
        position =
            stpcpy(digits_write_fixed(digits_write_fixed(position, segment.start, 12, 4), segment.end, 12, 4), "  ");
        char *unwritten = line;
        if (layout) {
            fwrite_unlocked(line, 1, position - line, stdout);
            print_segment_osts(layout, &segment);
            unwritten = position;
        }
        position = darshan_has_thread_ids(cursor) ? digits_write_unsigned(stpcpy(position, " "), segment.thread, 4)
                                                  : stpcpy(position, " N/A");
        *position++ = '\n';
        fwrite_unlocked(unwritten, 1, position - unwritten, stdout);
    }
}

[[nodiscard]] static bool print_traces(const struct darshan_log *log, int module, struct dxt_cached_layout *layouts,
                                       struct error *err)
{
    struct darshan_cursor cursor = darshan_open_cursor(log, module, err),
                          lookahead = darshan_open_cursor(log, module, err);
    for (struct darshan_trace trace; darshan_read_trace(&cursor, &trace);) {
        struct dxt_cached_layout *cached;
        HASH_FIND(hh, layouts, &trace.key.id, sizeof trace.key.id, cached);
        const struct darshan_layout *layout = cached ? &cached->layout : nullptr;
        print_trace_heading(log, &trace, count_threads(&lookahead), layout);
        print_segments(&cursor, &trace, layout);
    }
    (void)darshan_close_cursor(&lookahead); // `cursor` reads the same data, and reports any error
    return darshan_close_cursor(&cursor);
}

[[nodiscard]] static bool print_dxt_modules(const struct darshan_log *log, int flags, struct error *err)
{
    if (!darshan_has_module(log, DARSHAN_DXT_POSIX) && !darshan_has_module(log, DARSHAN_DXT_MPIIO)) {
        puts("\n# no DXT module data available for this Darshan log.");
        return true;
    }
    struct dxt_cached_layout *layouts = nullptr;
    bool printed = load_layouts(log, &layouts, err);
    for (int module = DARSHAN_DXT_POSIX; printed && module <= DARSHAN_DXT_MPIIO; module++)
        if (darshan_has_module(log, module))
            printed = darshan_cli_print_module_heading(log, module, flags, err) &&
                      print_traces(log, module, module == DARSHAN_DXT_POSIX ? layouts : nullptr, err);
    HASH_FREE_ALL(layouts);
    return printed;
}

int darshan_dxt_parser_run_command(int argc, char **argv)
{
    static const struct option options[] = {DARSHAN_COMMON_OPTIONS};
    static const struct darshan_cli cli = {"darshan-dxt-parser", "", options, print_dxt_modules};
    return darshan_cli_run_parser(&cli, argc, argv);
}
