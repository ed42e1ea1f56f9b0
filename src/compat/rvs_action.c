#include "compat/rvs_action.h"

#include "base/interrupt.h"
#include "copy/copy.h"
#include "measure/registry.h"
#include "report/table.h"

#include <inttypes.h>

enum rvs_level : uint8_t { RVS_RESULT = 1, RVS_ERROR, RVS_INFO };

struct rvs_action_state {
    const struct rvs_action *action;
    const struct rvs_log *log;
    size_t direction_count; // flows per transfer: 1 or 2
    struct rvs_transfers transfers;

    struct rvs_transfers active; // the transfers that are running concurrently
    uint64_t last_log_ns;
};

// "[RESULT] [   512.034117] [NAME] TEXT".
PRINTF_LIKE(3) static void log_line(const struct rvs_action_state *run, enum rvs_level level, const char *format, ...)
{
    static const char *const labels[] = {[RVS_RESULT] = "RESULT", "ERROR ", "INFO  "};
    if (level > run->log->level)
        return;
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    double seconds = (double)clock_get_ns() / NS_PER_S;
    FILE *outputs[] = {run->log->quiet ? nullptr : stdout, run->log->file};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        if (outputs[i]) {
            print_escaped_line(outputs[i], "[%s] [%13.6f] [%s] %s", labels[level], seconds, run->action->name, text);
            fflush(outputs[i]);
        }
    }
}

static const char *format_boolean(bool value)
{
    return value ? "true" : "false";
}

static void log_link_path(const struct rvs_action_state *run, const struct rvs_transfer *transfer)
{
    const struct device_path *path = &transfer->path;
    AUTO_FREE char *hops = xasprintf("distance:%d", path->distance);
    for (int i = 0; i < path->hop_count; i++)
        text_append(&hops, " ", "%s:%d", link_type_get_display_name(path->hops[i].type), path->hops[i].distance);
    if (run->action->module == RVS_PEBB)
        log_line(run, RVS_RESULT, "pcie-bandwidth %s %s", transfer->label, hops);
    else
        log_line(run, RVS_RESULT, "p2p %s peers:%s %s", transfer->label,
                 format_boolean(!device_path_has_link_type(path, LINK_STAGED)), hops);
}

static void log_bandwidth(const struct rvs_action_state *run, enum rvs_level level, const struct rvs_transfer *transfer,
                          const char *bandwidth_text)
{
    const struct rvs_action *action = run->action;
    int number = (int)(transfer - run->transfers.items) + 1;
    if (action->module == RVS_PEBB)
        log_line(run, level, "pcie-bandwidth [%2d/%zu] %s h2d::%s d2h::%s %s", number, run->transfers.count,
                 transfer->label, format_boolean(action->host_to_device), format_boolean(action->device_to_host),
                 bandwidth_text);
    else
        log_line(run, level, "p2p-bandwidth[%2d/%zu] %s bidirectional: %s %s", number, run->transfers.count,
                 transfer->label, format_boolean(action->bidirectional), bandwidth_text);
}

static struct short_text format_gbps(double bytes_per_s)
{
    return format_short_text("%.3f GBps", bytes_per_s / 1e9);
}

static void log_interim_rates(void *context, const double *rates)
{
    struct rvs_action_state *run = context;
    for (size_t i = 0; i < run->active.count; i++, rates += run->direction_count)
        log_bandwidth(run, RVS_INFO, &run->active.items[i],
                      format_gbps(rates[0] + (run->direction_count > 1 ? rates[1] : 0)).text);
    run->last_log_ns = clock_get_ns();
}

// The action's duration is divided among the sizes, and among the transfers unless they run concurrently.
[[nodiscard]] static bool translate_to_copy_settings(const struct rvs_action_state *run, int64_t size,
                                                     struct settings *settings, struct error *err)
{
    const struct rvs_action *action = run->action;
    double slice_count = (double)action->sizes.count * (double)run->transfers.count / (double)run->active.count;
    AUTO_FREE char *size_text = xasprintf("%" PRId64, size);
    AUTO_FREE char *limit = action->duration > 0
                                ? xasprintf("%f", CLAMP((double)action->duration / 1e3 / slice_count, 1e-3, 30 * 86400))
                                : xasprintf("%" PRId64, action->hot_calls);
    const char *direction = action->module == RVS_PBQT ? "peer" : action->host_to_device ? "h2d" : "d2h";
    return settings_set_options(settings,
                                SETTINGS(PARAM_BACKEND, backend_names[run->active.items->flow.device->backend],
                                         PARAM_DIRECTION, direction, PARAM_DUPLEX,
                                         format_boolean(action->bidirectional), "parallel", "yes", PARAM_THREADS, "1",
                                         PARAM_SIZE, size_text, PARAM_VOLUME, size_text, PARAM_VERIFY,
                                         PARAM_VERIFY_FULL, action->duration > 0 ? PARAM_TIME : PARAM_REPEAT, limit),
                                err);
}

