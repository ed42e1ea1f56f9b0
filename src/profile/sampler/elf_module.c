#include "profile/sampler/elf_module.h"

#include "base/text.h"
#include "profile/native/demangle.h"
#include "profile/native/symbols.h"

#include <inttypes.h>

#ifdef HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

struct elf_module {
    const char *path;
    uint64_t fingerprint;
    bool was_loaded;
    struct Elf *elf;
    struct Dwarf *dwarf;
    struct Dwarf_CFI_s *eh_frame, *debug_frame;
};

// A build may overwrite a program that has run, so the path alone does not identify a module.
struct elf_module *module_table_add_file(struct module_table *table, const char *path)
{
    uint64_t fingerprint = symbols_read_fingerprint(path);
    AUTO_FREE char *key = xasprintf("%" PRIu64 " %s", fingerprint, path);
    size_t index = string_map_add_key(&table->keys, key);
    if (index == table->count) {
        struct elf_module *module = *APPEND(table->modules, table->count) = xcalloc(1, sizeof *module);
        *module = (struct elf_module){strchr(table->keys.keys[index], ' ') + 1, fingerprint};
    }
    return table->modules[index];
}

const char *module_get_path(const struct elf_module *module)
{
    return module->path;
}

#ifdef HAVE_LIBDW
#ifdef __x86_64__
constexpr int DWARF_SP = 7;
constexpr int DWARF_FP = 6;
#else
constexpr int DWARF_SP = 31;
constexpr int DWARF_FP = 29;
#endif

// Every process has the same vDSO as this one. Its section headers come last.
static Elf *open_vdso_image()
{
    Elf64_Ehdr *header = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return header ? elf_memory((char *)header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : nullptr;
}

// Sets `module->elf`, from which `read_parts` can read. Afterwards only what it read is available, or all of a mapping.
static void open_elf_file(struct elf_module *module, Elf_Cmd mode, void (*read_parts)(struct elf_module *))
{
    elf_version(EV_CURRENT);
    struct stat status;
    int fd = *module->path == '/' ? open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (*module->path != '/')
        module->elf = open_vdso_image();
    else if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
        module->elf = elf_begin(fd, mode, nullptr);
    if (module->elf && read_parts)
        read_parts(module);
    if (fd >= 0) {
        elf_cntl(module->elf, ELF_C_FDDONE);
        close(fd);
    }
}

static Elf_Scn *find_section(struct elf_module *module, const char *name, GElf_Shdr *header)
{
    size_t names_index;
    if (!module->elf || elf_getshdrstrndx(module->elf, &names_index))
        return nullptr;
    Elf_Scn *section = nullptr;
    while ((section = elf_nextscn(module->elf, section)) &&
           !(gelf_getshdr(section, header) && text_equals(elf_strptr(module->elf, names_index, header->sh_name), name)))
        continue;
    return section;
}

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count, names_index;
};

static struct symbol_table find_symbol_table(struct elf_module *module, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(find_section(module, name, &header), nullptr);
    if (!data || !data->d_buf || gelf_getclass(module->elf) != ELFCLASS64)
        return (struct symbol_table){};
    return (struct symbol_table){data->d_buf, data->d_size / sizeof(Elf64_Sym), header.sh_link};
}

static struct symbol_table find_exported_symbols(struct elf_module *module)
{
    struct symbol_table table = find_symbol_table(module, ".dynsym");
    return table.count ? table : find_symbol_table(module, ".symtab");
}

static void read_sampling_parts(struct elf_module *module)
{
    gelf_getphdr(module->elf, 0, &(GElf_Phdr){});
    elf_strptr(module->elf, find_exported_symbols(module).names_index, 0);
    module->eh_frame = dwarf_getcfi_elf(module->elf);
    // Go has .debug_frame in place of .eh_frame.
    if (find_section(module, ".debug_frame", &(GElf_Shdr){}))
        module->debug_frame = dwarf_getcfi(module->dwarf = dwarf_begin_elf(module->elf, DWARF_C_READ, nullptr));
}

// While the job runs, no file stays open or mapped. That would make the job's umount fail, or its rmdir on NFS, and
// truncating the file would raise SIGBUS here.
static Elf *get_elf_handle(struct elf_module *module)
{
    if (!module->was_loaded)
        open_elf_file(module, ELF_C_READ, read_sampling_parts);
    module->was_loaded = true;
    return module->elf;
}

bool module_has_section(struct elf_module *module, const char *name)
{
    return get_elf_handle(module) && find_section(module, name, &(GElf_Shdr){});
}

uint64_t module_convert_file_offset(struct elf_module *module, uint64_t file_offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(get_elf_handle(module), i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && file_offset < segment.p_offset + segment.p_filesz)
            return file_offset - segment.p_offset + segment.p_vaddr;
    return file_offset;
}

