// Every record of a results file, and each of its members. docs/results.md describes them, and
// schema.h the notation. A new member is one row here.
#pragma once

#include "measure/schema.h"

// clang-format off
enum record_type : int {
    RECORD_UNKNOWN, // from a later release: it has only the common members
    RECORD_RUN, RECORD_POINT, RECORD_VERDICT, RECORD_ABSENT, RECORD_PLAN, RECORD_NODE,
    RECORD_LINK_ERRORS, RECORD_LINK_PROBES, RECORD_RANKING, RECORD_WHATIF, RECORD_END,
};

// In each enum, 0 stands for a member that is absent or has an unknown value, and has no name.
enum record_status : int { STATUS_NONE, STATUS_OK, STATUS_FAILED, STATUS_SKIPPED, STATUS_PLANNED, STATUS_INTERRUPTED };
static const char *const record_status_names[] = {nullptr, "ok", "failed", "skipped", "planned", "interrupted"};

// The measured value that a point is about, and that its confidence interval belongs to.
enum metric : int { METRIC_NONE, METRIC_BYTES, METRIC_OPS, METRIC_LATENCY, METRIC_COUNT };
static const char *const metric_names[] = {nullptr, "bytes_per_s", "ops_per_s", "latency_ns"};

// Which nodes use a shared file system in a step of a check.
enum storage_reach : int { REACH_NONE, REACH_ALONE, REACH_EACH, REACH_ALL };
static const char *const storage_reach_names[] = {nullptr, "alone", "each", "all"};

// What keeps emulated accelerators below their utilization limit.
enum loader_bottleneck : int { BOTTLENECK_ABSENT, BOTTLENECK_NONE, BOTTLENECK_STORAGE, BOTTLENECK_CLIENT };
static const char *const loader_bottleneck_names[] = {nullptr, "none", "storage", "client"};

enum verdict_level : int { VERDICT_NONE, VERDICT_OK, VERDICT_WARN, VERDICT_FAIL };
static const char *const verdict_level_names[] = {nullptr, "ok", "warn", "fail"};

enum whatif_outcome : int { WHATIF_NONE, WHATIF_HELPS, WHATIF_NO_GAIN, WHATIF_UNPREDICTABLE };
static const char *const whatif_outcome_names[] = {nullptr, "helps", "no-gain", "unpredictable"};

// `test` and `hop` are open sets, to which every benchmark adds. Code branches on these values.
static const char TEST_IO[] = "io", TEST_META[] = "meta", TEST_COPY[] = "copy", TEST_NET[] = "net";
static const char TEST_LOADER[] = "loader", TEST_CHECKPOINT[] = "checkpoint", TEST_MODEL_LOAD[] = "model-load";
static const char HOP_STORAGE[] = "storage", HOP_METADATA[] = "metadata", HOP_MEMORY[] = "memory",
                  HOP_GPU[] = "gpu", HOP_NET[] = "net", HOP_HOST[] = "host";

// Members that any record may have. A session's labels set those from `step` on.
#define RECORD_COMMON_ROWS                                                          \
    (ENUM(record_status), status),                                                  \
    (STRING, reason),             /* why it failed, was skipped or is absent */     \
    (STRING, step),               /* of a plan or a check */                        \
    (STRING, hop),                                                                  \
    (STRING, path),                                                                 \
    (FLAG, on_path),              /* a candidate for the bottleneck */              \
    (FLAG, probe),                /* only helped to choose a later step */          \
    (ENUM(storage_reach), reach),                                                   \
    (COUNT, at_once),             /* nodes that ran the step concurrently */        \
    (COUNT, again)                /* the number of the retest */

#define RECORD_HEADER                                                               \
    enum record_type type;                                                          \
    bool is_copy;            /* and so may differ from `source_line` */             \
    const char *source_path; /* the file that it was loaded from, or nullptr */     \
    char *source_line;       /* with RESULTS_KEEP_SOURCE, or of an unknown type */  \
    SCHEMA_MEMBERS(RECORD_COMMON_ROWS)

// A zeroed one has every member absent.
struct record { RECORD_HEADER };
SCHEMA_TABLE(record, RECORD_COMMON_ROWS);