[[nodiscard]] static bool measure_block_size(struct rvs_action_state *run, struct sweep *sweep, size_t index,
                                             struct error *err)
{
    struct record_list *points = &sweep->session->records;
    record_list_clear(points);
    struct settings *settings = settings_create(sweep->benchmark->options);
    bool ok = translate_to_copy_settings(run, run->action->sizes.items[index], settings, err) &&
              sweep_run_step(sweep, settings, err);
    settings_free(settings);
    if (!ok || !interrupt_check_signal(err))
        return false;
    if (points->items[0]->status != STATUS_OK)
        return raise_error(err, "%s", points->items[0]->reason);
    size_t flow_count = run->active.count * run->direction_count;
    AUTO_FREE double *rates = xcalloc(flow_count, sizeof *rates);
    for (size_t i = 0; i < flow_count; i++) {
        const struct point *point = RECORD_AS(point, points->items[points->count - flow_count + i]); // after their sum
        struct rvs_transfer *transfer = &run->active.items[i / run->direction_count];
        struct rvs_counters *counters = &transfer->counters[index][i % run->direction_count];
        counters->bytes += (double)point->bytes;
        counters->seconds += point->seconds;
        transfer->wall_seconds += point->wall_seconds / (double)run->direction_count;
        rates[i] = point->bytes_per_s;
    }
    if (clock_get_seconds_since(run->last_log_ns) >= (double)run->action->log_interval / 1e3)
        log_interim_rates(run, rates);
    return true;
}

[[nodiscard]] static bool measure_active_transfers(struct rvs_action_state *run, struct error *err)
{
    const struct rvs_action *action = run->action;
    AUTO_FREE_LIST struct copy_pair_list pairs = {};
    LIST_FOR_EACH(&run->active, transfer) {
        const struct copy_flow *flow = &transfer->flow;
        *LIST_APPEND(&pairs) =
            (struct copy_pair){flow->device->index, flow->peer ? flow->peer->index : UNSET, flow->node};
    }
    struct session session = session_create_child(&(struct session){}, &group_singleton);
    session.is_quiet = true;
    struct sweep sweep = sweep_begin(&session, registry_find_benchmark(TEST_COPY));
    copy_set_overrides(&sweep, (struct copy_overrides){
                                   .pairs = pairs,
                                   .max_size = action->sizes.items[action->sizes.count - 1],
                                   .warm_up_copy_count = MAX(action->warm_calls, 1),
                                   .reporter = {action->log_interval > 0 ? log_interim_rates : nullptr, run,
                                                (double)action->log_interval / 1e3},
                               });
    bool ok = true;
    for (size_t index = 0; ok && index < action->sizes.count; index++)
        ok = measure_block_size(run, &sweep, index, err);
    ok = sweep_end(&sweep, ok, err);
    session_free(&session);
    for (size_t i = 0; !ok && i < run->active.count; i++)
        run->active.items[i].failure = err->message;
    return ok;
}

static json_object *create_transfer_record(const struct rvs_action_state *run, const struct rvs_transfer *transfer)
{
    const struct copy_flow *flow = &transfer->flow;
    const struct device_path *path = &transfer->path;
    // Actions with the same name share a list, so that JSON keys stay unique.
    const char *module = run->action->module == RVS_PEBB ? "pebb" : "pbqt";
    AUTO_FREE char *name = text_escape_invalid_utf8(run->action->name);
    json_object *results = run->log->results;
    json_object *actions =
        json_get_member(results, module) ?: json_put_member(results, module, json_object_new_object());
    json_object *records = json_get_member(actions, name) ?: json_put_member(actions, name, json_object_new_array());
    json_object *record = json_push_element(records, json_object_new_object());
    json_put_format(record, flow->peer ? "srcgpu" : "srccpu", "%" PRId64,
                    flow->peer ? rvs_get_gpu_id(flow->device) : flow->node);
    json_put_format(record, "dstgpu", "%" PRId64, rvs_get_gpu_id(flow->peer ?: flow->device));
    json_put_string(record, "intf",
                    path->hop_count ? link_type_get_display_name(path->hops[path->hop_count - 1].type) : "none");
    json_put_string(record, "throughput", "NA");
    json_put_string(record, "pass", format_boolean(!transfer->failure));
    json_put_string(record, "error", transfer->failure);
    json_put_string(record, "device_kind", flow->device->is_cpu ? "cpu" : "gpu");
    return record;
}

