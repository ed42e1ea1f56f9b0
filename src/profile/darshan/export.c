#include "profile/darshan/export.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/darshan/exporter.h"
#include "profile/darshan/modules.h"

#include <string.h>

// The command and the mounts, one line each, fill the remainder of DARSHAN_JOB_REGION_SIZE.
static void export_job(struct darshan_exporter *exporter, struct darshan_extent *region)
{
    const struct profile *profile = exporter->profile;
    const int64_t second = NS_PER_S, end_ns = profile->start_time.tv_nsec + profile->run_ns % second;
    struct {
        struct darshan_job job;
        char text[DARSHAN_JOB_REGION_SIZE - sizeof(struct darshan_job)];
    } job_region = {{
        .uid = profile->uid,
        .start = profile->start_time.tv_sec,
        .start_ns = profile->start_time.tv_nsec,
        .end = profile->start_time.tv_sec + profile->run_ns / second + end_ns / second,
        .end_ns = end_ns % second,
        .rank_count = MAX(profile->rank_count, 1),
        .id = counter_clamp_to_zero(profile->job_id),
        .metadata = "lib_ver=3.5.0\nwriter=iohop " IOHOP_VERSION "\n",
    }};
    size_t length =
        sprintf(job_region.text, "%.*s", (int)sizeof job_region.text / 2, profile->command ?: "<unknown args>");
    for (char *newline = job_region.text; (newline = strchr(newline, '\n'));)
        *newline = ' ';

    length += darshan_format_mount_lines(profile, job_region.text + length, sizeof job_region.text - length);
    darshan_write_region_data(exporter, region, &job_region, sizeof job_region.job + length + 1);
}

static void write_name_record(struct darshan_exporter *exporter, uint64_t id, const char *name)
{
    darshan_write_region_data(exporter, &exporter->header.names, &id, sizeof id);
    darshan_write_region_data(exporter, &exporter->header.names, name, strlen(name) + 1);
}

static bool is_exported_file(const struct profile *profile, const struct profile_file *file)
{
    return file->record_count > 0 || !profile->part.description;
}

static void export_names(struct darshan_exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    for (const struct darshan_heatmap_name *heatmap = darshan_heatmap_names; heatmap->name; heatmap++)
        write_name_record(exporter, heatmap->id, heatmap->name);
    for (size_t i = 0; i < profile->file_count; i++)
        if (is_exported_file(profile, &profile->files[i]))
            write_name_record(exporter, darshan_compute_record_id(profile->files[i].path, nullptr),
                              profile->files[i].path);
    for (size_t i = 0; i < profile->record_count; i++) {
        const char *path = profile->files[profile->records[i].file].path;
        const char *object = profile->records[i].object;
        AUTO_FREE char *name = object ? xasprintf("%s:%s", path, object) : nullptr;
        if (name)
            write_name_record(exporter, darshan_compute_record_id(path, object), name);
    }
}

static void export_layouts(struct darshan_exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    for (const struct profile_file *file = profile->files; file < profile->files + profile->file_count; file++) {
        const struct profile_striping *striping = file->striping;
        if (!striping || !striping->targets || !is_exported_file(profile, file))
            continue;
        struct {
            struct darshan_key key;
            int64_t component_count, target_count;
            struct darshan_component component;
        } layout = {
            {darshan_compute_record_id(file->path, nullptr), DARSHAN_SHARED_RANK},
            1,
            striping->stripe_count,
            {striping->stripe_size, striping->stripe_count, .pattern = -1, .flags = -1, .end = -1, .mirror = -1},
        };
        darshan_write_module_data(exporter, DARSHAN_LUSTRE, &layout, sizeof layout);
        darshan_write_module_data(exporter, DARSHAN_LUSTRE, striping->targets,
                                  striping->stripe_count * sizeof *striping->targets);
    }
}

[[nodiscard]] static bool export_log(struct darshan_exporter *exporter, struct error *err)
{
    struct darshan_extent job;
    fseeko(exporter->file, sizeof exporter->header, SEEK_SET);
    export_job(exporter, &job);
    export_names(exporter);
    darshan_export_counters(exporter);
    export_layouts(exporter);
    darshan_export_heatmaps(exporter);
    if (!darshan_export_traces(exporter, err))
        return false;
    darshan_switch_region(exporter, nullptr);
    if (exporter->profile->incomplete && !exporter->header.partial_flags)
        exporter->header.partial_flags = 1 << DARSHAN_POSIX;
    if (fseeko(exporter->file, 0, SEEK_SET) ||
        fwrite(&exporter->header, sizeof exporter->header, 1, exporter->file) != 1 ||
        fseeko(exporter->file, 0, SEEK_SET) || ferror(exporter->file))
        return raise_error(err, "cannot write a temporary file in " P_tmpdir ": %m");
    return true;
}

FILE *darshan_export_profile(const struct profile *profile, enum darshan_compression compression, struct error *err)
{
    struct darshan_exporter exporter = {profile, tmpfile(), {"3.41", DARSHAN_MAGIC, compression}};
    if (!exporter.file) {
        raise_error(err, "cannot create a temporary file in " P_tmpdir ": %m");
        return nullptr;
    }
    bool written = (deflateInit(&exporter.zlib, Z_BEST_SPEED) == Z_OK || raise_error(err, "zlib deflateInit failed")) &&
                   export_log(&exporter, err);
    deflateEnd(&exporter.zlib);
    if (written)
        return exporter.file;
    fclose(exporter.file);
    return nullptr;
}
