// A synthetic model: safetensors shards of BF16 tensors.
#include "storage/file_setup.h"
#include "workload/model_files.h"
#include "workload/model_preset.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

constexpr uint64_t MAX_SHARD_SIZE = 4 * GIB;
constexpr uint64_t MAX_TENSOR_SIZE = 32 * MIB;

// Returns the JSON of a shard's header, padded as the safetensors library pads it. The caller frees it.
static char *format_header_json(size_t shard_index, uint64_t data_size)
{
    char *json = nullptr;
    for (uint64_t offset = 0, end; offset < data_size; offset = end) {
        end = MIN(offset + MAX_TENSOR_SIZE, data_size);
        text_append(&json, ",",
                    "%s\"weight.%zu.%" PRIu64 "\":{\"dtype\":\"BF16\",\"shape\":[%" PRIu64
                    "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}",
                    offset == 0 ? "{" : "", shard_index, offset / MAX_TENSOR_SIZE,
                    (end - offset) / WEIGHT_BYTES_PER_PARAMETER, offset, end);
    }
    text_append(&json, "", "}%*s", (int)(7 - strlen(json ?: "") % 8), "");
    return json;
}

struct file_list model_plan_synthetic_files(uint64_t size, int64_t *tensor_count)
{
    struct file_list list = {};
    size = roundup(MAX(size, 1), WEIGHT_BYTES_PER_PARAMETER);
    *tensor_count = (int64_t)howmany(size, MAX_TENSOR_SIZE);
    for (size_t i = 0, shard_count = howmany(size, MAX_SHARD_SIZE); i < shard_count; i++) {
        uint64_t data_size = MIN(size - i * MAX_SHARD_SIZE, MAX_SHARD_SIZE);
        AUTO_FREE char *json = format_header_json(i, data_size);
        uint64_t header_size = sizeof(uint64_t) + strlen(json);
        *LIST_APPEND(&list) =
            (struct listed_file){text_intern_format("model-%05zu-of-%05zu.safetensors", i + 1, shard_count),
                                 header_size + data_size, header_size};
    }
    return list;
}

[[nodiscard]] static bool write_header(const struct storage_target *target, const struct listed_file *file,
                                       size_t shard_index, struct error *err)
{
    AUTO_FREE char *json = format_header_json(shard_index, file->size - file->header_size);
    uint64_t json_size = strlen(json), length_field = htole64(json_size);
    int fd = target->operations->open(target, file->name, O_RDWR, false);
    bool ok = (fd >= 0 && pwrite(fd, &length_field, sizeof length_field, 0) == sizeof length_field &&
               pwrite(fd, json, json_size, sizeof length_field) == (ssize_t)json_size && fdatasync(fd) == 0) ||
              raise_error(err, "cannot write the header of %s in %s: %m", file->name, target->path);
    if (fd >= 0)
        target->operations->close(fd);
    return ok;
}

static struct file_assignment assign_all_files(const struct source_pass *pass)
{
    return (struct file_assignment){0, ((const struct file_list_context *)pass->context)->list->count, 0, 1};
}

bool model_write_synthetic_files(const struct io_params *params, struct fileset *files, const struct file_list *list,
                                 struct error *err)
{
    struct io_job job = {*params, &group_singleton, thread_pool_create(1, -1, &group_singleton, err), files};
    job.generator_context = &(struct file_list_context){list, assign_all_files, &job};
    job.params.ranks = job.params.threads = 1;
    job.params.volume = (int64_t)file_list_sum_sizes(list);
    bool ok = job.pool && file_setup_write_requests(&job, 1, &file_list_source, "writing a synthetic model", err);
    thread_pool_destroy(job.pool);
    // No measurement parses the headers, so a target that cannot overwrite does without them.
    for (size_t i = 0; ok && !files->target->is_append_only && i < list->count; i++)
        ok = write_header(files->target, &list->items[i], i, err);
    return ok;
}
