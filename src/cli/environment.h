// The IOHOP_* environment variables. They are validated at startup, so the code that reads one can assume it is valid.
#pragma once

#include "base/error.h"

// An empty variable counts as unset, and is removed.
[[nodiscard]] bool environment_validate_variables(struct error *err);
