#include "storage/fileset.h"

#include "base/text.h"
#include "base/units.h"

static void append_name_part(char **name, const char *label, int64_t value)
{
    if (value != UNSET)
        text_append(name, "-", "%s%s", label, format_exact_size(value).text);
}

// The name has every parameter that affects the file format, count or striping.
const char *fileset_format_name(const struct io_params *params)
{
    // If the hosts do not share the directory, the host that stores a file depends on the thread count.
    AUTO_FREE char *name = params->ranks > 1 && params->layout == LAYOUT_PRIVATE && params->threads > 1
                               ? xasprintf("private-by-%d", (int)params->threads)
                               : xstrdup(io_layout_names[params->layout]);
    if (params->api == API_HDF5) {
        append_name_part(&name, "hdf5-by", io_count_workers_per_file(params));
        append_name_part(&name, "datasets", params->datasets);
        append_name_part(&name, "width", params->width);
        append_name_part(&name, "chunk", params->chunk);
        append_name_part(&name, "align", params->align);
        append_name_part(&name, "threshold", params->threshold);
    }
    append_name_part(&name, "files", params->files > 1 ? params->files : UNSET);
    append_name_part(&name, "stripes", params->stripe_count);
    append_name_part(&name, "stripe", params->stripe_size);
    return text_intern(name);
}

struct fileset_extent fileset_compute_extent(const struct io_params *params, int64_t bytes)
{
    int64_t workers_per_file = io_count_workers_per_file(params);
    return (struct fileset_extent){io_count_workers(params) / workers_per_file, workers_per_file * bytes};
}

char *fileset_format_file_name(const struct fileset *files, int file_number)
{
    if (files->format_file_name)
        return files->format_file_name(files->name_context, file_number);
    return xasprintf("%s.%d%s", files->name, file_number, files->extension);
}

void fileset_broadcast_state(struct fileset *files, const struct group *group)
{
    struct fileset root_files = *files;
    group_broadcast_bytes(group, &root_files, sizeof root_files, 0);
    files->run_id = root_files.run_id;
    files->generation = root_files.generation;
    files->valid = root_files.valid;
    files->allocated = root_files.allocated;
    files->volume = root_files.volume;
}

void fileset_remove_files(const struct fileset *files)
{
    if (!files->name || !files->target->is_owner)
        return;
    AUTO_FREE char *prefix = xasprintf("%s.", files->name);
    files->target->operations->list(files->target, prefix, files->target->operations->remove);
}
