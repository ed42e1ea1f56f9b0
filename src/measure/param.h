// A point's `params`: its benchmark's options under their own names, in a value_map.
#pragma once

#include "base/option.h"
#include "measure/value.h"

// The names, and then the values, that code outside an option's own table refers to.
// clang-format off
static const char
    PARAM_API[] = "api", PARAM_BACKEND[] = "backend", PARAM_BETWEEN[] = "between",
    PARAM_CACHE[] = "cache", PARAM_DEPTH[] = "depth", PARAM_DIRECTION[] = "direction",
    PARAM_DUPLEX[] = "duplex", PARAM_FILE[] = "file", PARAM_FILES[] = "files", PARAM_GPU[] = "gpu", PARAM_HOST[] = "host",
    PARAM_LAYOUT[] = "layout", PARAM_MEMORY[] = "memory", PARAM_MESSAGES[] = "messages",
    PARAM_MODE[] = "mode", PARAM_NUMA[] = "numa", PARAM_OP[] = "op", PARAM_PAIR[] = "pair",
    PARAM_PAIRS[] = "pairs", PARAM_PATTERN[] = "pattern", PARAM_PEER[] = "peer",
    PARAM_PROTOCOL[] = "protocol", PARAM_QUEUE_PAIRS[] = "queue-pairs", PARAM_RANKS[] = "ranks",
    PARAM_REGISTER[] = "register", PARAM_REPEAT[] = "repeat", PARAM_REVERSE[] = "reverse",
    PARAM_ROUND[] = "round", PARAM_ROUTE[] = "route", PARAM_SIGNAL_EVERY[] = "signal-every",
    PARAM_SIZE[] = "size", PARAM_THREADS[] = "threads", PARAM_TIME[] = "time",
    PARAM_TRANSPORT[] = "transport", PARAM_VERIFY[] = "verify", PARAM_VOLUME[] = "volume",
    PARAM_WINDOW[] = "window", PARAM_WRITES[] = "writes";

static const char
    PARAM_DIRECTION_D2H[] = "d2h", PARAM_MODE_BISTREAM[] = "bistream",
    PARAM_MODE_PINGPONG[] = "pingpong", PARAM_OP_READ[] = "read",
    PARAM_TRANSPORT_VERBS[] = "verbs", PARAM_VERIFY_FULL[] = "full";
// clang-format on

struct value param_from_option(const struct option_spec *option, union option_value value);

// The recorded options of `tables` that are set in `params`, the struct that those tables fill.
struct value_map param_map_from_options(const option_table *tables, const void *params);

// Records carry no units, so the option rows supply them. Call this for each benchmark at startup.
void param_declare_units(const option_table *tables);

// Whether a declared option of this name is in bytes.
bool param_is_size(const char *name);

// The value as a user would type it, or "-" if it is absent. Interned.
const char *param_format_value(const char *name, struct value value);
