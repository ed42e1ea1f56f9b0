// uthash, plus macros that add and free a table's entries.
#pragma once

#include "base/memory.h"

#include <uthash.h>

// Returns the entry of `table` whose member `key` equals the lvalue key_value, which must have no padding. If there is
// none, adds one with the designated initializers that follow.
#define HASH_FIND_OR_ADD(table, key_value, ...)                           \
    ({                                                                    \
        typeof(table) entry_;                                             \
        HASH_FIND(hh, table, &(key_value), sizeof entry_->key, entry_);   \
        if (!entry_) {                                                    \
            entry_ = xcalloc(1, sizeof *entry_);                          \
            *entry_ = (typeof(*entry_)){.key = (key_value), __VA_ARGS__}; \
            HASH_ADD(hh, table, key, sizeof entry_->key, entry_);         \
        }                                                                 \
        entry_;                                                           \
    })

// Frees all entries of `table`. They must come from malloc and have their UT_hash_handle in `hh`.
#define HASH_FREE_ALL(table)                        \
    do {                                            \
        typeof(table) entry_ = (table);             \
        HASH_CLEAR(hh, table);                      \
        for (void *next_; entry_; entry_ = next_) { \
            next_ = entry_->hh.next;                \
            free(entry_);                           \
        }                                           \
    } while (0)
