// The ELF files that sampled processes have mapped: their symbols, and their rules for unwinding a frame.
// Without libdw, no file opens.
#pragma once

#include "profile/sampler/sample_set.h"

struct elf_module;

// Each file is read once, when it is first needed. A zero-initialized table is empty.
struct module_table {
    struct string_map keys;
    size_t count;
    struct elf_module **modules;
};

// How to find the caller's registers. Offsets are from the canonical frame address (CFA), and 0 means "not saved".
struct unwind_rule {
    enum cfa_base : uint8_t { CFA_UNKNOWN, CFA_FROM_SP, CFA_FROM_FP, CFA_END_OF_STACK } base;
    int32_t cfa_offset, return_address_offset, fp_offset;
};

struct elf_module *module_table_add_file(struct module_table *table, const char *path);
void module_table_clear(struct module_table *table);

const char *module_get_path(const struct elf_module *module);
bool module_has_section(struct elf_module *module, const char *name);

// Converts an offset in the file to an address in its ELF address space, which the functions below use.
uint64_t module_convert_file_offset(struct elf_module *module, uint64_t file_offset);

// Returns 0 if the module does not define `name`.
uint64_t module_find_symbol(struct elf_module *module, const char *name);

struct unwind_rule module_find_unwind_rule(struct elf_module *module, uint64_t address);

// Sets the function of each native frame in `set`, with one pass over each module's symbols.
void module_table_name_frames(struct module_table *table, struct sample_set *set);
