// Iterates over the entries of a block, validating each entry's size and string terminators.
#pragma once

#include "profile/native/layout.h"

struct entry_iterator {
    const char *next, *end;
};

// Returns null at the end, or at an invalid entry, in which case `next` is less than `end`.
const struct entry_header *entry_iterator_read_next(struct entry_iterator *iterator);

// Returns the string that follows `string` in an entry.
const char *entry_get_next_string(const char *string);