uint64_t module_find_symbol(struct elf_module *module, const char *name)
{
    struct symbol_table table = get_elf_handle(module) ? find_exported_symbols(module) : (struct symbol_table){};
    for (size_t i = 0; i < table.count; i++)
        if (table.symbols[i].st_shndx != SHN_UNDEF &&
            text_equals(elf_strptr(module->elf, table.names_index, table.symbols[i].st_name), name))
            return table.symbols[i].st_value;
    return 0;
}

// Returns where `frame` saves a register, or 0 if it leaves it unchanged or uses a DWARF expression.
static int32_t get_register_offset(Dwarf_Frame *frame, int number, bool *is_undefined)
{
    Dwarf_Op storage[3], *operations = nullptr;
    size_t count = 0;
    dwarf_frame_register(frame, number, storage, &operations, &count);
    *is_undefined = !count && operations;
    return count == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst
               ? (int32_t)operations[1].number
               : 0;
}

struct unwind_rule module_find_unwind_rule(struct elf_module *module, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = nullptr;
    Dwarf_Op *cfa;
    size_t count;
    if (!get_elf_handle(module) ||
        (dwarf_cfi_addrframe(module->eh_frame, address, &frame) &&
         dwarf_cfi_addrframe(module->debug_frame, address, &frame)) ||
        dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
        (cfa->number != DWARF_SP && cfa->number != DWARF_FP))
        return (struct unwind_rule){CFA_UNKNOWN};
    bool is_outermost;
    struct unwind_rule rule = {cfa->number == DWARF_SP ? CFA_FROM_SP : CFA_FROM_FP, (int32_t)cfa->number2,
                               .fp_offset = get_register_offset(frame, DWARF_FP, &(bool){})};
    rule.return_address_offset =
        get_register_offset(frame, dwarf_frame_info(frame, nullptr, nullptr, nullptr), &is_outermost);
    return is_outermost ? (struct unwind_rule){CFA_END_OF_STACK} : rule;
}

struct named_address {
    uint64_t address;
    uint32_t frame;
    const char *name;
};

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const struct named_address *)left)->address, ((const struct named_address *)right)->address);
}

static void name_sorted_addresses(struct elf_module *module, struct named_address *addresses, size_t count)
{
    struct symbol_table table = find_symbol_table(module, ".symtab");
    if (!table.count)
        table = find_symbol_table(module, ".dynsym");
    for (const Elf64_Sym *symbol = table.symbols; table.count--; symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
            continue;
        size_t low = 0;
        for (size_t high = count; low < high;) {
            size_t middle = (low + high) / 2;
            if (addresses[middle].address < symbol->st_value)
                low = middle + 1;
            else
                high = middle;
        }
        for (; low < count && addresses[low].address - symbol->st_value < symbol->st_size; low++) {
            // Of several aliases, such as __libc_write and write, the public one has the fewest underscores.
            const char *name = elf_strptr(module->elf, table.names_index, symbol->st_name), *old = addresses[low].name;
            if (name && (!old || strspn(name, "_") < strspn(old, "_")))
                addresses[low].name = name;
        }
    }
}

static void name_module_frames(struct elf_module *module, struct sample_set *set)
{
    ptrdiff_t path = string_map_find_key(&set->strings, module->path);
    AUTO_FREE struct named_address *addresses = nullptr;
    size_t count = 0;
    for (uint32_t i = 0; i < set->frame_count; i++)
        if (set->frames[i].module == path)
            *APPEND(addresses, count) = (struct named_address){set->frames[i].offset, i};
    if (!count)
        return;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    struct elf_module mapped = {module->path};
    open_elf_file(&mapped, ELF_C_READ_MMAP, nullptr);
    name_sorted_addresses(&mapped, addresses, count);
    for (size_t i = 0; i < count; i++)
        set->frames[addresses[i].frame].function =
            sample_set_add_string(set, demangle_function_name(addresses[i].name));
    elf_end(mapped.elf);
}

void module_table_name_frames(struct module_table *table, struct sample_set *set)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->modules[i]->elf &&
            table->modules[i]->fingerprint == symbols_read_fingerprint(table->modules[i]->path))
            name_module_frames(table->modules[i], set);
}
#else
bool module_has_section(struct elf_module *, const char *)
{
    return false;
}

uint64_t module_convert_file_offset(struct elf_module *, uint64_t file_offset)
{
    return file_offset;
}

uint64_t module_find_symbol(struct elf_module *, const char *)
{
    return 0;
}

struct unwind_rule module_find_unwind_rule(struct elf_module *, uint64_t)
{
    return (struct unwind_rule){CFA_END_OF_STACK};
}

void module_table_name_frames(struct module_table *, struct sample_set *)
{
}
#endif

void module_table_clear(struct module_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
#ifdef HAVE_LIBDW
        dwarf_cfi_end(table->modules[i]->eh_frame);
        dwarf_end(table->modules[i]->dwarf);
        elf_end(table->modules[i]->elf);
#endif
        free(table->modules[i]);
    }
    free(table->modules);
    string_map_clear(&table->keys);
}
