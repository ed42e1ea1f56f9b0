// An open-addressing hash index into the caller's array. For a million elements it needs a quarter of uthash's memory
// and time, since a lookup touches one cache line. A zero-initialized index is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_index {
    size_t capacity, count;
    struct hash_index_slot {
        uint32_t hash, index_plus_one; // index_plus_one is 0 in a free slot
    } *slots;
};

// Sets *index to the next element added with `hash`; the caller compares the keys. Initialize *probe_count to 0.
bool hash_index_find_next(const struct hash_index *table, uint32_t hash, size_t *probe_count, uint32_t *index);

void hash_index_add_element(struct hash_index *table, uint32_t hash, uint32_t index);
void hash_index_clear(struct hash_index *table);
