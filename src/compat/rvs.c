// `iohop rvs`: the bandwidth actions of the ROCm Validation Suite, on any backend.
#include "base/interrupt.h"
#include "compat/compat.h"
#include "compat/rvs_action.h"
#include "compat/rvs_summary.h"
#include "machine/output.h"
#include "machine/watchdog.h"
#include "report/table.h"

#include <inttypes.h>

struct rvs_options {
    const char *config, *log_path, *json_path, *indexes;
    int64_t level, repeat_count;
    enum device_backend backend;
    bool json, append, quiet, verbose, list_gpus, list_tests, dry_run, force;
};

#define FIELD(name) offsetof(struct rvs_options, name)

const struct option_spec rvs_option_table[] = {
    {"config", OPTION_TEXT, FIELD(config), "The configuration to run", 'c', .value_name = "FILE"},
    {"debugLevel", OPTION_COUNT, FIELD(level),
     "The log level: 1 results, 2 also errors, 3 or more also running averages", 'd', .default_text = "2", .max = 5},
    {"verbose", OPTION_FLAG, FIELD(verbose), "The same as -d 5", 'v'},
    {"quiet", OPTION_FLAG, FIELD(quiet), "Print only the summary table", 'q'},
    {"debugLogFile", OPTION_TEXT, FIELD(log_path), "Log in this file too", 'l', .value_name = "FILE"},
    {"appendLog", OPTION_FLAG, FIELD(append), "Append to the log file if it exists", 'a'},
    {"json", OPTION_FLAG, FIELD(json),
     "Write JSON: to the file that follows, else to that of -l, else under a dated name", 'j'},
    {"indexes", OPTION_TEXT, FIELD(indexes), "Use the GPUs with these indexes or ids", 'i', .value_name = "N,..."},
    {"listGpus", OPTION_FLAG, FIELD(list_gpus), "List the GPUs with their ids", 'g'},
    {"listTests", OPTION_FLAG, FIELD(list_tests), "List the modules that iohop runs", 't'},
    {"numTimes", OPTION_COUNT, FIELD(repeat_count), "Run all actions this many times", 'n', .default_text = "1",
     .min = 1, .max = 1e6},
    {"backend", OPTION_CHOICE, FIELD(backend), "The GPU backend (default: the first that finds a GPU)",
     .choices = backend_names},
    {"dry-run", OPTION_FLAG, FIELD(dry_run), "Print what each action would do; needs no GPU"},
    {"force", OPTION_FLAG, FIELD(force), "Replace the log and JSON files if they exist"},
    {},
};

static void append_list(char **text, const char *key, const struct rvs_list *list, bool as_sizes)
{
    AUTO_FREE char *numbers = nullptr;
    LIST_FOR_EACH(list, number) {
        if (as_sizes)
            text_append(&numbers, ",", "%s", format_exact_size(*number).text);
        else
            text_append(&numbers, ",", "%" PRId64, *number);
    }
    text_append(text, ", ", "%s %s", key, numbers ?: "all");
}

static void append_unless_default(char **text, const char *key, int64_t value, int64_t default_value)
{
    if (value != default_value)
        text_append(text, ", ", "%s %" PRId64, key, value);
}

static void print_action_summary(const struct rvs_action *action)
{
    const char *direction = !action->test_bandwidth      ? "links only"
                            : action->module == RVS_PBQT ? (action->bidirectional ? "bidirectional" : "unidirectional")
                            : action->bidirectional      ? "concurrent h2d and d2h"
                            : action->host_to_device     ? "h2d"
                                                         : "d2h";
    AUTO_FREE char *text = xstrdup(direction);
    append_list(&text, "device", &action->device, false);
    if (action->device_index.count > 0)
        append_list(&text, "device_index", &action->device_index, false);
    if (action->module == RVS_PBQT)
        append_list(&text, "peers", &action->peers, false);
    append_unless_default(&text, "deviceid", action->deviceid, 0);
    append_unless_default(&text, "peer_deviceid", action->peer_deviceid, 0);
    append_unless_default(&text, "link_type", action->link_type, UNSET);
    if (action->test_bandwidth) {
        append_list(&text, action->parallel ? "parallel, sizes" : "one pair at a time, sizes", &action->sizes, true);
        if (action->duration > 0)
            text_append(&text, ", ", "for %g s", (double)action->duration / 1e3);
        else
            text_append(&text, ", ", "%" PRId64 " of each", action->hot_calls);
        append_unless_default(&text, "count", action->repeat_count, 1);
    }
    print_escaped_line(stdout, "[%s] %s: %s", action->name, action->module_name, text);
}

[[nodiscard]] static bool open_log(const struct rvs_options *options, struct rvs_log *log, struct error *err)
{
    if (options->json_path && !output_validate_path(options->json_path, options->force, err))
        return false;
    if (!options->log_path)
        return true;
    if (!output_check_not_input(options->log_path, err))
        return false;
    log->file =
        options->append ? fopen(options->log_path, "ae") : output_create_file(options->log_path, options->force, err);
    return log->file || (options->append && raise_usage_error(err, "cannot write %s: %m", options->log_path));
}

