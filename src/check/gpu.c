// The GPU hop of a check: copies between each GPU and its NUMA node in both directions, then between all GPU pairs.
#include "check/hop.h"

#include "advice/gpu_verdict.h"

[[nodiscard]] static bool measure_gpu_copy(struct check_context *check, const char *direction, const char *seconds,
                                           struct error *err)
{
    struct sweep sweep = sweep_begin(check->session, registry_find_benchmark(TEST_COPY));
    bool ok = check_measure_step(
        &sweep, SETTINGS("direction", direction, "size", "64M", "nearest", "yes", "time-limit", seconds),
        SETTINGS("backend", check->backends, "gpu", check->gpus), err);
    return sweep_end(&sweep, ok, err);
}

// Peer copies are skipped if another process is using any of the GPUs.
static bool has_multiple_idle_gpus(const struct device_list *devices)
{
    bool idle = devices->count > 1;
    for (size_t i = 0; i < devices->count; i++)
        idle &= !devices->entries[i].is_busy;
    return idle;
}

[[nodiscard]] static bool check_gpus(struct check_context *check, const char *, struct error *err)
{
    struct session *session = check->session;
    const struct group *world = session->world;
    struct device_list devices = {};
    if (!group_reduce_status(world, world->rank != 0 || device_list_for_backend(check->backend, &devices, err), err))
        return false;
    check_begin_step(check, STEP_ON_PATH, "host to device");
    bool ok = measure_gpu_copy(check, "h2d", "0.3", err);
    check_begin_step(check, STEP_PLAIN, "device to host");
    ok = ok && measure_gpu_copy(check, "d2h", "0.3", err);
    check_begin_step(check, STEP_PROBE, "between devices");
    if (ok && !check->low_load && !check->gpus && group_reduce_max(world, has_multiple_idle_gpus(&devices)) > 0)
        ok = measure_gpu_copy(check, "peer", "0.05", err);

    if (session->labels.again > 0) // a retest adds no verdicts
        return ok;
    session->labels.step = nullptr;
    session->labels.probe = false;
    struct record_list verdicts = gpu_compute_verdicts(&session->records);
    session_add_records(session, &verdicts);
    return ok;
}

const struct check_hop gpu_hop = {HOP_GPU, .run = check_gpus};
