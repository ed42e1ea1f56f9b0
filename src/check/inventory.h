// A node's hardware and configuration, for comparison with its peers.
#pragma once

#include "check/hop.h"

// Returns this host's node record.
struct record *inventory_describe_node(const struct check_context *check);

// Returns the error counters of every port and network interface, by name. The caller frees `items`.
struct value_map inventory_read_error_counters();

// Returns a link_errors record of the counters that increased since `initial_counters`, or nullptr if none did.
struct record *inventory_diff_error_counters(const struct value_map *initial_counters);
