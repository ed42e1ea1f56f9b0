// Converts the recorded lustre.lov attributes into the model's striping.
#include "profile/native/read_internal.h"

#include "base/memory.h"
#include "machine/lustre.h"

#include <string.h>

struct recorded_layout {
    void *attribute;
    size_t size;
    int64_t extent; // of all reads and writes
};

struct component_selection {
    struct profile *profile;
    uint64_t extent, covered_bytes;
    const struct profile_striping *striping;
};

// Keeps the largest attribute, which has the most instantiated components.
void striping_add_attribute(struct recorded_layouts *layouts, uint32_t file, const void *attribute, size_t size)
{
    while (layouts->count <= file)
        *APPEND(layouts->by_file, layouts->count) = (struct recorded_layout){};
    struct recorded_layout *layout = &layouts->by_file[file];
    if (size > layout->size) {
        layout->attribute = memcpy(xreallocarray(layout->attribute, size, 1), attribute, size);
        layout->size = size;
    }
}

// Selects the component that holds most of the accessed extent. It has no targets if a process was killed before it
// could record the layout again.
static void select_component(const struct lustre_component *component, void *context)
{
    struct component_selection *selection = context;
    uint64_t end = MIN(component->end, selection->extent), covered_bytes = end - MIN(component->start, end);
    if (covered_bytes <= selection->covered_bytes)
        return;
    size_t count = component->stripe_count;
    bool is_known = component->stripe_size && count && count <= LUSTRE_MAX_STRIPES &&
                    (!component->is_instantiated || component->target_count == component->stripe_count);
    struct profile_striping striping = {component->stripe_size, count};
    if (is_known && component->is_instantiated)
        striping.targets = profile_copy_bytes(selection->profile, component->targets, count * sizeof *striping.targets);
    selection->covered_bytes = covered_bytes;
    selection->striping = is_known ? profile_copy_bytes(selection->profile, &striping, sizeof striping) : nullptr;
}

const struct profile_striping *striping_decode_attribute(struct profile *profile, const void *attribute, size_t size,
                                                         int64_t extent)
{
    struct component_selection selection = {profile, MAX(extent, 1)};
    lustre_visit_all_components(attribute, size, select_component, &selection);
    return selection.striping;
}

void striping_apply_layouts(struct recorded_layouts *layouts, struct profile *profile)
{
    for (size_t i = 0; layouts->count && i < profile->record_count; i++) {
        const struct profile_record *record = &profile->records[i];
        for (int direction = 0; record->file < layouts->count && direction < DIRECTION_COUNT; direction++) {
            int64_t *extent = &layouts->by_file[record->file].extent;
            *extent = MAX(*extent, record_get_counter(record, COUNTER_READ_EXTENT + direction));
        }
    }
    for (size_t file = 0; file < layouts->count; file++) {
        const struct recorded_layout *layout = &layouts->by_file[file];
        profile->files[file].striping =
            striping_decode_attribute(profile, layout->attribute, layout->size, layout->extent);
        free(layout->attribute);
    }
    free(layouts->by_file);
}