// A record starts with the common members, so `point->step` is `point->record.step`.
#define RECORD_SCHEMA(tag, type, ...)                                               \
    struct tag {                                                                    \
        union { struct record record; struct { RECORD_HEADER }; };                  \
        SCHEMA_MEMBERS(__VA_ARGS__)                                                 \
    };                                                                              \
    constexpr enum record_type tag##_type_id = type;                                \
    SCHEMA_TABLE(tag, __VA_ARGS__)

// ---- run

SCHEMA(host_record,
    (STRING, name), (STRING, kernel), (STRING, architecture), (STRING, cpu),
    (INTEGER, cpus), (INTEGER, numa_nodes), (INTEGER, memory), (STRING, vector_path));

RECORD_SCHEMA(run_record, RECORD_RUN,
    (NUMBER, format), (STRING, id), (STRING, version), (STRING, started),
    (STRINGS, command, required), (INTEGER, ranks), (ARRAY(host_record), hosts, required),
    (COUNT, jobs)); // repeats that were merged into this run

// ---- point: every benchmark

SCHEMA(latency_record,
    (NUMBER, min), (NUMBER, mean), (NUMBER, p50), (NUMBER, p90), (NUMBER, p99), (NUMBER, p999),
    (NUMBER, max));

SCHEMA(histogram_record, (NUMBERS, ns), (NUMBERS, counts));
SCHEMA(series_record, (NUMBER, step_seconds), (NUMBERS, ops_per_s));
SCHEMA(slowest_rank_record, (INTEGER, rank), (STRING, host));

SCHEMA(job_spread_record,
    (COUNT, jobs), (NUMBER, min), (NUMBER, max), (NUMBER, mean), (NUMBER, deviation),
    (NUMBERS, figures));

// ---- point: storage

SCHEMA(filesystem_record,
    (STRING, type), (STRING, kind), (STRING, mount), (STRING, source), (STRING, options),
    (STRING, drives), (STRING, model));

SCHEMA(stage_record,
    (NUMBER, seconds), (NUMBER, fastest_seconds),
    (NUMBER, bytes_per_s)); // absent for open and close

SCHEMA(stages_record,
    (OBJECT(stage_record), raw), (OBJECT(stage_record), phase), (OBJECT(stage_record), open_close),
    (OBJECT(stage_record), open), (OBJECT(stage_record), close));

SCHEMA(stripe_component_record,
    (INTEGER, start),
    (INTEGER, end), // absent if it extends to the end of the file
    (COUNT, stripe_count, required), (COUNT, stripe_size, required), (STRING, pool),
    (FLAG, on_metadata_target), (NUMBERS, targets, required));

SCHEMA(striping_record, (STRING, file), (ARRAY(stripe_component_record), components, required));

SCHEMA(hdf5_record,
    (STRING, version), (INTEGER, alignment), (BOOLEAN, collective), (STRING, why_not_collective));

// ---- point: GPUs

SCHEMA(device_record,
    (STRING, backend), (INTEGER, index), (STRING, name),
    (STRING, kind), // DEVICE_KIND_CPU or DEVICE_KIND_GPU
    (INTEGER, memory), (STRING, address), (INTEGER, numa), (INTEGER, gpu_id));
static const char DEVICE_KIND_CPU[] = "cpu", DEVICE_KIND_GPU[] = "gpu";

SCHEMA(device_hop_record, (STRING, type), (COUNT, distance, required));

SCHEMA(link_width_record,
    (STRING, name), (NUMBER, gigatransfers), (NUMBER, lanes), (NUMBER, ceiling));

SCHEMA(pci_link_record,
    (STRING, at), (OBJECT(link_width_record), trained), (OBJECT(link_width_record), attainable),
    (OBJECT(link_width_record), device));

// ---- point: network

SCHEMA(nic_record,
    (STRING, name), (STRING, kind), (STRING, address), (INTEGER, gid_index), (INTEGER, mtu),
    (INTEGER, inline_size), (INTEGER, numa), (INTEGER, gpu), (NUMBER, rate),
    (BOOLEAN, emulated), (MAP, errors)); // both present for an RDMA port only

