#include "module.h"

#include "base/memory.h"

#include <link.h>
#include <string.h>

constexpr int VERSION_HIDDEN = 0x8000;

// A sanitizer interposes strcmp(), and its version crashes while the sanitizer is starting.
static bool is_same_name(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

static ElfW(Xword) get_dynamic_value(const struct link_map *map, ElfW(Sxword) type)
{
    for (const ElfW(Dyn) *tag = map->l_ld; tag && tag->d_tag != DT_NULL; tag++)
        if (tag->d_tag == type)
            return tag->d_un.d_val;
    return 0;
}

// The loader relocates these addresses unless the dynamic section is read-only.
static const void *get_dynamic_table(const struct link_map *map, ElfW(Sxword) type)
{
    ElfW(Addr) address = get_dynamic_value(map, type);
    return (const void *)(address && address < map->l_addr ? address + map->l_addr : address);
}

struct symbol_range {
    uint32_t first, end;
};

// Returns the indexes of the hash chain for `name`, or of all symbols if `map` has no GNU hash table.
static struct symbol_range find_symbol_range(const struct link_map *map, const char *name)
{
    const uint32_t *table = get_dynamic_table(map, DT_GNU_HASH);
    if (!table) {
        table = get_dynamic_table(map, DT_HASH);
        return (struct symbol_range){0, table ? table[1] : 0};
    }
    uint32_t hash = 5381;
    for (const char *character = name; *character; character++)
        hash = hash * 33 + (unsigned char)*character;
    uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2];
    const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / 4), *chain = buckets + bucket_count;
    uint32_t first = buckets[hash % bucket_count], last = first;
    if (!first || first < first_hashed)
        return (struct symbol_range){};
    while (!(chain[last - first_hashed] & 1))
        last++;
    return (struct symbol_range){first, last + 1};
}

struct module_symbol module_find_symbol(const struct link_map *map, const char *name)
{
    struct symbol_range range = find_symbol_range(map, name);
    struct module_symbol found = {};
    if (!range.end)
        return found;
    const ElfW(Sym) *symbols = get_dynamic_table(map, DT_SYMTAB);
    const char *names = get_dynamic_table(map, DT_STRTAB);
    for (uint32_t i = range.first; symbols && names && i < range.end; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || !is_same_name(names + symbols[i].st_name, name))
            continue;
        const ElfW(Half) *versions = get_dynamic_table(map, DT_VERSYM);
        int version = versions ? versions[i] : VER_NDX_GLOBAL;
        found = (struct module_symbol){(void *)(map->l_addr + symbols[i].st_value), version > VER_NDX_GLOBAL};
        if (!(version & VERSION_HIDDEN))
            break;
    }
    return found;
}

static bool is_loader(const struct link_map *map)
{
    return map->l_addr == _r_debug.r_ldbase;
}

static const char *get_soname(const struct link_map *map)
{
    size_t offset = get_dynamic_value(map, DT_SONAME);
    return offset ? (const char *)get_dynamic_table(map, DT_STRTAB) + offset : basename(map->l_name);
}

void *module_find_libc_symbol(const char *name)
{
    static const struct link_map *cached_libc;
    const struct link_map *map = __atomic_load_n(&cached_libc, __ATOMIC_RELAXED) ?: _r_debug.r_map;
    while (!is_same_name(get_soname(map), "libc.so.6"))
        map = map->l_next;
    __atomic_store_n(&cached_libc, map, __ATOMIC_RELAXED);
    return module_find_symbol(map, name).address;
}

bool module_has_dependency(const struct link_map *map, const struct link_map *dependency)
{
    const char *names = get_dynamic_table(map, DT_STRTAB), *soname = get_soname(dependency);
    for (const ElfW(Dyn) *tag = map->l_ld; names && tag->d_tag != DT_NULL; tag++) {
        const char *needed = tag->d_tag == DT_NEEDED ? basename(names + tag->d_un.d_val) : nullptr;
        if (needed && (is_same_name(needed, soname) || is_same_name(needed, basename(dependency->l_name))))
            return true;
    }
    return false;
}

static bool has_relocation_to(const struct link_map *map, int table_type, int size_type, struct loaded_module target)
{
    const ElfW(Rela) *relocations = get_dynamic_table(map, table_type);
    size_t count = relocations ? get_dynamic_value(map, size_type) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        size_t address = 0;
        if (ELF64_R_SYM(relocations[i].r_info))
            memcpy(&address, (const void *)(map->l_addr + relocations[i].r_offset), sizeof address);
        if (address >= target.start && address < target.end)
            return true;
    }
    return false;
}

bool module_has_binding(const struct link_map *map, struct loaded_module target)
{
    return has_relocation_to(map, DT_JMPREL, DT_PLTRELSZ, target) || has_relocation_to(map, DT_RELA, DT_RELASZ, target);
}

static bool has_earlier_dependent(const struct link_map *map)
{
    for (const struct link_map *earlier = map->l_prev; earlier; earlier = earlier->l_prev)
        if (module_has_dependency(earlier, map))
            return true;
    return false;
}

// The list starts with the program, the preloaded libraries and their dependencies, among which is the loader. After
// the loader, the first object that no earlier one needs is thus the first that dlopen() added.
bool module_is_permanent(const struct link_map *map)
{
    bool follows_loader = false;
    for (const struct link_map *other = _r_debug.r_map; other; other = other->l_next) {
        if (follows_loader && !has_earlier_dependent(other))
            return false;
        if (other == map)
            return true;
        follows_loader |= is_loader(other);
    }
    return false;
}

static int match_module_by_address(struct dl_phdr_info *object, size_t, void *context)
{
    struct loaded_module *result = context, module = {object->dlpi_name, object->dlpi_addr, SIZE_MAX};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        size_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            module.start = MIN(module.start, start);
            module.end = MAX(module.end, start + segment->p_memsz);
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            module.eh_frame_header = (const void *)start;
        }
    }
    if (result->start < module.start || result->start >= module.end)
        return 0;
    *result = module;
    return 1;
}

// struct dl_find_object, which the headers of glibc 2.28 lack.
struct glibc_found_object {
    uint64_t flags;
    size_t start, end;
    const struct link_map *map;
    const void *eh_frame_header;
    uint64_t reserved[7];
};

// _dl_find_object() needs no lock, but exists only from glibc 2.35, so it is looked up at run time.
struct loaded_module module_find_by_address(const void *address)
{
    static int (*find_object)(const void *, struct glibc_found_object *);
    static bool is_resolved;
    if (!__atomic_load_n(&is_resolved, __ATOMIC_ACQUIRE)) {
        find_object = module_find_libc_symbol("_dl_find_object");
        __atomic_store_n(&is_resolved, true, __ATOMIC_RELEASE);
    }
    if (!find_object) {
        struct loaded_module module = {.start = (size_t)address};
        return dl_iterate_phdr(match_module_by_address, &module) ? module : (struct loaded_module){};
    }
    struct glibc_found_object object;
    if (find_object(address, &object))
        return (struct loaded_module){};
    return (struct loaded_module){object.map->l_name, object.map->l_addr, object.start, object.end,
                                  object.eh_frame_header};
}

bool module_has_name(const void *address, const char *library)
{
    return strstr(module_find_by_address(address).name ?: "", library);
}
