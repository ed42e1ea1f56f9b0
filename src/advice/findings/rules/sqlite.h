// A program cannot change the calls that SQLite makes, only its statements. Call these after `finding->calls` is set.
#pragma once

#include "advice/findings/finding.h"

bool sqlite_has_made_calls(const struct finding *finding);

// If SQLite makes the calls, replaces the finding's `fix`. If they are part of each transaction, it also extends
// `calls` and `seconds` to all such calls, since one fix removes them all.
void sqlite_adapt_finding(struct finding *finding);
