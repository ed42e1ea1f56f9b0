// The storage hop of a check. Its steps share one set of files and take about 22 s at most.
#include "check/cluster.h"

#include "machine/host.h"
#include "storage/engines.h"
#include "storage/io_state.h"
#include "storage/target.h"

#include <math.h>

struct storage_check {
    struct check_context *check;
    struct sweep sweep;
    const char *directory;
    const char *cache;                        // "direct" if the file system supports O_DIRECT, else "cold"
    int thread_count, max_streaming_requests; // the latter is what fits in memory
    struct short_text small_size;
    bool use_async_queues;
};

// Keeps `in_flight` requests outstanding on up to `thread_count` threads; without asynchronous queues, one per thread.
[[nodiscard]] static bool measure_io_step(struct storage_check *storage, int in_flight, const char *const *option_pairs,
                                          struct error *err)
{
    int thread_count = MIN(in_flight, storage->thread_count),
        depth = storage->use_async_queues ? in_flight / thread_count : 1;
    return check_measure_step(&storage->sweep,
                              SETTINGS("dir", storage->directory, "cache", storage->cache, "threads",
                                       format_exact_size(thread_count).text, "depth", format_exact_size(depth).text),
                              option_pairs, err);
}

struct step_result {
    double bytes, total_volume, bytes_per_s, ops_per_s;
};

// Returns the results of the last point on every rank, or zeros if it was not measured. Collective.
static struct step_result broadcast_last_result(const struct check_context *check)
{
    const struct record_list *records = &check->session->records;
    const struct point *point = RECORD_AS(point, record_list_get(records, records->count - 1));
    struct step_result result = {};
    if (point_is_ok(point))
        result = (struct step_result){(double)point->bytes, (double)point->total_volume, point->bytes_per_s,
                                      point->ops_per_s};
    group_broadcast_bytes(check->session->world, &result, sizeof result, 0);
    return result;
}

[[nodiscard]] static bool measure_streaming(struct storage_check *storage, struct error *err)
{
    struct check_context *check = storage->check;
    const char *time_limit = check->low_load ? "1" : "3";
    int in_flight = check->low_load ? 1 : MIN(8 * storage->thread_count, storage->max_streaming_requests);
    check_begin_step(check, STEP_ON_PATH, "streaming write");
    // The write continues past steady state, since the rate is also steady until a drive's write cache fills.
    if (!measure_io_step(storage, in_flight, SETTINGS("op", "write", "time", check->low_load ? "1" : "5"), err))
        return false;
    check_begin_step(check, STEP_ON_PATH, "streaming read");
    if (!measure_io_step(storage, in_flight, SETTINGS("op", "read", "time-limit", time_limit), err))
        return false;

    // Verify at most the volume that can be read in one second.
    struct step_result read = broadcast_last_result(check);
    double total_bytes = fmin(read.total_volume, read.bytes_per_s);
    int64_t mib_per_thread =
        (int64_t)total_bytes / MIB / ((int64_t)storage->thread_count * check->session->world->size);
    check_begin_step(check, STEP_PLAIN, "verified read");
    return measure_io_step(storage, in_flight,
                           SETTINGS("op", "read", "verify", "full", "repeat", "1", "volume",
                                    format_exact_size(MAX(mib_per_thread, 1) * MIB).text),
                           err);
}

#define RANDOM_READS "op", "read", "pattern", "random", "size", storage->small_size.text

// Quadruples the queue depth until IOPS improve by less than 10%.
[[nodiscard]] static bool measure_random_reads(struct storage_check *storage, struct error *err)
{
    struct check_context *check = storage->check;
    check_begin_step(check, STEP_PLAIN, "%s random read, depth 1", storage->small_size.text);
    if (!measure_io_step(storage, 1, SETTINGS(RANDOM_READS, "time-limit", check->low_load ? "1" : "2"), err))
        return false;
    if (check->low_load)
        return true;

    int saturation_depth = 4, max_depth = storage->use_async_queues ? 256 : storage->thread_count;
    double best_rate = broadcast_last_result(check).ops_per_s;
    for (int in_flight = 4; in_flight <= MAX(max_depth, 4); in_flight *= 4) {
        check_begin_step(check, STEP_PROBE, "trying depth %d", in_flight);
        if (!measure_io_step(storage, in_flight, SETTINGS(RANDOM_READS, "time", "0.4"), err))
            return false;
        double rate = broadcast_last_result(check).ops_per_s;
        if (rate < 1.1 * best_rate)
            break;
        best_rate = rate;
        saturation_depth = in_flight;
    }
    check_begin_step(check, STEP_PLAIN, "%s random read, saturated at %d", storage->small_size.text,
                     MIN(saturation_depth, max_depth));
    return measure_io_step(storage, saturation_depth, SETTINGS(RANDOM_READS, "time-limit", "2"), err);
}

