// The parameters whose defaults depend on the transport, the mode and the protocol.
#pragma once

#include "net/params.h"

// Resolves those defaults, and unsets the parameters that do not apply.
[[nodiscard]] bool net_resolve_params(struct net_params *params, struct error *err);
