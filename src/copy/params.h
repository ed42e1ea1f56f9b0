// The options of `iohop copy`.
#pragma once

#include "machine/device.h"
#include "measure/benchmark.h"

enum copy_direction : int { DIRECTION_H2D, DIRECTION_D2H, DIRECTION_BOTH, DIRECTION_PEER };
extern const char *const copy_direction_names[];

// Contains indices instead of pointers, so that it can be broadcast to other ranks.
struct copy_pair {
    int64_t gpu, peer, numa; // either peer or numa is UNSET
};

struct copy_pair_list {
    LIST_MEMBERS(struct copy_pair);
};

// If set, report_rates is called every `interval` seconds with each flow's bytes per second since the previous call.
struct copy_rate_reporter {
    void (*report_rates)(void *context, const double *rates);
    void *context;
    double interval;
};

// What a compatible command line can request beyond the options. A zero-initialized one changes nothing.
struct copy_overrides {
    struct copy_pair_list pairs; // replaces the selection by the options; peer copies are then bound to no NUMA node
    int64_t max_size;            // over all steps, so that they can share buffers
    int64_t warm_up_copy_count;  // if positive, the minimum number of untimed copies, in place of a timed warm-up
    struct copy_rate_reporter reporter;
};

struct copy_params {
    struct measure_params measure;
    struct device_params device;
    int64_t peer;
    enum copy_direction direction;
    bool duplex, parallel, pageable;
    int64_t threads, volume, size;

    const char *pci, *device_id;
    enum link_type link;
    bool nearest;

    int64_t round_count;
    double wait_seconds, interval;

    // Not options:
    const struct copy_pair_list *pairs; // all of the sweep's pairs for this kind of point
    bool between_peers;
    bool starts_later_round; // the point sleeps for wait_seconds first
};

extern const option_table copy_option_tables[];