static struct storage_check begin_storage_check(struct check_context *check, const char *directory)
{
    const struct group *world = check->session->world;
    struct storage_target *target = target_open_directory(directory, IGNORE_ERROR);
    bool direct = target && target->direct_alignment > 0 && target->kind != MOUNT_MEMORY;
    int64_t small_size =
        (int64_t)group_reduce_max(world, target ? (double)target_get_small_request_size(target) : 4 * KIB);
    target_close(target);
    direct = group_reduce_min(world, direct) > 0;

    int cpu_count = (int)group_reduce_min(world, host_count_usable_cpus());
    bool use_async_queues = direct && group_reduce_min(world, engine_choose_async_api() != API_POSIX) > 0;
    int thread_count = cpu_count >= 4 ? 4 : CLAMP(cpu_count, 1, 2);
    if (direct && !use_async_queues)
        thread_count = 16; // they mostly block in I/O
    // A buffer of 1 MiB requests is rounded up to a huge page, so each can take 2 MiB.
    int64_t buffer_count = CLAMP(host_get_buffer_budget(world->local_size) / (2 * MIB), 1, 1024);
    int max_streaming_requests = (int)group_reduce_min(world, (double)buffer_count);
    return (struct storage_check){check,
                                  sweep_begin(check->session, registry_find_benchmark(TEST_IO)),
                                  directory,
                                  direct ? "direct" : "cold",
                                  check->low_load ? 1 : MIN(thread_count, max_streaming_requests),
                                  max_streaming_requests,
                                  format_exact_size(small_size),
                                  use_async_queues};
}

[[nodiscard]] static bool check_storage(struct check_context *check, const char *directory, struct error *err)
{
    struct storage_check storage = begin_storage_check(check, directory);
    bool ok = measure_streaming(&storage, err) && measure_random_reads(&storage, err);
    if (ok) {
        check_begin_step(check, STEP_PLAIN, "%s write and sync", storage.small_size.text);
        ok = measure_io_step(
            &storage, 1, SETTINGS("op", "write", "size", storage.small_size.text, "sync", "each", "time-limit", "1.5"),
            err);
    }
    return sweep_end(&storage.sweep, ok, err);
}

// Appends for a fixed time and reads the data back. Without preallocation, a slow client does not delay its peers.
[[nodiscard]] static bool measure_timed_streaming(struct check_context *check, const char *directory, struct error *err)
{
    static const struct {
        const char *title, *seconds;
    } steps[] = {[REACH_ALONE] = {"one node alone", "0.6"},
                 [REACH_EACH] = {"each node", "0.3"},
                 [REACH_ALL] = {"all nodes together", "1.2"}};
    const struct group *world = check->session->world;
    enum storage_reach reach = world->size > 1 ? REACH_ALL : check->session->labels.at_once ? REACH_EACH : REACH_ALONE;
    const char *title = steps[reach].title, *seconds = steps[reach].seconds;
    struct storage_check storage = begin_storage_check(check, directory);
    struct storage_target *target = target_open_directory(directory, IGNORE_ERROR); // the first step reports a failure
    int writer_count = world->size * (int)MAX(check->session->labels.at_once, 1);
    double allowed_bytes =
        group_reduce_min(world, target ? io_get_space_budget(target, writer_count) / writer_count : 0);
    target_close(target);
    int64_t volume_mib = MAX((int64_t)allowed_bytes / storage.thread_count / MIB, 1);
    int in_flight = check->low_load ? 1 : MIN(4 * storage.thread_count, storage.max_streaming_requests);
    enum check_step_role role = reach == REACH_EACH ? STEP_ON_PATH : STEP_PLAIN;

    check->session->labels.reach = reach;
    check_begin_step(check, role, "write, %s", title);
    bool ok = measure_io_step(&storage, in_flight,
                              SETTINGS("op", "write", "writes", "append", "time", seconds, "volume",
                                       format_exact_size(volume_mib * MIB).text),
                              err);
    int64_t written_mib = (int64_t)broadcast_last_result(check).bytes / storage.thread_count / world->size / MIB;
    check_begin_step(check, role, "read, %s", title);
    ok = ok && measure_io_step(&storage, in_flight,
                               SETTINGS("op", "read", "time", seconds, "volume",
                                        format_exact_size(CLAMP(written_mib, 1, volume_mib) * MIB).text),
                               err);
    return sweep_end(&storage.sweep, ok, err);
}

// Single-node, per-node and aggregate throughput together distinguish a slow client from a saturated server.
[[nodiscard]] static bool check_shared_storage(struct cluster_check *cluster, const char *directory, struct error *)
{
    cluster_measure_first_node(cluster, measure_timed_streaming, directory);
    if (cluster->check->session->labels.again == 0) // it has its own retests
        cluster_measure_each_node(cluster, measure_timed_streaming, directory, true);
    cluster_measure_all_nodes(cluster, measure_timed_streaming, directory);
    return true;
}

const struct check_hop storage_hop = {HOP_STORAGE, .per_directory = true, .step_count = 9, .run = check_storage,
                                      .run_on_cluster = check_shared_storage};
