#include "workload/model_reader.h"

#include "storage/gpu_slots.h"
#include "workload/checksum.h"

#include <inttypes.h>

// Reading GPU memory back competes with the load, so most requests' checksums come from their bounce buffers.
constexpr int GPU_READBACK_PERIOD = 64;

struct [[gnu::aligned(CACHE_LINE_SIZE)]] reader_thread {
    uint64_t sum, first_pass_sum;
    uint64_t pass_count, request_count;
    bool has_differing_passes;
    struct device_memory readback;
};

struct model_reader {
    struct file_list_context context;
    bool has_pattern;
    struct reader_thread *threads;
};

static struct file_assignment assign_host_part(const struct source_pass *pass)
{
    const struct file_list_context *context = pass->context;
    const struct group *group = context->job->group;
    int thread_count = (int)pass->params->threads;
    return (struct file_assignment){0, context->list->count,
                                    group->local_rank * thread_count + file_list_get_thread_index(pass),
                                    group->local_size * thread_count};
}

static bool reads_back_every_request(const struct io_params *params)
{
    return params->memory == IO_MEMORY_GPU && (params->measure.verify == VERIFY_FULL || params->api == API_CUFILE);
}

[[nodiscard]] static bool verify_tensor_pattern(const struct model_reader *reader, int object, const char *path,
                                                struct io_request request, struct error *err)
{
    const struct io_job *job = reader->context.job;
    uint64_t from =
                 CLAMP(reader->context.list->items[object].header_size, request.offset, request.offset + request.size),
             mismatch_offset;
    return pattern_verify_buffer(
               job->params.measure.verify, pattern_derive_key(job->files->run_id, job->files->generation, object), from,
               request.data + (from - request.offset), request.offset + request.size - from, &mismatch_offset) ||
           raise_error(err,
                       "data mismatch in %s at byte offset %" PRIu64 ": the data read differs from the data written",
                       path, mismatch_offset);
}

[[nodiscard]] static bool add_read_to_checksum(const struct source_pass *pass, void *, int object,
                                               const struct io_channel *channel, const struct io_request *request,
                                               struct error *err)
{
    const struct model_reader *reader = pass->context;
    struct reader_thread *thread = &reader->threads[file_list_get_thread_index(pass)];
    struct io_request loaded = *request;
    if (pass->params->measure.verify == VERIFY_OFF)
        return true;
    if (channel->gpu_params &&
        (reads_back_every_request(pass->params) || thread->request_count++ % GPU_READBACK_PERIOD == 0)) {
        struct device_stream *stream = &((struct gpu_slots *)channel->state)->aux_stream;
        if (!device_enqueue_copy(stream, (struct device_buffer_ref){&thread->readback},
                                 gpu_slots_get_buffer_ref(channel, request), request->size, err) ||
            !device_synchronize_stream(stream, err))
            return false;
        loaded.data = thread->readback.data;
    }
    thread->sum += checksum_compute_term(object, loaded.offset, loaded.data, loaded.size);
    return !reader->has_pattern || verify_tensor_pattern(reader, object, channel->path, loaded, err);
}

static void finish_pass_checksum(const struct source_pass *pass, uint64_t issued_count)
{
    struct reader_thread *thread = &((struct model_reader *)pass->context)->threads[file_list_get_thread_index(pass)];
    if (thread->pass_count++ == 0)
        thread->first_pass_sum = thread->sum;
    thread->has_differing_passes |= thread->sum != thread->first_pass_sum;
    thread->sum = 0;
    file_list_source.end_pass(pass, issued_count);
}

[[nodiscard]] static bool reduce_checksum(const struct model_reader *reader, struct error *err)
{
    const struct io_job *job = reader->context.job;
    const struct group *group = job->group;
    AUTO_FREE uint64_t *host_sums = xcalloc(group->node_count, sizeof *host_sums);
    bool has_differing_passes = false;
    for (int i = 0; i < job->params.threads; i++) {
        host_sums[group->node_index] += reader->threads[i].first_pass_sum;
        has_differing_passes |= reader->threads[i].has_differing_passes;
    }
    group_reduce_values(group, host_sums, group->node_count, REDUCE_SUM_UINT64);
    job->point->checksum = text_intern_format("%016" PRIx64, *host_sums);
    bool ok = (!has_differing_passes || raise_error(err, "checksum mismatch: two loads from %s read different data",
                                                    job->files->target->path)) &&
              (host_sums[group->node_index] == *host_sums ||
               raise_error(err, "checksum mismatch: this host read %016" PRIx64 " from %s, and that of rank 0 read %s",
                           host_sums[group->node_index], job->files->target->path, job->point->checksum));
    return group_reduce_status(group, ok, err);
}

bool model_reader_measure_load(const struct sweep *sweep, struct io_job *job, bool has_pattern, struct error *err)
{
    const struct io_params *params = &job->params;
    AUTO_FREE struct reader_thread *threads = xcalloc_cache_aligned(params->threads, sizeof *threads);
    struct model_reader reader = {
        {&((const struct file_sweep *)sweep->state)->list, assign_host_part, job}, has_pattern, threads};
    struct request_source source = file_list_source;
    source.consume_read = add_read_to_checksum;
    source.end_pass = finish_pass_checksum;
    job->generator = &source;
    job->generator_context = &reader;
    bool verifies = params->measure.verify != VERIFY_OFF, ok = true;
    for (int i = 0; ok && verifies && params->memory == IO_MEMORY_GPU && i < params->threads; i++)
        ok = device_allocate_memory(params->gpu, MEMORY_PINNED, params->size, &threads[i].readback, err);
    ok = group_reduce_status(job->group, ok, err) && file_sweep_measure_passes(sweep, job, err) &&
         (!verifies || reduce_checksum(&reader, err));
    if (ok && verifies && reads_back_every_request(params))
        point_add_note(job->point, "the time includes copying the data back from the GPU for the checksum, which "
                                   "--verify off omits");
    for (int i = 0; i < params->threads; i++)
        device_free_memory(&threads[i].readback);
    job->generator = nullptr;
    job->generator_context = nullptr;
    return ok;
}