SCHEMA(endpoint_record,
    (INTEGER, rank), (STRING, host),
    (INTEGER, cpu), (ARRAY(nic_record), nics)); // both absent if the pair was not measured

RECORD_SCHEMA(point, RECORD_POINT,
    (STRING, test), (MAP, params, required), (STRING, key),
    (STRING, finishes),                               // what --resume need not measure again
    (NUMBER, least_seconds), (NUMBER, most_seconds),  // estimates for a planned point
    // The trial's results
    (INTEGER, bytes), (INTEGER, ops), (NUMBER, seconds), (NUMBER, bytes_per_s), (NUMBER, ops_per_s),
    (ENUM(metric), metric), (BOOLEAN, steady), (RANGE, interval), (INTEGER, passes),
    (NUMBER, overhead_fraction), (NUMBER, cpu_wait_fraction), (STRINGS, hosts), (OBJECT(slowest_rank_record), slowest),
    (NUMBER, burst_bytes_per_s), (NUMBER, burst_ops_per_s),         // these six only if the rate fell
    (NUMBER, sustained_bytes_per_s), (NUMBER, sustained_ops_per_s),
    (INTEGER, burst_bytes), (NUMBER, burst_seconds),
    (NUMBER, ceiling), (STRING, route), (STRING, verify), (STRINGS, notes),
    // Storage
    (OBJECT(filesystem_record), filesystem), (COUNT, total_volume), (STRING, vector_path),
    (FLAG, burst), (BOOLEAN, cached), (NUMBER, cached_fraction), (BOOLEAN, written_elsewhere),
    (NUMBER, max_stall_ns), (NUMBER, cached_op_fraction),
    (INTEGER, bytes_read), (INTEGER, bytes_written), (OBJECT(stages_record), stages),
    (BOOLEAN, registered_buffers), (BOOLEAN, registered_files), (BOOLEAN, gds),
    (STRING, mpi), (MAP, hints), (OBJECT(hdf5_record), hdf5), (ARRAY(striping_record), striping),
    // Data loading
    (NUMBER, samples_per_s), (NUMBER, accelerator_utilization), (ENUM(loader_bottleneck), bottleneck),
    (COUNT, accelerators), (COUNT, dataset_samples), (COUNT, steps), (NUMBER, cpu_seconds), (FLAG, at_most),
    (OBJECT(latency_record), batch_wait_ns),
    // Checkpoints and model loading
    (NUMBER, pass_seconds), (NUMBER, full_size_seconds), (NUMBER, training_lost_fraction),
    (COUNT, file_count), (COUNT, tensor_count), (STRING, model_format), (STRING, checksum),
    // GPUs
    (ARRAY(device_record), devices), (ARRAY(device_hop_record), hops), (INTEGER, distance),
    (OBJECT(pci_link_record), link), (NUMBER, wall_seconds), (STRING, clock),
    (COUNT, parts),   // it is the sum of this many points, which follow
    // Network
    (ARRAY(endpoint_record), ends), (BOOLEAN, same_host),
    // A check of a cluster
    (FLAG, control),  // a healthy node that was retested for comparison
    (FLAG, rated),    // `ceiling` is the rate of a physical port
    (INTEGER, lane),  // the index of the rail
    // Distributions
    (OBJECT(job_spread_record), between_jobs), (OBJECT(latency_record), latency_ns),
    (OBJECT(series_record), series), (OBJECT(histogram_record), histogram));

// ---- verdict, absent, node and link_errors

SCHEMA(setting_difference_record, (STRING, setting), (VALUE, value), (VALUE, usual));

RECORD_SCHEMA(verdict, RECORD_VERDICT,
    (ENUM(verdict_level), level), (STRINGS, hosts, required), (STRING, text), (FLAG, bottleneck),
    (COUNT, job), // which of the merged repeats
    // Of a cluster or against a baseline
    (STRING, kind), (NUMBER, bytes_per_s), (NUMBER, usual_bytes_per_s), (NUMBER, share),
    (ENUM(metric), metric), (NUMBER, value), (NUMBER, usual),
    (BOOLEAN, saturated), (ARRAY(setting_difference_record), differs), (STRING, exclude),
    // Of a search for the number of accelerators, whose utilization is `measured`
    (INTEGER, accelerators), (FLAG, at_most), (COUNT, required_samples), (STRING, workload),
    (STRING, method), // the fastest way to load a model
    // Of a plan's expectation
    (STRING, expectation), (NUMBER, limit), (NUMBER, measured));

