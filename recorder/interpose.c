#include "interpose.h"

#include "base/memory.h"

#include <link.h>
#include <unistd.h>

// The targets of the linker's --wrap options. None of these functions has more than six arguments, all integers.
#define X(name)                                                        \
    long __wrap_##name(long, long, long, long, long, long);            \
    long __wrap_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                  \
        return LIBC_FUNCTION(name)(a, b, c, d, e, f);                  \
    }
DIRECT_FUNCTIONS
#undef X

static const struct link_map *find_link_map(const void *address)
{
    struct loaded_module module = module_find_by_address(address);
    const struct link_map *map = _r_debug.r_map;
    while (map && ((size_t)map->l_ld < module.start || (size_t)map->l_ld >= module.end))
        map = map->l_next;
    return map;
}

static const struct link_map *get_next_link_map()
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map ? map->l_next : nullptr;
}

void *interpose_find_next_symbol(const char *name)
{
    void *found = nullptr;
    for (const struct link_map *map = get_next_link_map(); map && !found; map = map->l_next)
        found = module_find_symbol(map, name).address;
    return found;
}

static long fail_with_enosys()
{
    errno = ENOSYS;
    return -1;
}

void *interpose_substitute_stub(void *function)
{
    return function ?: (void *)fail_with_enosys;
}

// Why a definition is taken to be the one that a caller binds to, in increasing order of certainty. The loader does not
// publish an object's lookup scope, so it is inferred.
enum binding_evidence : uint8_t {
    EVIDENCE_NONE,
    EVIDENCE_DEFINED,
    EVIDENCE_RECENTLY_USED, // by this thread; after a tail call, the return address is not in the real caller
    EVIDENCE_INDIRECT_DEPENDENCY,
    EVIDENCE_DEPENDENCY,
    EVIDENCE_BOUND,  // the loader has bound another symbol of the caller to that library
    EVIDENCE_GLOBAL, // it is in the global scope and has no version, so it satisfies every reference
};

struct symbol_search {
    const char *name;
    const void *address;
    enum lazy_symbol_scope scope;
    void *function;
    enum binding_evidence evidence;
    int definition_count;
};

static thread_local const void *recent_function;
static uint32_t unload_count;
static pid_t loading_pid;

[[gnu::constructor]] static void save_loading_pid()
{
    loading_pid = getpid();
}

static enum binding_evidence evaluate_definition(const struct link_map *caller, const struct link_map *library,
                                                 struct module_symbol symbol)
{
    struct loaded_module module = module_find_by_address(symbol.address);
    if (!symbol.is_versioned && module_is_permanent(library))
        return EVIDENCE_GLOBAL;
    if (caller && module_has_binding(caller, module))
        return EVIDENCE_BOUND;
    if (caller && (caller == library || module_has_dependency(caller, library)))
        return EVIDENCE_DEPENDENCY;
    for (const struct link_map *map = _r_debug.r_map; caller && map; map = map->l_next)
        if (module_has_dependency(caller, map) && module_has_dependency(map, library))
            return EVIDENCE_INDIRECT_DEPENDENCY;
    bool is_recent = (size_t)recent_function >= module.start && (size_t)recent_function < module.end;
    return is_recent ? EVIDENCE_RECENTLY_USED : EVIDENCE_DEFINED;
}

// A dl_iterate_phdr() callback that runs once, only so that no object is unloaded during the search.
static int search_link_maps(struct dl_phdr_info *, size_t, void *context)
{
    struct symbol_search *search = context;
    const struct link_map *caller = find_link_map(search->address);
    if (search->scope == SCOPE_MODULE) {
        search->function = caller ? module_find_symbol(caller, search->name).address : nullptr;
        search->evidence = EVIDENCE_BOUND;
        return 1;
    }
    for (const struct link_map *map = get_next_link_map(); map; map = map->l_next) {
        struct module_symbol symbol = module_find_symbol(map, search->name);
        enum binding_evidence evidence = symbol.address ? evaluate_definition(caller, map, symbol) : EVIDENCE_NONE;
        search->definition_count += symbol.address != nullptr;
        if (evidence > search->evidence) {
            search->function = symbol.address;
            search->evidence = evidence;
        }
        if (evidence >= EVIDENCE_BOUND)
            break;
    }
    return 1;
}

// Each binding is guarded by a sequence lock whose writers never wait.
static void store_binding(struct lazy_symbol_cache *cache, struct lazy_symbol_binding value)
{
    auto binding =
        &cache->bindings[__atomic_fetch_add(&cache->next_index, 1, __ATOMIC_RELAXED) % COUNT_OF(cache->bindings)];
    uint32_t sequence = __atomic_load_n(&binding->sequence, __ATOMIC_RELAXED);
    if (sequence & 1 || !__sync_bool_compare_and_swap(&binding->sequence, sequence, sequence + 1))
        return;
    value.sequence = sequence + 1;
    *binding = value;
    __atomic_store_n(&binding->sequence, sequence + 2, __ATOMIC_RELEASE);
}

COLD static void *bind_lazy_symbol(struct lazy_symbol_cache *cache, struct symbol_search search)
{
    PRESERVE_ERRNO;
    uint32_t initial_unload_count = __atomic_load_n(&unload_count, __ATOMIC_ACQUIRE);
    // After a fork, the loader's lock may be held by a thread that does not exist in the child.
    if (getpid() == loading_pid)
        dl_iterate_phdr(search_link_maps, &search);
    else
        search_link_maps(nullptr, 0, &search);

    struct loaded_module caller = module_find_by_address(search.address);
    if (search.evidence == EVIDENCE_GLOBAL)
        __atomic_store_n(&cache->global, search.function, __ATOMIC_RELAXED);
    else if (search.evidence > EVIDENCE_RECENTLY_USED || search.definition_count == 1)
        store_binding(cache,
                      (struct lazy_symbol_binding){0, initial_unload_count, caller.start, caller.end, search.function});
    return search.function;
}

void *interpose_find_lazy_symbol(struct lazy_symbol_cache *cache, const char *name, const void *address,
                                 enum lazy_symbol_scope scope)
{
    void *global = __atomic_load_n(&cache->global, __ATOMIC_RELAXED);
    if (global)
        return global;
    for (auto binding = &cache->bindings[0]; binding < cache->bindings + COUNT_OF(cache->bindings); binding++) {
        uint32_t sequence = __atomic_load_n(&binding->sequence, __ATOMIC_ACQUIRE);
        struct lazy_symbol_binding copy = *binding;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if ((size_t)address >= copy.caller_start && (size_t)address < copy.caller_end && !(sequence & 1) &&
            copy.unload_count == __atomic_load_n(&unload_count, __ATOMIC_RELAXED) &&
            sequence == __atomic_load_n(&binding->sequence, __ATOMIC_RELAXED))
            return (void *)(recent_function = copy.function);
    }
    return (void *)(recent_function = bind_lazy_symbol(cache, (struct symbol_search){name, address, scope}));
}

// Invalidates the cached bindings, including those made by the library's destructors.
WRAP(int, dlclose, void *handle)
{
    int result = NEXT(dlclose)(handle);
    __atomic_fetch_add(&unload_count, 1, __ATOMIC_RELEASE);
    return result;
}
