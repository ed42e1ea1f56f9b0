// Debug information is slow to search, so it is consulted only for the frames that reports show as call sites.
#pragma once

#include "profile/sampler/sample_set.h"

void source_lines_resolve_sites(struct sample_set *set);
