#include "base/hash_index.h"

#include "base/memory.h"

constexpr int INITIAL_CAPACITY = 64;

static struct hash_index_slot *get_probe_slot(const struct hash_index *table, uint32_t hash, size_t probe_count)
{
    return &table->slots[(hash + probe_count) & (table->capacity - 1)];
}

bool hash_index_find_next(const struct hash_index *table, uint32_t hash, size_t *probe_count, uint32_t *index)
{
    for (const struct hash_index_slot *slot;
         table->count && (slot = get_probe_slot(table, hash, (*probe_count)++))->index_plus_one;)
        if (slot->hash == hash) {
            *index = slot->index_plus_one - 1;
            return true;
        }
    return false;
}

static void insert_slot(struct hash_index *table, struct hash_index_slot entry)
{
    size_t probe_count = 0;
    while (get_probe_slot(table, entry.hash, probe_count)->index_plus_one)
        probe_count++;
    *get_probe_slot(table, entry.hash, probe_count) = entry;
    table->count++;
}

void hash_index_add_element(struct hash_index *table, uint32_t hash, uint32_t index)
{
    if (2 * table->count >= table->capacity) {
        struct hash_index old = *table;
        size_t capacity = MAX(2 * old.capacity, INITIAL_CAPACITY);
        *table = (struct hash_index){capacity, 0, xcalloc(capacity, sizeof *old.slots)};
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].index_plus_one)
                insert_slot(table, old.slots[i]);
        free(old.slots);
    }
    insert_slot(table, (struct hash_index_slot){hash, index + 1});
}

void hash_index_clear(struct hash_index *table)
{
    free(table->slots);
    *table = (struct hash_index){};
}
