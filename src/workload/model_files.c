#include "workload/model_files.h"

#include "base/interrupt.h"
#include "machine/file_holes.h"
#include "workload/model_header.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

static bool matches_pattern(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_PERIOD) == 0;
}

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

[[nodiscard]] static bool add_file_context(const struct model_files *model, const char *name, struct error *err)
{
    AUTO_FREE char *path = model->target->operations->locate(model->target, name);
    error_add_prefix(err, "%s", path);
    return false;
}

// Opens a file of the model, unless it is a Git LFS pointer. *is_gguf tells whether it has GGUF's magic number.
[[nodiscard]] static bool open_stream(const struct storage_target *target, struct listed_file *file, FILE **stream,
                                      bool *is_gguf, struct error *err)
{
    static const char LFS_PREFIX[] = "version https://git-lfs";
    int64_t size = target->operations->get_size(target, file->name);
    if (size < 0)
        return raise_usage_error(err, "the file is missing, or is not a regular file");
    file->size = size;
    int fd = target->operations->open(target, file->name, O_RDONLY, false);
    char prefix[sizeof LFS_PREFIX] = {};
    if (fd >= 0)
        *stream = require_allocation(fdopen(fd, "r"));
    if (fd < 0 || pread(fd, prefix, sizeof prefix - 1, 0) < 0)
        return raise_usage_error(err, "cannot read the file: %m");
    *is_gguf = !strncmp(prefix, "GGUF", 4);
    return !text_equals(prefix, LFS_PREFIX) ||
           raise_usage_error(err, "the file is a Git LFS pointer, not the model's data; run 'git lfs pull'");
}

// Returns the count in a name like "NAME-00002-of-00005.gguf", or 0. *index_offset locates the shard's number.
static int parse_shard_count(const char *name, int *index_offset)
{
    const char *extension = strrchr(name, '.');
    *index_offset = extension ? (int)(extension - name - strlen("00002-of-00005")) : 0;
    bool is_shard = *index_offset > 0 &&
                    matches_pattern(name + *index_offset, "[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].*");
    return is_shard ? (int)strtol(extension - 5, nullptr, 10) : 0;
}

[[nodiscard]] static bool read_header(struct model_files *model, struct listed_file *file, struct model_header *header,
                                      struct error *err)
{
    [[gnu::cleanup(close_stream)]] FILE *stream = nullptr;
    bool is_gguf;
    if (!open_stream(model->target, file, &stream, &is_gguf, err))
        return false;
    model->format = is_gguf || matches_pattern(file->name, "*.gguf") ? MODEL_GGUF : MODEL_SAFETENSORS;
    if (!(model->format == MODEL_GGUF ? gguf_parse_header : safetensors_parse_header)(stream, file->size, header, err))
        return false;
    if (header->shard_count > 1 && (uint64_t)parse_shard_count(file->name, &(int){}) != header->shard_count)
        return raise_usage_error(err, "the other shards are missing: split.count is %d, but the name lacks -of-%05d",
                                 (int)header->shard_count, (int)header->shard_count);
    file->header_size = header->data_offset;
    model->tensor_count += (int64_t)header->count;
    if (model->target->kind != MOUNT_MEMORY)
        model->unwritten_bytes += file_count_unwritten_bytes(fileno(stream), 0, (int64_t)file->size);
    return true;
}

[[nodiscard]] static bool add_model_file(struct model_files *model, const char *name, struct model_header *header,
                                         struct error *err)
{
    struct listed_file *file = LIST_APPEND(&model->list);
    file->name = text_intern(name);
    return interrupt_check_signal(err) && (read_header(model, file, header, err) || add_file_context(model, name, err));
}

struct index_loader {
    struct model_files *model;
    struct string_map shard_names;
    size_t header_count;
    struct model_header *headers; // of each shard
};

[[nodiscard]] static bool add_index_entry(void *context, const char *tensor_name, const char *shard_name,
                                          struct error *err)
{
    struct index_loader *loader = context;
    if (*shard_name == '/' || matches_pattern(shard_name, "../*") || strstr(shard_name, "/../"))
        return raise_usage_error(err, "the shard '%.200s' is outside the index's directory", shard_name);
    size_t index = string_map_add_key(&loader->shard_names, shard_name);
    if (index == loader->header_count) {
        struct model_header *header = APPEND(loader->headers, loader->header_count);
        if (!add_model_file(loader->model, shard_name, header, err))
            return false;
    }
    return string_map_find_key(&loader->headers[index].tensor_names, tensor_name) >= 0 ||
           raise_usage_error(err, "the tensor '%.200s' is missing from its shard %s", tensor_name, shard_name);
}

static int compare_files_by_name(const void *left, const void *right)
{
    return strcmp(((const struct listed_file *)left)->name, ((const struct listed_file *)right)->name);
}