// Logs and records each direction of one size separately, and returns their total bytes per second.
static double report_block_size(const struct rvs_action_state *run, const struct rvs_transfer *transfer, size_t index,
                                json_object *record)
{
    int64_t size = run->action->sizes.items[index];
    AUTO_FREE char *rates_text = nullptr;
    double sum = 0;
    for (size_t direction = 0; direction < run->direction_count; direction++) {
        double bytes_per_s = transfer->counters[index][direction].bytes / transfer->counters[index][direction].seconds;
        const char *name = transfer->flow.peer                   ? (direction ? "reverse" : "forward")
                           : direction || transfer->flow.to_host ? "d2h"
                                                                 : "h2d";
        AUTO_FREE char *key = xasprintf("%s_%" PRId64, name, size);
        json_put_string(record, key, format_gbps(bytes_per_s).text);
        text_append(&rates_text, " ", "%s %.3f GB/s", name, bytes_per_s / 1e9);
        sum += bytes_per_s;
    }
    if (run->direction_count > 1 || run->action->sizes.count > 1)
        log_line(run, RVS_RESULT, "block-size %" PRId64 " %s %s", size, transfer->label, rates_text);
    return sum;
}

// RVS's result line holds one bandwidth value, so it reports that of the largest size.
static void report_transfer(const struct rvs_action_state *run, const struct rvs_transfer *transfer)
{
    const struct rvs_list *sizes = &run->action->sizes;
    json_object *record = create_transfer_record(run, transfer);
    if (transfer->failure)
        log_line(run, RVS_ERROR, "%s failed: %s", transfer->label, transfer->failure);
    if (transfer->failure || !run->action->test_bandwidth)
        return;
    double bytes_per_s = 0;
    for (size_t index = 0; index < sizes->count; index++)
        bytes_per_s = report_block_size(run, transfer, index, record);
    AUTO_FREE char *bandwidth_text =
        xasprintf("%s duration: %f secs", format_gbps(bytes_per_s).text, transfer->wall_seconds);
    log_bandwidth(run, RVS_RESULT, transfer, bandwidth_text);
    json_put_string(record, "throughput", format_gbps(bytes_per_s).text);
    json_put_format(record, "block_size", "%" PRId64, sizes->items[sizes->count - 1]);
}

[[nodiscard]] static bool run_transfers(struct rvs_action_state *run, struct error *err)
{
    const struct rvs_action *action = run->action;
    size_t concurrent_count = action->parallel ? run->transfers.count : 1;
    bool ok = true;
    run->last_log_ns = clock_get_ns();
    LIST_FOR_EACH(&run->transfers, transfer)
        log_link_path(run, transfer);
    for (int64_t round = 0; action->test_bandwidth && round < action->repeat_count; round++) {
        if (round > 0)
            interrupt_sleep_until_signal((double)action->wait / 1e3);
        for (size_t first = 0; first < run->transfers.count; first += concurrent_count) {
            run->active = (struct rvs_transfers){concurrent_count, run->transfers.items + first};
            if (!interrupt_check_signal(err))
                return false;
            if (!run->active.items->failure) // NOLINT(*NullDereference): first is less than the count
                ok &= measure_active_transfers(run, err);
        }
    }
    LIST_FOR_EACH(&run->transfers, transfer)
        report_transfer(run, transfer);
    return ok;
}

bool rvs_run_action(const struct rvs_action *action, const struct device_list *devices, const struct rvs_list *indexes,
                    const struct rvs_log *log, struct error *err)
{
    struct rvs_action_state run = {action, log, action->bidirectional ? 2 : 1};
    if (action->module == RVS_OTHER) {
        log_line(&run, RVS_RESULT, RVS_SKIPPED_MODULE_FORMAT, action->module_name);
        return true;
    }
    bool ok = rvs_select_transfers(action, devices, indexes, &run.transfers, err) && run_transfers(&run, err);
    rvs_free_transfers(&run.transfers);
    return ok;
}
