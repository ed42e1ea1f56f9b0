#include "call_site.h"

#include "base/memory.h"
#include "library_code.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unwind.h>

// Unwinding takes a microsecond, so it is done once per call chain. For each library frame, the stack slot of the next
// return address is cached. Later calls follow these links, reading one word per frame, and unwind only on a miss.

constexpr int MAX_UNWIND_DEPTH = 256;
constexpr int MAX_FRAME_SEARCH_WORDS = 1 << 14;

// AArch64 signs return addresses in their upper bits.
constexpr uint64_t ADDRESS_MASK = (UINT64_C(1) << 48) - 1;

static const struct cached_call_site no_call_site;

static bool is_skipped_module(struct loaded_module module)
{
    static const char *const libraries[] = {
        "ld-",        "libc.",       "libc-",     "libpthread", "librt",   "libdl",    "libstdc++",
        "libc++",     "libgfortran", "libifcore", "libflang",   "libnvf",  "libgcc_s", "libaio",
        "liburing",   "libmpi",      "libopen-",  "libmca_",    "mca_",    "libpmix",  "libhdf5",
        "libnetcdf",  "libpnetcdf",  "libcufile", "libz.",      "libbz2",  "liblzma",  "libzstd",
        "libsqlite3", "libadios2",   "libasan",   "libdarshan", "libstd-", "libblosc", "liblz4",
    };
    const char *slash = strrchr(module.name, '/'), *name = slash ? slash + 1 : module.name;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!strncmp(name, libraries[i], strlen(libraries[i])))
            return true;
    return module.base == module_find_by_address(&no_call_site).base;
}