[[nodiscard]] static bool add_indexed_files(struct model_files *model, const char *index_name, struct error *err)
{
    [[gnu::cleanup(close_stream)]] FILE *stream = nullptr;
    struct listed_file index = {index_name};
    struct index_loader loader = {model};
    bool ok = open_stream(model->target, &index, &stream, &(bool){}, err) &&
              safetensors_parse_index(stream, index.size, add_index_entry, &loader, err) &&
              (model->list.count > 0 || raise_usage_error(err, "the index has no weight_map, or an empty one"));
    for (size_t i = 0; i < loader.header_count; i++)
        model_header_clear(&loader.headers[i]);
    free(loader.headers);
    string_map_clear(&loader.shard_names);
    return ok || add_file_context(model, index_name, err);
}

// Adds `name`, or if it is that of a shard, the names of all shards. Returns whether any was new.
static bool add_shard_names(struct string_map *names, const char *name)
{
    size_t initial_count = names->count;
    int offset, shard_count = parse_shard_count(name, &offset);
    if (string_map_find_key(names, name) >= 0)
        return false;
    for (int i = 1; i <= shard_count; i++) {
        AUTO_FREE char *shard_name = xasprintf("%.*s%05d%s", offset, name, i, name + offset + 5);
        string_map_add_key(names, shard_name);
    }
    string_map_add_key(names, name);
    return names->count > initial_count;
}

// Adds the names that match `pattern`, with their shards. Returns the number of separate models among them.
static int find_matching_names(const struct storage_target *target, const char *pattern, struct string_map *names)
{
    AUTO_FREE struct dirent **entries = nullptr;
    int entry_count = scandirat(target->fd, ".", &entries, nullptr, alphasort), model_count = 0;
    for (int i = 0; i < entry_count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (matches_pattern(entry->d_name, pattern))
            model_count += add_shard_names(names, entry->d_name);
    }
    return model_count;
}

// An index takes precedence, since a repository may hold the same weights twice. Without one, all safetensors files
// form one model, but GGUF files are alternatives.
[[nodiscard]] static bool find_model_names(const struct storage_target *target, struct string_map *names,
                                           struct error *err)
{
    int model_count = find_matching_names(target, "model.safetensors.index.json", names)
                          ?: find_matching_names(target, "*.safetensors.index*.json", names)
                          ?: (find_matching_names(target, "*.safetensors", names) ? 1 : 0)
                          ?: find_matching_names(target, "*.gguf", names);
    return model_count <= 1 ||
           raise_usage_error(err, "%s holds %d models, such as %s and %s; specify one of them", target->path,
                             model_count, names->keys[0], names->keys[names->count - 1]);
}

// Symbolic links may lead to another file system, which is then the one to describe and to evict.
[[nodiscard]] static bool follow_links_to_filesystem(struct model_files *model, struct error *err)
{
    struct stat directory_status, file_status;
    if (fstat(model->target->fd, &directory_status) != 0 ||
        fstatat(model->target->fd, model->list.items->name, &file_status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISLNK(file_status.st_mode) || fstatat(model->target->fd, model->list.items->name, &file_status, 0) != 0 ||
        file_status.st_dev == directory_status.st_dev)
        return true;
    LIST_FOR_EACH(&model->list, file) {
        AUTO_FREE char *path = model->target->operations->locate(model->target, file->name);
        AUTO_FREE char *real_path = realpath(path, nullptr);
        file->name = text_intern(real_path ?: path);
    }
    const char *name = model->list.items->name;
    target_close(model->target);
    model->target = target_open_existing_directory(text_intern_format("%.*s", (int)(basename(name) - name), name), err);
    return model->target;
}

[[nodiscard]] static bool add_named_files(struct model_files *model, const struct string_map *names, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_CLEAR_MODEL_HEADER struct model_header header = {};
        if (!(matches_pattern(names->keys[i], "*.json") ? add_indexed_files(model, names->keys[i], err)
                                                        : add_model_file(model, names->keys[i], &header, err)))
            return false;
    }
    if (model->tensor_count == 0)
        return raise_usage_error(err, "%s: the model has no tensors", model->path);
    SORT_ARRAY(model->list.items, model->list.count, compare_files_by_name);
    if (!follow_links_to_filesystem(model, err))
        return false;
    int fd = model->target->operations->open(model->target, model->list.items->name, O_RDONLY | O_DIRECT, false);
    model->allows_direct = fd >= 0 && model->target->operations->close(fd) == 0;
    return true;
}

bool model_files_open(const char *path, struct model_files *model, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return raise_usage_error(err, "cannot read %s: %m", path);
    const char *name = S_ISDIR(status.st_mode) ? path + strlen(path) : basename(path);
    model->target =
        target_open_existing_directory(name > path ? text_intern_format("%.*s", (int)(name - path), path) : ".", err);
    if (!model->target)
        return false;
    model->path = text_intern_format("%s%s%s", model->target->path, *name ? "/" : "", name);
    AUTO_STRING_MAP(names);
    if (matches_pattern(name, "*.gguf"))
        add_shard_names(&names, name);
    else if (*name)
        string_map_add_key(&names, name);
    else if (!find_model_names(model->target, &names, err))
        return false;
    if (names.count > 0)
        return add_named_files(model, &names, err);
    target_close(model->target);
    model->target = nullptr;
    return true;
}
