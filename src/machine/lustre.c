#include "machine/lustre.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

enum { MAGIC_PLAIN = 0x0BD10BD0, MAGIC_POOL = 0x0BD30BD0, MAGIC_COMPOSITE = 0x0BD60BD0 };
constexpr int PATTERN_RAID0 = 0x001;
constexpr int PATTERN_MDT = 0x100;
constexpr int COMPONENT_IN_USE = 0x10;
constexpr int ANY_TARGET = 0xffff;

// lov_user_md_v1, followed by an optional pool name and one object per stripe.
struct lustre_plain_layout {
    uint32_t magic, pattern;
    uint64_t id[2];
    uint32_t stripe_size;
    uint16_t stripe_count, first_target;
};

struct lustre_stripe_object {
    uint64_t id[2];
    uint32_t generation, target;
};

// lov_comp_md_v1, followed by its component entries.
struct lustre_composite_layout {
    uint32_t magic, size, generation;
    uint16_t flags, component_count;
    uint64_t unused[2];
};

struct lustre_component_entry {
    uint32_t id, flags;
    uint64_t start, end;
    uint32_t offset, size; // of its plain layout
    uint64_t unused[2];
};

struct lustre_byte_reader {
    const char *data;
    size_t size;
};

static bool read_bytes(struct lustre_byte_reader *reader, void *destination, size_t size)
{
    if (reader->size < size)
        return false;
    memcpy(destination, reader->data, size);
    *reader = (struct lustre_byte_reader){reader->data + size, reader->size - size};
    return true;
}

static bool decode_plain_layout(struct lustre_byte_reader reader, const struct lustre_component_entry *entry,
                                lustre_visitor *visitor, void *context)
{
    struct lustre_plain_layout plain;
    char pool[16 + 1] = "";
    if (!read_bytes(&reader, &plain, sizeof plain) ||
        !(plain.magic == MAGIC_POOL ? read_bytes(&reader, pool, 16) : plain.magic == MAGIC_PLAIN))
        return false;
    AUTO_FREE int64_t *targets = xcalloc(plain.stripe_count + 1, sizeof *targets);
    struct lustre_component component = {entry->start,
                                         entry->end,
                                         plain.stripe_count,
                                         plain.stripe_size,
                                         pool,
                                         plain.pattern & PATTERN_MDT,
                                         .targets = targets,
                                         .is_instantiated = entry->flags & COMPONENT_IN_USE};
    for (struct lustre_stripe_object object; component.is_instantiated && component.target_count < plain.stripe_count &&
                                             read_bytes(&reader, &object, sizeof object);)
        targets[component.target_count++] = object.target;
    visitor(&component, context);
    return true;
}

bool lustre_visit_all_components(const void *layout, size_t size, lustre_visitor *visitor, void *context)
{
    struct lustre_byte_reader layout_reader = {layout, size}, entry_reader = layout_reader;
    struct lustre_composite_layout composite;
    struct lustre_component_entry entry = {.flags = COMPONENT_IN_USE, .end = UINT64_MAX};
    if (!read_bytes(&entry_reader, &composite, sizeof composite) || composite.magic != MAGIC_COMPOSITE)
        return decode_plain_layout(layout_reader, &entry, visitor, context);
    for (int i = 0; i < composite.component_count; i++)
        if (!read_bytes(&entry_reader, &entry, sizeof entry) || (uint64_t)entry.offset + entry.size > size ||
            !decode_plain_layout((struct lustre_byte_reader){layout_reader.data + entry.offset, entry.size}, &entry,
                                 visitor, context))
            return false;
    return true;
}

struct component_filter {
    lustre_visitor *visitor;
    void *context;
};

static void visit_if_instantiated(const struct lustre_component *component, void *context)
{
    const struct component_filter *filter = context;
    if (component->is_instantiated)
        filter->visitor(component, filter->context);
}

bool lustre_visit_components(const void *layout, size_t size, lustre_visitor *visitor, void *context)
{
    return lustre_visit_all_components(layout, size, visit_if_instantiated,
                                       &(struct component_filter){visitor, context});
}

// Other file systems reject the xattr's namespace, with an error other than ENODATA.
bool is_lustre_file(int fd)
{
    return fgetxattr(fd, LUSTRE_LAYOUT_XATTR, nullptr, 0) >= 0 || errno == ENODATA;
}

bool lustre_set_striping(int directory_fd, int64_t stripe_count, int64_t stripe_size, struct error *err)
{
    struct lustre_plain_layout plain = {MAGIC_PLAIN, PATTERN_RAID0, .stripe_size = MAX(stripe_size, 0),
                                        .stripe_count = MAX(stripe_count, 0), .first_target = ANY_TARGET};
    return fsetxattr(directory_fd, LUSTRE_LAYOUT_XATTR, &plain, sizeof plain, 0) == 0 ||
           raise_usage_error(err, "Lustre rejected the stripe count or stripe size: %m");
}