RECORD_SCHEMA(absent_record, RECORD_ABSENT, (STRINGS, hosts));

RECORD_SCHEMA(node_record, RECORD_NODE,
    (STRING, host), (STRING, slurm_name), (STRINGS, ports, required), (STRING, adapter),
    (MAP, configuration)); // check `is_present` or `count` before comparing it

// The entries of `configuration` that count hardware.
static const char SETTING_GPUS[] = "GPUs", SETTING_ACTIVE_PORTS[] = "active ports",
                  SETTING_NETWORK_MOUNTS[] = "network mounts";

RECORD_SCHEMA(link_errors_record, RECORD_LINK_ERRORS, (STRING, host), (MAP, rises, required));

enum probe_method : int { PROBE_NONE, PROBE_HEARTBEAT, PROBE_TCP, PROBE_VERBS };
static const char *const probe_method_names[] = {nullptr, "heartbeat", "tcp", "verbs"};

SCHEMA(link_probe_record,
    (STRING, from), (STRING, to), (ENUM(probe_method), method),
    (COUNT, packets, required), (COUNT, lost, required), // no packets: no connection
    (COUNT, outages), (NUMBER, outage_seconds),          // of heartbeats: how many, and the longest
    (COUNT, lane));                                      // of verbs: the index of the rail

RECORD_SCHEMA(link_probes_record, RECORD_LINK_PROBES, (ARRAY(link_probe_record), links, required));

// ---- plan

SCHEMA(plan_step_record,
    (STRING, name), (STRING, command),
    (MAP, options, required), // each value is a list of strings
    (STRINGS, expect, required));

RECORD_SCHEMA(plan_record, RECORD_PLAN,
    (STRING, name), (STRING, description), (INTEGER, points), (NUMBER, least_seconds),
    (NUMBER, most_seconds), (INTEGER, disk_bytes), (ARRAY(plan_step_record), steps, required));

// ---- ranking

SCHEMA(fastest_protocol_record,
    (COUNT, size, required), (STRING, protocol),
    (STRING, next), (NUMBER, lead), (BOOLEAN, clear)); // all absent without a second protocol

SCHEMA(crossover_record,
    (STRING, from), (STRING, to), (COUNT, above, required), (COUNT, size, required));

RECORD_SCHEMA(ranking_record, RECORD_RANKING,
    (MAP, params, required), (ARRAY(fastest_protocol_record), fastest, required),
    (ARRAY(crossover_record), crossovers, required));

// ---- whatif

SCHEMA(call_site_record,
    (STRING, function), (STRING, file), (COUNT, line), (STRING, module), (INTEGER, offset),
    (STRING, label));

SCHEMA(whatif_trial_record, (STRING, command), (NUMBER, seconds), (NUMBER, share));

// A `*_range` is present only if it is not a single value; `*_seconds` is then its upper bound.
RECORD_SCHEMA(whatif_record, RECORD_WHATIF,
    (STRING, finding), (OBJECT(call_site_record), site), (STRING, evidence), (STRING, fix),
    (STRING, change), (STRING, paste), (STRING, dir), (STRINGS, notes),
    (ENUM(whatif_outcome), outcome), (BOOLEAN, moved), (STRING, basis),
    (NUMBER, run_seconds), (NUMBER, recorded_seconds),
    (NUMBER, replayed_seconds), (RANGE, replayed_range), (ARRAY(whatif_trial_record), replayed_trials),
    (NUMBER, fixed_seconds), (RANGE, fixed_range), (ARRAY(whatif_trial_record), fixed_trials),
    (NUMBER, expected_run_seconds), (RANGE, expected_run_range));

// An end record is a plain `struct record`, with a `status`.
// clang-format on
