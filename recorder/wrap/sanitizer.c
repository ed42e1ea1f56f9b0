// AddressSanitizer aborts at startup unless its runtime is the first library that dl_iterate_phdr() lists. A program
// that defines __asan_default_options() overrides the recorder's definition, so the recorder is hidden from that check.
#include "interpose.h"

#include <link.h>
#include <unistd.h>

struct object_visitor {
    int (*callback)(struct dl_phdr_info *, size_t, void *);
    void *context;
};

static int visit_other_object(struct dl_phdr_info *object, size_t size, void *context)
{
    const struct object_visitor *visitor = context;
    bool is_recorder = object->dlpi_addr == module_find_by_address(_DYNAMIC).base;
    return is_recorder ? 0 : visitor->callback(object, size, visitor->context);
}

WRAP(int, dl_iterate_phdr, int (*callback)(struct dl_phdr_info *, size_t, void *), void *context)
{
    // The sanitizer starts in the program's preinit functions, while `environ` is still null.
    if (unlikely(!environ) && module_has_name(__builtin_return_address(0), "asan"))
        return NEXT(dl_iterate_phdr)(visit_other_object, &(struct object_visitor){callback, context});
    return NEXT(dl_iterate_phdr)(callback, context);
}