[[nodiscard]] static bool close_log(const struct rvs_options *options, struct rvs_log *log, struct error *err)
{
    bool ok = !log->file || output_close_file(log->file, options->log_path, err);
    if (!options->json_path)
        return ok;
    FILE *file = output_create_file(options->json_path, options->force, err);
    if (!file)
        return false;
    fprintf(file, "%s\n",
            text_escape_json_controls(json_object_to_json_string_ext(
                log->results, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_NOSLASHESCAPE)));
    return output_close_file(file, options->json_path, err) && ok;
}

static int run_config(const struct rvs_options *options, const struct rvs_config *config,
                      const struct rvs_list *indexes)
{
    struct error err;
    struct device_list devices = {};
    bool has_supported_action = false;
    LIST_FOR_EACH(config, action) {
        has_supported_action |= action->module != RVS_OTHER;
        if (options->dry_run && action->module == RVS_OTHER)
            print_escaped_line(stdout, "[%s] " RVS_SKIPPED_MODULE_FORMAT, action->name, action->module_name);
        else if (options->dry_run)
            print_action_summary(action);
    }
    if (options->dry_run)
        return EXIT_OK;
    AUTO_UNREF json_object *results = json_object_new_object();
    struct rvs_log log = {options->verbose ? 5 : options->level, options->quiet, .results = results};
    if ((has_supported_action && !device_list_for_backend(options->backend, &devices, &err)) ||
        !open_log(options, &log, &err))
        return error_print(&err);
    for (size_t i = 0; i < devices.count; i++)
        if (devices.entries[i].is_cpu)
            print_notice("%s (%s) is not a GPU: its results measure host memory", devices.entries[i].label,
                         devices.entries[i].name);
    json_put_string(results, "version", "1.0");
    watchdog_monitor_signals();
    int status = EXIT_OK;
    AUTO_FREE_LIST struct rvs_outcome_list outcomes = {};
    for (size_t i = 0; i < config->count * (size_t)options->repeat_count && !interrupt_get_signal(); i++) {
        const struct rvs_action *action = &config->items[i % config->count];
        bool has_passed = rvs_run_action(action, &devices, indexes, &log, &err);
        *LIST_APPEND(&outcomes) = (struct rvs_outcome){action, has_passed};
        if (has_passed)
            continue;
        error_add_prefix(&err, "action %s", action->name);
        int action_status = error_print(&err);
        status = status == EXIT_FAILED ? status : action_status;
    }
    rvs_print_summary(&outcomes, &devices);
    return close_log(options, &log, &err) ? status : error_print(&err);
}

static int list_gpus(const struct rvs_options *options)
{
    struct error err;
    struct device_list devices;
    if (!device_list_for_backend(options->backend, &devices, &err))
        return error_print(&err);
    for (const struct device *device = devices.entries; device < devices.entries + devices.count; device++)
        print_escaped_line(stdout, "%s %s: %s", rvs_format_gpu_name(device), device->label, device->name);
    return EXIT_OK;
}

[[nodiscard]] static bool validate_options(const struct invocation *invocation, const struct rvs_options *options,
                                           struct rvs_list *indexes, struct error *err)
{
    if (invocation->operand_count > options->json)
        return raise_usage_error(err, "rvs does not expect '%s'; give the configuration with -c",
                                 invocation->operands[options->json]);
    if (options->indexes && !rvs_parse_list(options->indexes, 0, indexes, err)) {
        error_add_prefix(err, "--indexes");
        return false;
    }
    return options->config || raise_usage_error(err, "rvs needs a configuration, as in 'iohop rvs -c FILE'");
}

int rvs_run_command(const struct invocation *invocation)
{
    struct rvs_options options = {};
    AUTO_FREE_LIST struct rvs_list indexes = {};
    struct rvs_config config = {};
    struct error err;
    settings_fill_struct(invocation->settings, rvs_option_table, &options);
    if (options.list_tests) {
        puts("pebb\npbqt");
        return EXIT_OK;
    }
    if (options.list_gpus)
        return list_gpus(&options);

    AUTO_FREE char *dated_path = output_make_timestamped_name("rvs", "json");
    if (options.json)
        options.json_path = invocation->operands[0] ?: options.log_path ?: dated_path;
    if (options.json_path == options.log_path)
        options.log_path = nullptr;
    int status = !validate_options(invocation, &options, &indexes, &err) ? error_print(&err)
                 : rvs_load_config(options.config, &config)              ? run_config(&options, &config, &indexes)
                                                                         : EXIT_USAGE;
    if (options.json_path == dated_path && !options.dry_run && status != EXIT_USAGE)
        print_notice("saved the JSON in %s", dated_path);
    rvs_free_config(&config);
    return status;
}
