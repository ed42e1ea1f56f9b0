// Advice in the terms of the program's language and libraries. Call these after `finding->calls` is set.
#pragma once

#include "advice/findings/finding.h"

// Returns how to make fewer, larger requests in place of those of `finding->dominant_stream`, as sentences.
const char *idiom_get_request_advice(const struct finding *finding);

// The names of operations in one language.
struct language_terms {
    const char *sync_call, *open_call;
    const char *listing_call; // also returns the type of each entry
};

const struct language_terms *idiom_get_terms(const struct finding *finding);
