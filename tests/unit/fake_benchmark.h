// A benchmark that measures nothing, for tests of the sweep and the session. Its --fault option selects what happens
// to the point whose --size is 2.
#pragma once

#include "machine/watchdog.h"
#include "measure/benchmark.h"

#include <unistd.h>

enum fake_fault : int { FAKE_NONE, FAKE_UNAVAILABLE, FAKE_REJECT, FAKE_FAIL, FAKE_HANG, FAKE_SPLIT };

struct fake_params {
    struct measure_params measure;
    int64_t size, depth, volume;
    enum fake_fault fault;
};

static const struct option_spec fake_option_table[] = {
    {"size", OPTION_BYTES, offsetof(struct fake_params, size), .sweepable = true, .default_text = "1"},
    {"depth", OPTION_COUNT, offsetof(struct fake_params, depth), .sweepable = true},
    {"volume", OPTION_BYTES, offsetof(struct fake_params, volume)},
    {"fault", OPTION_CHOICE, offsetof(struct fake_params, fault), .unrecorded = true, .default_text = "none",
     .choices = CHOICES("none", "unavailable", "reject", "fail", "hang", "split")},
    {},
};

static struct fake_calls {
    int measure_count, close_count;
} fake_calls;

static bool fake_resolve_params(struct sweep *, void *point_params, struct error *err)
{
    struct fake_params *params = point_params;
    if (params->size != 2)
        params->fault = FAKE_NONE;
    if (params->size == 1)
        params->depth = UNSET;
    return params->fault != FAKE_UNAVAILABLE || raise_unavailable_error(err, "no such device");
}

static bool fake_measure_point(struct sweep *sweep, void *point_params, struct point *point, struct error *err)
{
    struct fake_params *params = point_params;
    fake_calls.measure_count++;
    params->volume = 100;
    point->status = STATUS_OK;
    point->bytes_per_s = (double)params->size;
    if (params->fault == FAKE_SPLIT)
        sweep_add_result(sweep, point, PARAM_DIRECTION, value_from_string("back"));
    if (params->fault == FAKE_HANG) {
        struct timeout timeout = {0.1, .operation = "read", .subject = "fake", .advice = "retry"};
        watchdog_replace_timeout(WATCH_DRIVER, timeout_start_countdown(timeout));
        sleep(20);
    }
    return (params->fault != FAKE_REJECT || raise_usage_error(err, "too large")) &&
           (params->fault != FAKE_FAIL || raise_error(err, "broken"));
}

static bool fake_close_sweep(struct sweep *, struct error *)
{
    fake_calls.close_count++;
    return true;
}

static const struct benchmark fake_benchmark = {
    .name = "fake",
    .options = OPTION_TABLES(fake_option_table, measure_option_table),
    .params_size = sizeof(struct fake_params),
    .default_rule = {.warm_up_seconds = 1, .min_seconds = 2, .max_seconds = 4},
    .resolve_params = fake_resolve_params,
    .measure_point = fake_measure_point,
    .close_sweep = fake_close_sweep,
};

// One word for each record: its status, or "-".
static inline const char *format_statuses(const struct record_list *records)
{
    AUTO_FREE_LIST struct string_list words = {};
    FOR_EACH_POINTER(records, record)
        string_list_append(&words, record_status_names[record->status] ?: "-");
    return string_list_join(&words, " ");
}
