// The mappings of a sampled process.
#pragma once

#include "profile/sampler/elf_module.h"

#include <sys/types.h>

struct code_mapping {
    uint64_t start, end, file_offset;
    struct elf_module *module; // null for generated code
};

// A zero-initialized one is empty.
struct address_space {
    size_t mapping_count;
    struct code_mapping *mappings; // sorted by address
    bool has_recorder, has_cpu_ring;
    bool is_loading; // the kernel or the loader has yet to map the libraries, of which the recorder is the first
    struct string_map mapped_files;
    int64_t *resident_kib; // of each mapped file, at the last call of address_space_find_faulting_file()
};

// Keeps the old mappings, and returns false, if the process has exited.
bool address_space_reload_code(struct address_space *space, pid_t pid, struct module_table *modules);
void address_space_clear(struct address_space *space);

const struct code_mapping *address_space_find_code(const struct address_space *space, uint64_t address);

// Converts `address` to the ELF address space of the mapping's module.
uint64_t mapping_convert_address(const struct code_mapping *mapping, uint64_t address);

// The kernel does not show the address of a fault in progress. This returns the mapped file whose resident part has
// grown most since the last call, or null. It walks the page tables, so its cost grows with the process.
const char *address_space_find_faulting_file(struct address_space *space, pid_t pid);
