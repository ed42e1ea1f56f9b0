// Finds the fastest protocol at each message size, and the crossover sizes between protocols.
#pragma once

#include "measure/point.h"

// Returns a ranking record for each set of points, from records->items[first_index] on, that differ only in size and
// protocol and include more than one protocol. `swept_options` names the options that have several values.
struct record_list ranking_build_records(const struct record_list *records, size_t first_index,
                                         const struct string_map *swept_options);
