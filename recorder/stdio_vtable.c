#include "stdio_vtable.h"

#include "base/memory.h"
#include "descriptor.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr int VTABLE_LENGTH = 21; // of struct _IO_jump_t

struct stdio_functions stdio_originals;
static struct stdio_functions installed_hooks;
static void **file_vtable, **pipe_vtable;
static int (*original_pipe_close)(FILE *stream);

// glibc's RELRO pages, which the loader made read-only after relocation.
static struct relro_range {
    uintptr_t start, end;
} libc_relro;

static int find_libc_relro(struct dl_phdr_info *object, size_t, void *libc_base)
{
    if (object->dlpi_addr != (uintptr_t)libc_base)
        return 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, page_mask = -(uintptr_t)getpagesize();
        if (segment->p_type == PT_GNU_RELRO)
            libc_relro = (struct relro_range){start & page_mask, (start + segment->p_memsz) & page_mask};
    }
    return 1;
}

static bool set_vtable_protection(void **vtable, int protection)
{
    uintptr_t start = MAX((uintptr_t)vtable & -(uintptr_t)getpagesize(), libc_relro.start);
    uintptr_t end = MIN((uintptr_t)(vtable + VTABLE_LENGTH), libc_relro.end);
    return start >= end || !RAW_SYSCALL(mprotect, start, end - start, protection);
}

// Finds the entries by their function addresses, so it does not depend on the order of the vtable.
static int replace_vtable_entries(void **vtable, void *original, void *hook)
{
    int replaced_count = 0;
    for (size_t slot = 0; original && slot < VTABLE_LENGTH; slot++) {
        if (vtable[slot] == original) {
            __atomic_store_n(&vtable[slot], hook, __ATOMIC_RELEASE);
            replaced_count++;
        }
    }
    return replaced_count;
}

static bool patch_vtable(void **vtable, void *original_close, void *close_hook)
{
    if (!vtable || !set_vtable_protection(vtable, PROT_READ | PROT_WRITE))
        return false;
    int replaced_count = replace_vtable_entries(vtable, stdio_originals.read, installed_hooks.read) +
                         replace_vtable_entries(vtable, stdio_originals.write, installed_hooks.write) +
                         replace_vtable_entries(vtable, stdio_originals.seek, installed_hooks.seek) +
                         replace_vtable_entries(vtable, original_close, close_hook);
    set_vtable_protection(vtable, PROT_READ);
    return replaced_count == sizeof installed_hooks / sizeof(void *);
}

bool stdio_install_hooks(const struct stdio_functions *hooks)
{
    installed_hooks = *hooks;
    stdio_originals = (struct stdio_functions){
        interpose_find_next_symbol("_IO_file_read"),
        interpose_find_next_symbol("_IO_file_write"),
        interpose_find_next_symbol("_IO_file_seek"),
        interpose_find_next_symbol("_IO_file_close"),
    };
    file_vtable = interpose_find_next_symbol("_IO_file_jumps");
    dl_iterate_phdr(find_libc_relro, (void *)module_find_by_address(file_vtable).base);
    return patch_vtable(file_vtable, stdio_originals.close, hooks->close) &&
           patch_vtable(interpose_find_next_symbol("_IO_wfile_jumps"), stdio_originals.close, hooks->close);
}

static int handle_pipe_close(FILE *stream)
{
    descriptor_invalidate_range(stream->_fileno, stream->_fileno);
    return original_pipe_close(stream);
}

void stdio_install_pipe_hooks(FILE *stream)
{
    // The vtable pointer follows the FILE.
    if (!__sync_bool_compare_and_swap(&pipe_vtable, nullptr, *(void ***)(stream + 1)))
        return;
    PRESERVE_ERRNO;
    for (size_t slot = 0; slot < VTABLE_LENGTH; slot++)
        if (file_vtable[slot] == installed_hooks.close)
            original_pipe_close = pipe_vtable[slot];
    patch_vtable(pipe_vtable, original_pipe_close, handle_pipe_close);
}
