#include "storage/lustre.h"

#include "base/text.h"

#include <linux/limits.h>
#include <sys/xattr.h>

static void append_component_record(const struct lustre_component *component, void *context)
{
    struct stripe_component_record_list *components = context;
    struct stripe_component_record *record = LIST_APPEND(components);
    *record = (struct stripe_component_record){
        .start = (int64_t)component->start,
        .end = component->end == UINT64_MAX ? UNSET : (int64_t)component->end,
        .stripe_count = component->stripe_count,
        .stripe_size = component->stripe_size,
        .pool = *component->pool ? text_intern(component->pool) : nullptr,
        .on_metadata_target = component->on_metadata_target,
    };
    for (int64_t i = 0; i < component->target_count; i++)
        *LIST_APPEND(&record->targets) = (double)component->targets[i];
}

bool lustre_decode_striping(const void *layout, size_t size, struct striping_record *striping)
{
    if (lustre_visit_components(layout, size, append_component_record, &striping->components))
        return true;
    schema_clear_list(&stripe_component_record_schema, &striping->components);
    return false;
}

bool lustre_read_striping(int fd, struct striping_record *striping)
{
    AUTO_FREE char *layout = xcalloc(1, XATTR_SIZE_MAX);
    ssize_t size = fgetxattr(fd, LUSTRE_LAYOUT_XATTR, layout, XATTR_SIZE_MAX);
    return size >= 0 && lustre_decode_striping(layout, size, striping);
}
