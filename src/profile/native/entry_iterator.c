#include "profile/native/entry_iterator.h"

#include <stddef.h>
#include <string.h>

const char *entry_get_next_string(const char *string)
{
    return strchr(string, '\0') + 1;
}

const struct entry_header *entry_iterator_read_next(struct entry_iterator *iterator)
{
    static const struct {
        uint16_t size, string_count; // size of the fixed part; number of strings after it
    } layouts[ENTRY_TYPE_COUNT] = {
        [ENTRY_PROCESS] = {offsetof(struct process_entry, strings), 2},
        [ENTRY_THREAD] = {sizeof(struct thread_entry)},
        [ENTRY_FILE_V1] = {FILE_V1_STRINGS_OFFSET, 2},
        [ENTRY_NAME_CHANGE] = {sizeof(struct name_change_entry)},
        [ENTRY_LINK] = {offsetof(struct link_entry, strings), 2},
        [ENTRY_FILE] = {offsetof(struct file_entry, strings), 2},
        [ENTRY_CALL_SITE] = {offsetof(struct call_site_entry, strings), 1},
        [ENTRY_CALLS] = {sizeof(struct calls_entry)},
        [ENTRY_TRANSFERS] = {sizeof(struct transfers_entry)},
        [ENTRY_LATENCIES] = {sizeof(struct latencies_entry)},
        [ENTRY_HINTS] = {offsetof(struct detail_entry, data), 1},
        [ENTRY_STRIPING] = {offsetof(struct detail_entry, data)},
        [ENTRY_DATASET] = {sizeof(struct array_entry)},
        [ENTRY_ARRAY] = {offsetof(struct array_entry, strings), 1},
        [ENTRY_NAME] = {offsetof(struct name_entry, strings), 3},
        [ENTRY_MOUNT] = {offsetof(struct mount_entry, strings), 2},
    };
    const struct entry_header *entry = (const struct entry_header *)iterator->next;
    size_t remaining_bytes = iterator->end - iterator->next;
    if (remaining_bytes < sizeof *entry || !entry->type || entry->type >= ENTRY_TYPE_COUNT ||
        entry->size > remaining_bytes || entry->size < layouts[entry->type].size || entry->size % sizeof(uint64_t))
        return nullptr;
    const char *string = iterator->next + layouts[entry->type].size, *end = iterator->next + entry->size;
    for (int i = 0; i < layouts[entry->type].string_count; i++, string++)
        if (!(string = memchr(string, '\0', end - string)))
            return nullptr;
    iterator->next = end;
    return entry;
}
