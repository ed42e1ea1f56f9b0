// Replaces the part of libgcc's unwinder that finds a function's frame description entry (FDE). That one links malloc,
// and takes the loader's lock, which a thread may hold while it waits for the allocator or when another thread forks.
#include "module.h"

#include <stdint.h>
#include <string.h>

// Version 1, and the DWARF encodings that linkers use for the three members below.
static const uint8_t standard_encodings[] = {1, 0x1b, 0x03, 0x3b};

// The .eh_frame_hdr section. The table is sorted by `function`, and its offsets are relative to the section.
struct eh_frame_header {
    uint8_t encodings[sizeof standard_encodings];
    int32_t eh_frame_offset;
    uint32_t count;
    struct {
        int32_t function, entry;
    } table[];
};

struct frame_description_entry {
    uint32_t length, common_entry_offset;
    int32_t function_offset; // relative to this member
    uint32_t function_size;
};

struct dwarf_eh_bases {
    const void *text, *data, *function;
};

const void *_Unwind_Find_FDE(const char *address, struct dwarf_eh_bases *bases);

const void *_Unwind_Find_FDE(const char *address, struct dwarf_eh_bases *bases)
{
    const struct eh_frame_header *header = module_find_by_address(address).eh_frame_header;
    if (!header || memcmp(header->encodings, standard_encodings, sizeof standard_encodings) != 0 || !header->count)
        return nullptr;
    const char *section = (const char *)header;
    uint32_t low = 0;
    for (uint32_t high = header->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        if (address < section + header->table[middle].function)
            high = middle;
        else
            low = middle;
    }
    const struct frame_description_entry *entry = (const void *)(section + header->table[low].entry);
    const char *function = section + header->table[low].function;
    bool is_standard_encoding = (const char *)&entry->function_offset + entry->function_offset == function;
    if (!is_standard_encoding || address < function || address >= function + entry->function_size)
        return nullptr;
    *bases = (struct dwarf_eh_bases){.function = function};
    return entry;
}
