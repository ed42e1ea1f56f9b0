#include "base/string_map.h"

#include "base/memory.h"

#include <uthash.h>

static uint32_t hash_string(const char *key)
{
    unsigned hash;
    HASH_VALUE(key, strlen(key), hash);
    return hash;
}

static ptrdiff_t find_hashed_key(const struct string_map *map, const char *key, uint32_t hash)
{
    size_t probe_count = 0;
    for (uint32_t index; hash_index_find_next(&map->index, hash, &probe_count, &index);)
        if (strcmp(map->keys[index], key) == 0)
            return index;
    return -1;
}

ptrdiff_t string_map_find_key(const struct string_map *map, const char *key)
{
    return find_hashed_key(map, key, hash_string(key));
}

size_t string_map_add_key(struct string_map *map, const char *key)
{
    uint32_t hash = hash_string(key);
    ptrdiff_t index = find_hashed_key(map, key, hash);
    if (index >= 0)
        return index;
    hash_index_add_element(&map->index, hash, map->count);
    *APPEND(map->keys, map->count) = xstrdup(key);
    return map->count - 1;
}

void string_map_clear(struct string_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->keys[i]);
    free(map->keys);
    hash_index_clear(&map->index);
    *map = (struct string_map){};
}
