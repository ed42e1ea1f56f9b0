// Numbers distinct strings 0, 1, 2... in insertion order, so it serves as a set or as the index of the caller's array.
// It copies its keys. A zero-initialized map is empty.
#pragma once

#include "base/hash_index.h"

struct string_map {
    size_t count;
    char **keys;
    struct hash_index index;
};

// Returns the index of `key`, or -1.
ptrdiff_t string_map_find_key(const struct string_map *map, const char *key);

// Returns the index of `key`, which is the previous count if it had to be added.
size_t string_map_add_key(struct string_map *map, const char *key);

// Adds `key`, and returns whether it was new.
static inline bool string_map_add_new_key(struct string_map *map, const char *key)
{
    size_t old_count = map->count;
    return string_map_add_key(map, key) == old_count;
}

void string_map_clear(struct string_map *map);

// Declares a local map that is cleared when it goes out of scope.
#define AUTO_STRING_MAP(name) __attribute__((cleanup(string_map_clear))) struct string_map name = {}
