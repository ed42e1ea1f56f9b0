#include "report/page/images.h"

#include "machine/output.h"
#include "machine/plugin.h"
#include "report/page/assets.h"
#include "report/page/interpreter.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Globals that ECharts requires. Animation is disabled, so the timer functions can be no-ops.
#define HOST_SCRIPT "var global = this; function setTimeout() {} function clearTimeout() {}\n"

struct image_renderer {
    const struct script_interpreter *interpreter;
    void *context;
    bool as_png;
};

[[nodiscard]] static const struct script_interpreter *load_interpreter(struct error *err)
{
    if (*asset_echarts)
        return plugin_load_symbol("duktape", "iohop_interpreter", err);
    raise_unavailable_error(err, "cannot draw charts: " NO_ECHARTS_MESSAGE);
    return nullptr;
}

// Runs rsvg-convert with `in` as its standard input, and copies its output to `out`. A pipe carries it, so that a
// failed write is this process's, with its errno.
[[nodiscard]] static bool run_rsvg_convert(char *const *arguments, FILE *in, FILE *out, struct error *err)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return raise_error(err, "cannot create a pipe for rsvg-convert: %m");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipe_fds[1], STDOUT_FILENO);
    pid_t child;
    int spawn_errno = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_fds[1]);
    char buffer[1 << 16];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(pipe_fds[0], buffer, sizeof buffer))) > 0;)
        fwrite(buffer, 1, size, out);
    close(pipe_fds[0]);
    if (spawn_errno)
        return raise_unavailable_error(err, "PNG needs rsvg-convert: %s; install librsvg's tools, or use --format svg",
                                       strerror(spawn_errno));
    int status;
    return (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0) ||
           raise_error(err, "rsvg-convert failed");
}

[[nodiscard]] static bool write_png(const char *svg, FILE *out, struct error *err)
{
    // With --zoom, --width and --height are upper bounds; Cairo's limit is 32767 pixels.
    char *arguments[] = {"rsvg-convert", "--zoom=2", "--width=32000", "--height=32000", nullptr};
    FILE *in = tmpfile();
    bool ok = (in && fputs(svg, in) >= 0 && fseek(in, 0, SEEK_SET) == 0) ||
              raise_error(err, "cannot write the temporary SVG file: %m");
    ok = ok && run_rsvg_convert(arguments, in, out, err);
    if (in)
        fclose(in);
    return ok;
}

bool image_check_support(bool as_png, struct error *err)
{
    if (!load_interpreter(err))
        return false;
    if (!as_png)
        return true;
    FILE *null_device = fopen("/dev/null", "r+e");
    if (!null_device)
        return raise_error(err, "cannot open /dev/null: %m");
    bool ok = run_rsvg_convert((char *[]){"rsvg-convert", "--version", nullptr}, null_device, null_device, err);
    fclose(null_device);
    return ok;
}

[[nodiscard]] static bool render_charts(const struct image_renderer *renderer, const struct serialized_chart *charts,
                                        size_t count, FILE *out, struct error *err)
{
    AUTO_FREE char *json = xstrdup("[");
    for (size_t i = 0; i < count; i++)
        text_append(&json, "", "%s%c", charts[i].json, i + 1 < count ? ',' : ']');
    const char *svg = renderer->interpreter->call_function(renderer->context, "renderSvgDocument", json, err);
    if (svg && !renderer->as_png)
        fputs(svg, out);
    return svg && (!renderer->as_png || write_png(svg, out, err));
}

// Returns a path such as "directory/02-speed-by-size.svg". The caller frees it.
static char *format_chart_path(const char *directory, const char *title, size_t index, bool as_png)
{
    char name[48];
    size_t length = 0;
    for (const char *cursor = title; *cursor && length < sizeof name; cursor++) {
        if (isalnum((unsigned char)*cursor))
            name[length++] = (char)tolower(*cursor);
        else if (length > 0 && name[length - 1] != '-')
            name[length++] = '-';
    }
    return xasprintf("%s/%02zu-%.*s.%s", directory, index + 1, (int)length, name, as_png ? "png" : "svg");
}

[[nodiscard]] static bool render_charts_to_directory(const struct image_renderer *renderer,
                                                     const struct serialized_chart_list *charts,
                                                     const struct report *report, struct error *err)
{
    if (mkdir(report->path, 0777) != 0 && errno != EEXIST)
        return raise_usage_error(err, "cannot create the directory %s: %m", report->path);
    bool ok = true;
    for (size_t i = 0; ok && i < charts->count; i++) {
        AUTO_FREE char *path = format_chart_path(report->path, charts->items[i].title, i, renderer->as_png);
        ok = output_validate_path(path, report->force, err);
    }
    for (size_t i = 0; ok && i < charts->count; i++) {
        AUTO_FREE char *path = format_chart_path(report->path, charts->items[i].title, i, renderer->as_png);
        FILE *out = output_create_file(path, report->force, err);
        ok =
            out && output_close_or_remove_file(out, path, render_charts(renderer, &charts->items[i], 1, out, err), err);
    }
    return ok;
}

bool image_write_charts(const struct report *report, struct page *page, bool as_png, struct error *err)
{
    const struct serialized_chart_list *charts = page_get_charts(page);
    if (charts->count == 0)
        return raise_usage_error(err, "the input has no data to plot; use --format text to list its contents");
    AUTO_FREE char *script =
        xasprintf(HOST_SCRIPT "%s\n%s%s", asset_echarts, asset_chart_script, asset_svg_export_script);
    struct image_renderer renderer = {load_interpreter(err), .as_png = as_png};
    if (!renderer.interpreter || !(renderer.context = renderer.interpreter->create_context(script, err)))
        return false;
    bool ok = report->out ? render_charts(&renderer, charts->items, charts->count, report->out, err)
                          : render_charts_to_directory(&renderer, charts, report, err);
    renderer.interpreter->destroy_context(renderer.context);
    return ok;
}
