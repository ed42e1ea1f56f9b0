#include "library_code.h"

#include "base/memory.h"
#include "interpose.h"
#include "profile/native/python_module.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static bool has_prefix(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static bool is_standard_crate(const char *sized_name)
{
    return has_prefix(sized_name, "3std") || has_prefix(sized_name, "4core") || has_prefix(sized_name, "5alloc");
}

// In Rust's v0 scheme, the first crate root ("C") is that of the definition.
static bool is_standard_v0_symbol(const char *tags)
{
    for (bool is_crate = false; *tags; tags++) {
        if (*tags == 's')
            tags += strcspn(tags + 1, "_") + (strchr(tags, '_') != nullptr); // a disambiguator
        else if (is_crate)
            return is_standard_crate(tags);
        else if (*tags == 'N' && tags[1])
            tags++;
        else
            is_crate = *tags == 'C';
    }
    return false;
}

// A trait's method begins with the escaped "<Type as Trait>", and a generic type has no path.
static bool is_standard_legacy_symbol(const char *components)
{
    const char *text = components + strspn(components, "0123456789");
    if (!has_prefix(text, "_$LT$"))
        return is_standard_crate(components);
    const char *path_end = strstr(text, "..") ?: text;
    const char *crate = (const char *)memrchr(text, '$', path_end - text) ?: text;
    return has_prefix(crate, "$std..") || has_prefix(crate, "$core..") || has_prefix(crate, "$alloc..");
}

// "St" abbreviates std::, and the other letters its strings and streams.
static bool is_standard_cxx_symbol(const char *name)
{
    name += strspn(name, "ZNKVRO");
    return (*name == 'S' && name[1] && strchr("tabsiod", name[1])) || has_prefix(name, "9__gnu_cxx");
}

static bool is_library_symbol(const char *name)
{
    // The user's thread function or callback may be inlined into these, which have no other user code above them.
    if (strstr(name, "_State_impl") || strstr(name, "__thread_proxy") || strstr(name, "_Function_handler") ||
        strstr(name, "begin_short_backtrace") || strstr(name, "9call_once"))
        return false;
    if (has_prefix(name, "_R"))
        return is_standard_v0_symbol(name + 2);
    if (has_prefix(name, "_ZN") && strstr(name, "17h") && is_standard_legacy_symbol(name + 3))
        return true;
    if (has_prefix(name, "_Z"))
        return is_standard_cxx_symbol(name + 2) || has_prefix(name, "_ZN2H5") || has_prefix(name, "_ZNK2H5");
    size_t length = strlen(name);
    return (has_prefix(name, "H5") && name[2] >= 'A' && name[2] <= '_') || has_prefix(name, "__h5") ||
           (has_prefix(name, "h5") && !strcmp(name + length - 2, "_c"));
}

static bool is_inside_image(const Elf64_Shdr *section, size_t size)
{
    return section->sh_offset <= size && section->sh_size <= size - section->sh_offset;
}

// Returns null if the `size` bytes at `image` have no symbol table, or it has no function at `offset`.
static const char *find_function_name(const char *image, size_t size, uint64_t offset)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    if (size < sizeof *header || memcmp(image, ELFMAG, SELFMAG) != 0 || header->e_shoff > size ||
        header->e_shnum * sizeof(Elf64_Shdr) > size - header->e_shoff)
        return nullptr;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum || !is_inside_image(table, size) ||
            !is_inside_image(&sections[table->sh_link], size))
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
        const char *names = image + sections[table->sh_link].sh_offset;
        size_t names_size = sections[table->sh_link].sh_size;
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++)
            if (offset - symbol->st_value < symbol->st_size && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                symbol->st_name < names_size && !names[names_size - 1])
                return names + symbol->st_name;
    }
    return nullptr;
}

// The file is mapped, since a read would count in the process's rchar.
static bool search_symbol_table(const char *path, uint64_t offset)
{
    long fd = RAW_SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat status;
    const char *image = RAW_SYSCALL(fstat, fd, &status)
                            ? MAP_FAILED
                            : mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, (int)fd, 0);
    RAW_SYSCALL(close, fd);
    if (image == MAP_FAILED)
        return false;
    const char *name = find_function_name(image, status.st_size, offset);
    bool is_library = name && is_library_symbol(name);
    munmap((void *)image, status.st_size);
    return is_library;
}

bool library_code_contains_address(const char *path, uint64_t offset, uintptr_t address)
{
    static uintptr_t results[4093]; // shared by the threads: an address, followed by the result's bit
    if (module_is_part_of_python(path))
        return false;
    uintptr_t *slot = &results[address % COUNT_OF(results)], result = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (result >> 1 != address) {
        result = address << 1 | search_symbol_table(path, offset);
        __atomic_store_n(slot, result, __ATOMIC_RELAXED);
    }
    return result & 1;
}
