// The actions of a ROCm Validation Suite configuration.
#pragma once

#include "measure/value.h"
#include "measure/yaml_tree.h"

// An empty list means "all".
struct rvs_list {
    LIST_MEMBERS(int64_t);
};

enum rvs_module : uint8_t { RVS_PEBB, RVS_PBQT, RVS_OTHER };

struct rvs_action {
    const char *name, *module_name; // owned by the YAML tree
    enum rvs_module module;
    struct rvs_list device, device_index, peers, sizes;
    int64_t deviceid, peer_deviceid, link_type;         // 0, 0 and UNSET for any
    int64_t repeat_count, wait, duration, log_interval; // the times are in milliseconds
    int64_t warm_calls, hot_calls, b2b_block_size, max_gpus;
    bool parallel, host_to_device, device_to_host, test_bandwidth, bidirectional;

    // TransferBench keys, which affect the sizes, directions and concurrency.
    int transfer_method, transferbench_test, source_memory, destination_memory, executor;
};

struct rvs_config {
    struct yaml_tree *tree;
    LIST_MEMBERS(struct rvs_action);
};

// Prints every error and ignored key on standard error, with its line number. Free `config` even on failure.
[[nodiscard]] bool rvs_load_config(const char *path, struct rvs_config *config);
void rvs_free_config(struct rvs_config *config);

bool rvs_list_has_number(const struct rvs_list *list, int64_t number);

// Appends the space- or comma-separated numbers in `text` to `list`; "all" appends none.
[[nodiscard]] bool rvs_parse_list(const char *text, int64_t min, struct rvs_list *list, struct error *err);
