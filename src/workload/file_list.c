#include "workload/file_list.h"

uint64_t file_list_sum_sizes(const struct file_list *list)
{
    uint64_t sum = 0;
    LIST_FOR_EACH(list, file)
        sum += file->size;
    return sum;
}

static char *copy_file_name(const void *list, int file_number)
{
    return xstrdup(((const struct file_list *)list)->items[file_number].name);
}

struct fileset file_list_create_fileset(const struct file_list *list, struct storage_target *target, uint64_t run_id)
{
    return (struct fileset){target, .files_per_worker = 1, .run_id = run_id, .format_file_name = copy_file_name,
                            .name_context = list};
}

struct file_list_cursor {
    struct file_assignment assignment;
    size_t file_index;
    uint64_t offset;
};

static uint64_t get_file_size(const struct source_pass *pass, void *, int object)
{
    return ((const struct file_list_context *)pass->context)->list->items[object].size;
}

static uint64_t count_file_requests(const struct source_pass *pass, size_t file_index)
{
    return howmany(get_file_size(pass, nullptr, (int)file_index), (uint64_t)pass->params->size);
}

static void begin_file_list_pass(struct source_pass *pass, void *state)
{
    const struct file_list_context *context = pass->context;
    struct file_list_cursor *cursor = state;
    struct file_assignment assignment = context->assign_files(pass);
    uint64_t total_count = 0;
    pass->geometry = (struct io_geometry){.alignment_bits = pass->params->size};
    for (size_t i = assignment.first_file; i < assignment.end_file; i++)
        total_count += count_file_requests(pass, i);
    uint64_t skipped_count = total_count * assignment.part_index / assignment.part_count;
    pass->request_count = total_count * (assignment.part_index + 1) / assignment.part_count - skipped_count;
    *cursor = (struct file_list_cursor){assignment, assignment.first_file};
    for (; pass->request_count > 0 && skipped_count >= count_file_requests(pass, cursor->file_index);
         cursor->file_index++)
        skipped_count -= count_file_requests(pass, cursor->file_index);
    cursor->offset = skipped_count * pass->params->size;
}

static void fill_file_list_requests(const struct source_pass *pass, void *state, uint64_t,
                                    struct source_request *requests, size_t count)
{
    const struct file_list_context *context = pass->context;
    struct file_list_cursor *cursor = state;
    uint64_t alignment =
        pass->params->cache == CACHE_DIRECT ? target_get_small_request_size(context->job->files->target) : 1;
    for (size_t i = 0; i < count; i++, cursor->offset += pass->params->size) {
        for (; cursor->offset >= context->list->items[cursor->file_index].size; cursor->file_index++)
            cursor->offset = 0;
        uint64_t remaining = context->list->items[cursor->file_index].size - cursor->offset;
        source_init_request(pass, &requests[i], cursor->offset,
                            MIN(roundup(remaining, alignment), (uint64_t)pass->params->size));
        requests[i].object = (int)cursor->file_index;
    }
}

static void record_thread_seconds(const struct source_pass *pass, uint64_t)
{
    const struct file_list_context *context = pass->context;
    int index = file_list_get_thread_index(pass);
    if (context->thread_seconds)
        context->thread_seconds[index] = context->job->workers[index].times.phase;
}

static int get_evicted_file(const struct source_pass *, void *state, uint64_t index)
{
    const struct file_assignment *assignment = &((struct file_list_cursor *)state)->assignment;
    index += assignment->first_file;
    return assignment->part_index == 0 && index < assignment->end_file ? (int)index : NO_OBJECT;
}

const struct request_source file_list_source = {
    .state_size = sizeof(struct file_list_cursor),
    .begin_pass = begin_file_list_pass,
    .next_requests = fill_file_list_requests,
    .end_pass = record_thread_seconds,
    .get_object_size = get_file_size,
    .get_object = get_evicted_file,
};
