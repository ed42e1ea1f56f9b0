#include "handle_table.h"

#include "base/random.h"

#include <string.h>

// Linear probing: an item is within MAX_PROBE_LENGTH slots of its home slot, with no TAG_EMPTY slot in between.
constexpr int SLOT_COUNT = 1 << 16;
constexpr int MAX_PROBE_LENGTH = 256;
constexpr int KIND_MASK = 3;

// A slot's tag is one of these values, or the hash of its key with the item kind in the low bits.
constexpr int TAG_EMPTY = 0;
constexpr int TAG_DELETED = 4;
constexpr int TAG_LOCKED = 8;

static uint64_t slot_tags[SLOT_COUNT + MAX_PROBE_LENGTH];
static union handle_table_item items[SLOT_COUNT + MAX_PROBE_LENGTH];
static bool used;

static uint64_t compute_tag(struct handle_table_key key)
{
    return (random_mix_bits(random_mix_bits(key.owner) + key.token) & ~(uint64_t)KIND_MASK) | key.kind;
}

static size_t get_home_slot(uint64_t tag)
{
    return (tag >> 32) % SLOT_COUNT;
}

static uint64_t load_slot_tag(size_t slot)
{
    return __atomic_load_n(&slot_tags[slot], __ATOMIC_ACQUIRE);
}

bool handle_table_add_item(struct handle_table_key key, const union handle_table_item *item)
{
    uint64_t tag = compute_tag(key);
    used = true;
    for (size_t slot = get_home_slot(tag); slot < get_home_slot(tag) + MAX_PROBE_LENGTH; slot++) {
        uint64_t slot_tag = load_slot_tag(slot);
        if (slot_tag <= TAG_DELETED && __sync_bool_compare_and_swap(&slot_tags[slot], slot_tag, TAG_LOCKED)) {
            items[slot] = *item;
            __atomic_store_n(&slot_tags[slot], tag, __ATOMIC_RELEASE);
            return true;
        }
    }
    return false;
}

union handle_table_item *handle_table_find_item(struct handle_table_key key, const union handle_table_item *previous)
{
    uint64_t tag = compute_tag(key), slot_tag;
    size_t slot = previous ? (size_t)(previous - items) + 1 : get_home_slot(tag);
    for (; slot < get_home_slot(tag) + MAX_PROBE_LENGTH && (slot_tag = load_slot_tag(slot)) != TAG_EMPTY; slot++)
        if (slot_tag == tag)
            return &items[slot];
    return nullptr;
}

union handle_table_item *handle_table_find_next_of_kind(enum handle_table_kind kind,
                                                        const union handle_table_item *previous)
{
    for (size_t slot = previous ? previous - items + 1 : 0; used && slot < SLOT_COUNT + MAX_PROBE_LENGTH; slot++)
        if ((load_slot_tag(slot) & KIND_MASK) == kind)
            return &items[slot];
    return nullptr;
}

bool handle_table_extract_item(union handle_table_item *item, union handle_table_item *copy)
{
    size_t slot = item - items;
    uint64_t tag = load_slot_tag(slot);
    if (!(tag & KIND_MASK) || !__sync_bool_compare_and_swap(&slot_tags[slot], tag, TAG_LOCKED))
        return false;
    *copy = *item;
    __atomic_store_n(&slot_tags[slot], TAG_DELETED, __ATOMIC_RELEASE);
    return true;
}

void handle_table_remove_item(struct handle_table_key key)
{
    union handle_table_item *item = handle_table_find_item(key, nullptr), copy;
    if (item)
        handle_table_extract_item(item, &copy);
}

struct library_handle *handle_table_find_handle(uint64_t owner, uint64_t token)
{
    return (struct library_handle *)handle_table_find_item((struct handle_table_key){ITEM_HANDLE, owner, token},
                                                           nullptr);
}

void handle_table_set_handle(uint64_t owner, uint64_t token, struct library_handle handle)
{
    struct handle_table_key key = {ITEM_HANDLE, owner, token};
    handle_table_remove_item(key);
    if (handle.file && !handle_table_add_item(key, &(union handle_table_item){.handle = handle}))
        spool_flag_data_loss();
}

void handle_table_clear_items()
{
    if (used)
        memset(slot_tags, 0, sizeof slot_tags);
    used = false;
}