// Stores the absolute path of `module` in thread->path, and returns its fingerprint.
static uint64_t resolve_module_identity(struct recorder_thread *thread, struct loaded_module module)
{
    const struct call_site_entry *known = table_get_value(&thread->table, (uintptr_t)module.name, KEY_MODULE);
    if (known) {
        stpcpy(thread->path, known->strings);
        return known->fingerprint;
    }
    char *path = thread->path;
    long length = 0;
    if (!*module.name)
        length = RAW_SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1);
    else if (*module.name != '/' && (length = RAW_SYSCALL(getcwd, path, PATH_MAX)) > 0)
        path[length - 1] = '/';
    length = MAX(length, 0);
    *(char *)mempcpy(path + length, module.name, strnlen(module.name, PATH_MAX - 1)) = '\0';
    struct stat status;
    if (RAW_SYSCALL(newfstatat, AT_FDCWD, path, &status, 0))
        return 0;
    return module_compute_fingerprint(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// Sets `call_site->number`, unless its address is in library code. Returns false if the log cannot be extended.
static bool add_call_site_entry(struct recorder_thread *thread, struct loaded_module module,
                                struct cached_call_site *call_site)
{
    PRESERVE_ERRNO;
    uint64_t fingerprint = resolve_module_identity(thread, module);
    uint64_t offset = (uintptr_t)call_site->address - 1 - module.base;
    if (library_code_contains_address(thread->path, offset, (uintptr_t)call_site->address))
        return true;
    size_t size = strlen(thread->path) + 1;
    struct call_site_entry *entry = log_begin_entry(&thread->log, ENTRY_CALL_SITE, sizeof *entry + size);
    if (!entry)
        return false;
    entry->offset = offset;
    entry->fingerprint = fingerprint;
    memcpy(entry->strings, thread->path, size);
    log_commit_entry(&thread->log, entry);
    if (!*module.name) // cache only the main program, which cannot be unloaded
        table_put_value(&thread->table, (uintptr_t)module.name, KEY_MODULE, entry);
    call_site->number = ++thread->call_site_count;
    return true;
}

// Returns null if `address` is in no module, as with JIT-compiled code; unwinding must stop there.
static const struct cached_call_site *intern_return_address(struct recorder_thread *thread, const void *address)
{
    struct cached_call_site *call_site = table_get_value(&thread->table, (uintptr_t)address, KEY_CALL_SITE);
    if (call_site || !address)
        return call_site;
    struct loaded_module module = module_find_by_address(address);
    if (!module.name || !(call_site = thread_allocate_memory(thread, sizeof *call_site)))
        return nullptr;
    call_site->address = address;
    if (!is_skipped_module(module) && !add_call_site_entry(thread, module, call_site))
        return nullptr;
    table_put_value(&thread->table, (uintptr_t)address, KEY_CALL_SITE, call_site);
    return call_site;
}

struct unwind_state {
    struct recorder_thread *thread;
    const void *address;    // the most recent return address
    const void *stack_slot; // the stack word that identifies it, or null if not found
    uintptr_t frame_end;
    int depth; // 0 while still in the recorder's own frames
    const struct cached_call_site *call_site;
};

// The link target of a frame that has no call site above it.
static const uint64_t end_of_stack;

static void cache_frame_link(const struct unwind_state *unwind, const void *next)
{
    if (unwind->stack_slot && next)
        table_put_value(&unwind->thread->table, (uintptr_t)unwind->address, (uintptr_t)unwind->stack_slot,
                        (void *)next);
}

// The return address is the frame's last word on x86-64, and next to the saved frame pointer on AArch64.
static const uint64_t *find_return_address_slot(uintptr_t start, uintptr_t end, const void *address)
{
    const uint64_t *word = (const uint64_t *)end;
    for (int i = 0; i < MAX_FRAME_SEARCH_WORDS && (uintptr_t)--word >= start; i++)
        if ((*word & ADDRESS_MASK) == (uintptr_t)address)
            return word;
    return nullptr;
}

static _Unwind_Reason_Code visit_stack_frame(struct _Unwind_Context *context, void *state)
{
    struct unwind_state *unwind = state;
    int interrupted = 0;
    const void *address = (const void *)_Unwind_GetIPInfo(context, &interrupted);
    uintptr_t frame_start = unwind->frame_end;
    unwind->frame_end = _Unwind_GetCFA(context);
    if (!unwind->depth) {
        unwind->depth = address == unwind->address && unwind->frame_end > (uintptr_t)unwind->stack_slot;
        return _URC_NO_REASON;
    }
    if (interrupted || !address || ++unwind->depth > MAX_UNWIND_DEPTH)
        return _URC_END_OF_STACK;
    const uint64_t *stack_slot = find_return_address_slot(frame_start, unwind->frame_end, address);
    cache_frame_link(unwind, stack_slot);
    unwind->address = address;
    unwind->stack_slot = stack_slot;
    unwind->call_site = intern_return_address(unwind->thread, address);
    return unwind->call_site && !unwind->call_site->number ? _URC_NO_REASON : _URC_END_OF_STACK;
}

COLD static const struct cached_call_site *unwind_to_call_site(struct recorder_thread *thread,
                                                               struct caller_frame caller)
{
    struct unwind_state unwind = {thread, caller.address, caller.frame};
    _Unwind_Backtrace(visit_stack_frame, &unwind);
    if (unwind.call_site && unwind.call_site->number)
        return unwind.call_site;
    cache_frame_link(&unwind, &end_of_stack);
    return &no_call_site;
}

const struct cached_call_site *call_site_search_stack(struct recorder_thread *thread, struct caller_frame caller)
{
    const struct cached_call_site *call_site = intern_return_address(thread, caller.address);
    if (!call_site || call_site->number || !caller.frame)
        return call_site ?: &no_call_site;

    uintptr_t address = (uintptr_t)caller.address;
    const uint64_t *stack_slot = caller.frame, *next;
    while (address && (next = table_get_value(&thread->table, address, (uintptr_t)stack_slot))) {
        if (next == &end_of_stack)
            return &no_call_site;
        stack_slot = next;
        address = *stack_slot & ADDRESS_MASK;
    }
    call_site = address ? table_get_value(&thread->table, address, KEY_CALL_SITE) : nullptr;
    return call_site && call_site->number ? call_site : unwind_to_call_site(thread, caller);
}
