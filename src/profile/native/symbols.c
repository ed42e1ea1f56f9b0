#include "profile/native/symbols.h"

#include "base/text.h"
#include "profile/native/demangle.h"
#include "profile/native/layout.h"
#include "profile/native/python_module.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

size_t symbols_add_call_site(struct symbol_resolver *resolver, const struct profile_call_site *call_site,
                             uint64_t fingerprint)
{
    AUTO_FREE char *key = xasprintf("%" PRIx64 " %" PRIx64 " %s", call_site->offset, fingerprint, call_site->module);
    return string_map_add_key(&resolver->call_sites, key);
}

uint64_t symbols_read_fingerprint(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return 0;
    return module_compute_fingerprint(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

#ifdef HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdwfl.h>

struct symbol_module {
    const char *path;
    uint64_t fingerprint;
    Dwfl *session;
    Dwfl_Module *handle;
};

// libdw's standard search ends by loading libdebuginfod and libcurl, which takes 10 ms, so it runs only for a module
// that has a separate debug file: under its build id, or next to it by its debug link.
static int find_local_debuginfo(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                                const char *path, const char *debug_link, GElf_Word crc, char **debug_path)
{
    int fd = dwfl_build_id_find_debuginfo(module, user_data, name, base, path, debug_link, crc, debug_path);
    if (fd >= 0 || !path || !debug_link)
        return fd;
    const char *slash = strrchr(path, '/');
    int length = slash ? (int)(slash - path) : 0;
    static const char *const affixes[][2] = {{"", ""}, {"", "/.debug"}, {"/usr/lib/debug", ""}};
    for (size_t i = 0; i < COUNT_OF(affixes); i++) {
        AUTO_FREE char *candidate = xasprintf("%s%.*s%s/%s", affixes[i][0], length, path, affixes[i][1], debug_link);
        if (!access(*debug_link == '/' ? debug_link : candidate, R_OK))
            return dwfl_standard_find_debuginfo(module, user_data, name, base, path, debug_link, crc, debug_path);
    }
    return -1;
}

static Dwfl_Module *find_or_load_module(struct symbol_resolver *resolver, const char *path, uint64_t fingerprint)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_local_debuginfo};
    for (size_t i = resolver->module_count; i-- > 0;)
        if (resolver->modules[i].fingerprint == fingerprint && !strcmp(resolver->modules[i].path, path))
            return resolver->modules[i].handle;

    if (!fingerprint || symbols_read_fingerprint(path) != fingerprint)
        return nullptr;
    unsetenv("DEBUGINFOD_URLS"); // prevent libdw from querying debuginfod servers
    struct symbol_module *module = APPEND(resolver->modules, resolver->module_count);
    *module = (struct symbol_module){text_intern(path), fingerprint, dwfl_begin(&callbacks)};
    if (module->session) {
        module->handle = dwfl_report_elf(module->session, path, path, -1, 0, true);
        dwfl_report_end(module->session, nullptr, nullptr);
    }
    return module->handle;
}

// clang emits no .debug_aranges, without which dwfl_module_addrdie() fails; fall back to a linear search.
static Dwarf_Die *find_compilation_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return nullptr;
}

static Dwarf_Word get_integer_attribute(Dwarf_Die *scope, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(scope, name, &attribute), &value);
    return value;
}

// The fortified read(), much of C++'s streams and all generic code of Rust's library are compiled into the program.
static bool is_standard_source(const char *file)
{
    static const char *const directories[] = {"/usr/include/", "/include/c++/", "/rustc/", "/rustlib/src/",
                                              "/rust/deps/"};
    for (size_t i = 0; file && i < COUNT_OF(directories); i++)
        if (strstr(file, directories[i]))
            return true;
    return false;
}

// Returns the name without generic arguments. A closure's own name says nothing, so its symbol's is used, if it has
// one.
static const char *get_function_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_diename(function) ?: "";
    const char *symbol = dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    if (symbol && (*name == '{' || !strncmp(name, "operator", 8)))
        return demangle_function_name(symbol);
    size_t length = strncmp(name, "operator", 8) ? strcspn(name, "<") : strlen(name);
    return length ? text_intern_format("%.*s", (int)length, name) : nullptr;
}

// Searches `parent` for the innermost function, inlined or not, that contains `address` and is not in a standard
// source, and moves `call_site` out of the standard functions inside it. Returns whether one contains `address`.
// dwarf_getscopes() would not look inside namespaces, where Rust and clang define their functions.
// `enters_functions` also finds one that is nested in another, at the cost of visiting every entry.
static bool resolve_function_name(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Files *files, bool enters_functions,
                                  struct profile_call_site *call_site)
{
    Dwarf_Die scope;
    for (int status = dwarf_child(parent, &scope); !status; status = dwarf_siblingof(&scope, &scope)) {
        int tag = dwarf_tag(&scope);
        bool has_address = dwarf_haspc(&scope, address) > 0;
        if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
            (enters_functions && !has_address)) {
            if (resolve_function_name(&scope, address, files, enters_functions, call_site))
                return true;
        } else if (has_address) {
            resolve_function_name(&scope, address, files, enters_functions, call_site);
            if (call_site->function || (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram))
                return true;
            if (!is_standard_source(call_site->file)) {
                call_site->function = get_function_name(&scope);
            } else if (tag == DW_TAG_inlined_subroutine && files) {
                call_site->file =
                    dwarf_filesrc(files, get_integer_attribute(&scope, DW_AT_call_file), nullptr, nullptr);
                call_site->line = (int)get_integer_attribute(&scope, DW_AT_call_line);
            }
            return true;
        }
    }
    return false;
}

static const char *find_elf_symbol_name(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
    return name && offset < symbol.st_size ? name : nullptr;
}

void symbols_resolve_call_site(struct symbol_resolver *resolver, struct profile_call_site *call_site,
                               uint64_t fingerprint)
{
    Dwfl_Module *module = find_or_load_module(resolver, call_site->module, fingerprint);
    if (!module)
        return;
    Dwarf_Addr bias;
    Dwarf_Die *unit =
        module_is_part_of_python(call_site->module) ? nullptr : find_compilation_unit(module, call_site->offset, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, call_site->offset - bias) : nullptr;
    if (line) {
        call_site->file = dwarf_linesrc(line, nullptr, nullptr);
        dwarf_lineno(line, &call_site->line);
        Dwarf_Files *files = nullptr;
        dwarf_getsrcfiles(unit, &files, nullptr);
        if (!resolve_function_name(unit, call_site->offset - bias, files, false, call_site))
            resolve_function_name(unit, call_site->offset - bias, files, true, call_site);
    }
    if (is_standard_source(call_site->file))
        *call_site = (struct profile_call_site){.module = call_site->module, .offset = call_site->offset};
    if (!call_site->function || !strcmp(call_site->function, "operator()")) {
        const char *name = demangle_function_name(find_elf_symbol_name(module, call_site->offset));
        call_site->function = name && strncmp(name, "std::", 5) != 0 ? name : call_site->function;
    }
}
#else
void symbols_resolve_call_site(struct symbol_resolver *, struct profile_call_site *, uint64_t)
{
}
#endif

void symbols_clear_resolver(struct symbol_resolver *resolver)
{
#ifdef HAVE_LIBDW
    for (size_t i = 0; i < resolver->module_count; i++)
        dwfl_end(resolver->modules[i].session);
#endif
    free(resolver->modules);
    string_map_clear(&resolver->call_sites);
}
