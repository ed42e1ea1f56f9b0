#include "storage/manifest.h"

#include "base/text.h"
#include "measure/json.h"
#include "storage/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define MANIFEST_PATH KEPT_DIRECTORY "/manifest.json"

constexpr int MANIFEST_FORMAT = 1;

// The manifest's "files" object has one for each fileset name.
SCHEMA(manifest_entry, (STRING, run), (INTEGER, generation), (INTEGER, count), (INTEGER, bytes), (INTEGER, volume));

[[nodiscard]] static json_object *read_manifest(const struct storage_target *target, struct error *err)
{
    int fd = openat(target->fd, MANIFEST_PATH, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) {
        json_object *empty = json_object_new_object();
        json_put_integer(empty, "format", MANIFEST_FORMAT);
        json_put_member(empty, "files", json_object_new_object());
        return empty;
    }
    json_object *manifest = fd < 0 ? nullptr : json_object_from_fd(fd);
    if (fd >= 0)
        close(fd);
    if (json_object_get_double(json_get_member(manifest, "format")) == MANIFEST_FORMAT &&
        json_object_is_type(json_get_member(manifest, "files"), json_type_object))
        return manifest;
    json_object_put(manifest);
    raise_usage_error(
        err, "%s/" MANIFEST_PATH " is corrupt or from a newer iohop version; remove its directory and write again",
        target->path);
    return nullptr;
}

bool manifest_load_fileset(struct fileset *files, struct error *err)
{
    AUTO_UNREF json_object *manifest = read_manifest(files->target, err);
    struct manifest_entry entry = {};
    schema_decode_object(&manifest_entry_schema, &entry,
                         json_get_member(json_get_member(manifest, "files"), files->name));
    if (entry.run) {
        files->run_id = strtoull(entry.run, nullptr, 16);
        files->generation = MAX(entry.generation, 0);
        files->valid = files->allocated = (struct fileset_extent){MAX(entry.count, 0), MAX(entry.bytes, 0)};
        files->volume = MAX(entry.volume, 0);
    }
    return manifest;
}

bool manifest_save_fileset(const struct fileset *files, struct error *err)
{
    AUTO_UNREF json_object *manifest = read_manifest(files->target, err);
    if (!manifest)
        return false;
    struct manifest_entry entry = {text_intern_format("%016" PRIx64, files->run_id), (int64_t)files->generation,
                                   files->valid.file_count, files->valid.bytes, files->volume};
    json_put_member(json_get_member(manifest, "files"), files->name,
                    schema_encode_object(&manifest_entry_schema, &entry, nullptr));

    int directory_fd = files->target->scratch->fd;
    int fd = openat(directory_fd, "manifest.new", O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && dprintf(fd, "%s\n", json_object_to_json_string_ext(manifest, JSON_C_TO_STRING_PRETTY)) > 0 &&
              fsync(fd) == 0 && renameat(directory_fd, "manifest.new", directory_fd, "manifest.json") == 0;
    if (!ok)
        raise_error(err, "cannot write %s/manifest.json: %m", files->target->scratch->path);
    if (fd >= 0)
        close(fd);
    return ok;
}
