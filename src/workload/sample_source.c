#include "workload/sample_source.h"

#include "base/permutation.h"
#include "machine/sysfs.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int64_t NO_FILE = -1;

struct [[gnu::aligned(CACHE_LINE_SIZE)]] sample_worker {
    pid_t thread_id;
    clockid_t cpu_clock;
    uint64_t idle_ns;
    struct permutation shuffle;
    uint64_t alignment;
    int data_rank;

    uint64_t step; // whose batch is loading, or is next
    bool is_loading;
    int64_t missing_count; // samples of that batch that have no file yet

    int64_t file_index;
    int object;
    int64_t file_samples, taken_samples;
    uint64_t file_size, offset, required_offset; // the taken samples end at required_offset
};

static int count_coordinators(const struct sample_reader *reader)
{
    return reader->schedule->config.group->size > 1;
}

static struct sample_worker *get_worker(void *state)
{
    return *(struct sample_worker **)state;
}

static void begin_sample_pass(struct source_pass *pass, void *state)
{
    struct sample_reader *reader = pass->context;
    const struct dataset *dataset = reader->dataset;
    int index = pass->worker_index % (int)pass->params->threads - count_coordinators(reader);
    if (index < 0 || index >= reader->worker_count)
        return;
    struct sample_worker *worker = *(struct sample_worker **)state = &reader->workers[index];
    *worker = (struct sample_worker){
        .thread_id = (pid_t)syscall(SYS_gettid),
        .shuffle = permutation_create(dataset->file_count, pass->seed),
        .alignment = target_get_small_request_size(dataset->files.target),
        .data_rank = pass->worker_index / (int)pass->params->threads,
        .step = index % reader->schedule->config.workers,
        .file_index = NO_FILE,
    };
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
    pass->request_count = UINT64_MAX;
}

// A file is evicted after each use, so only one that was written or found since the last trial needs it beforehand.
static int get_unevicted_object(const struct source_pass *pass, void *, uint64_t index)
{
    const struct dataset *dataset = ((const struct sample_reader *)pass->context)->dataset;
    int64_t threads = pass->params->threads, file_index = (int64_t)index * threads + pass->worker_index % threads;
    return dataset->is_evicted || file_index >= dataset->file_count || dataset->files.target->kind == MOUNT_MEMORY
               ? NO_OBJECT
               : dataset_get_object(dataset, pass->worker_index / (int)threads, file_index);
}

static uint64_t get_sample_file_size(const struct source_pass *pass, void *, int object)
{
    return dataset_get_file_size(((const struct sample_reader *)pass->context)->dataset, object);
}

// A second reader of a file would find the first one's pages in the cache.
static bool lock_file(struct sample_reader *reader, int64_t index)
{
    uint64_t bit = UINT64_C(1) << index % 64;
    return reader->shares_files || !(atomic_fetch_or(&reader->busy_files[index / 64], bit) & bit);
}

static void unlock_finished_file(struct sample_reader *reader, struct sample_worker *worker)
{
    if (worker->file_index == NO_FILE || worker->offset < worker->file_size)
        return;
    if (!reader->shares_files)
        atomic_fetch_and(&reader->busy_files[worker->file_index / 64], ~(UINT64_C(1) << worker->file_index % 64));
    worker->file_index = NO_FILE;
}

static void take_next_file(struct sample_reader *reader, struct sample_worker *worker)
{
    const struct dataset *dataset = reader->dataset;
    do
        worker->file_index =
            (int64_t)permutation_get_element(&worker->shuffle, reader->next_position++ % dataset->file_count);
    while (!lock_file(reader, worker->file_index));
    worker->object = dataset_get_object(dataset, worker->data_rank, worker->file_index);
    worker->file_size = dataset_get_file_size(dataset, worker->object);
    worker->file_samples = dataset_count_samples(dataset, (int64_t)worker->file_size);
    worker->taken_samples = 0;
    worker->offset = 0;
}

// Assigns samples to the batch until some need reading. Returns false if the batch is complete instead.
static bool take_samples(struct sample_reader *reader, struct sample_worker *worker)
{
    while (worker->offset >= worker->required_offset && worker->missing_count > 0) {
        if (worker->taken_samples == worker->file_samples)
            take_next_file(reader, worker);
        int64_t count = MIN(worker->missing_count, worker->file_samples - worker->taken_samples);
        worker->taken_samples += count;
        worker->missing_count -= count;
        worker->required_offset =
            (uint64_t)((unsigned __int128)worker->file_size * worker->taken_samples / worker->file_samples);
    }
    return worker->offset < worker->required_offset;
}

static bool wait_for_step(const struct source_pass *pass, struct sample_worker *worker, uint64_t step,
                          uint64_t offset_ns)
{
    constexpr uint64_t MAX_WAIT_NS = 100'000'000; // between two checks for a stop signal
    uint64_t start_ns = clock_get_fast_ns();
    uint64_t timeout_ns = MIN(pass->deadline_ns - MIN(start_ns, pass->deadline_ns), MAX_WAIT_NS);
    bool has_started =
        schedule_wait_for_step(((struct sample_reader *)pass->context)->schedule, step, offset_ns, timeout_ns);
    worker->idle_ns += clock_get_fast_ns() - start_ns;
    return has_started;
}

static size_t fill_file_requests(const struct source_pass *pass, struct sample_worker *worker,
                                 struct source_request *requests, size_t capacity)
{
    uint64_t end = roundup(worker->required_offset, worker->alignment);
    if (pass->params->cache != CACHE_DIRECT)
        end = MIN(end, worker->file_size);
    size_t count = 0;
    for (; count < capacity && worker->offset < end; worker->offset += requests[count++].size) {
        source_init_request(pass, &requests[count], worker->offset,
                            MIN((uint64_t)pass->params->size, end - worker->offset));
        requests[count].object = worker->object;
    }
    return count;
}

static size_t await_sample_requests(const struct source_pass *pass, void *state, struct source_request *requests,
                                    size_t capacity)
{
    struct sample_reader *reader = pass->context;
    const struct schedule_config *config = &reader->schedule->config;
    struct sample_worker *worker = get_worker(state);
    unlock_finished_file(reader, worker);
    if (worker->is_loading && !take_samples(reader, worker)) {
        schedule_complete_batch(reader->schedule, worker->step, schedule_get_time(reader->schedule));
        worker->step += config->workers;
        worker->is_loading = false;
    }
    if (!worker->is_loading) {
        uint64_t window = config->workers * MAX(config->prefetch, 1);
        uint64_t offset_ns = config->prefetch == 0 ? config->step_ns : 0;
        if (worker->step >= config->step_limit)
            return wait_for_step(pass, worker, config->step_limit - 1, config->step_ns) ? END_OF_PASS : 0;
        if (worker->step >= window && !wait_for_step(pass, worker, worker->step - window, offset_ns))
            return 0;
        worker->is_loading = true;
        worker->missing_count = reader->batch_size;
    }
    return take_samples(reader, worker) ? fill_file_requests(pass, worker, requests, capacity) : 0;
}

static const struct request_source sample_source = {
    .state_size = sizeof(struct sample_worker *),
    .begin_pass = begin_sample_pass,
    .get_object_size = get_sample_file_size,
    .get_object = get_unevicted_object,
    .await_requests = await_sample_requests,
};

// Every rank wakes at the same multiples of the period, so that none spins in the reduction for long. The period delays
// only the news of a step's start, not the start itself.
static void synchronize_steps(void *context, struct meter *meter)
{
    struct step_schedule *schedule = ((struct sample_reader *)context)->schedule;
    uint64_t period_ns = CLAMP(schedule->config.step_ns / 4, 100'000, 10'000'000);
    for (bool has_stopped = false; !has_stopped && !meter->pass_finished;) {
        clock_sleep_seconds((double)(period_ns - schedule_get_time(schedule) % period_ns) / NS_PER_S);
        has_stopped = schedule_synchronize_ranks(schedule, !meter_should_continue(meter, clock_get_fast_ns()));
        meter->pass_finished = schedule->scheduled_count == schedule->config.step_limit;
        if (has_stopped)
            thread_pool_cancel_task(meter->pool);
    }
}

struct worker_times sample_reader_get_times(const struct sample_reader *reader)
{
    struct worker_times times = {-reader->initial_times.cpu, -reader->initial_times.run_queue,
                                 -reader->initial_times.idle};
    for (const struct sample_worker *worker = reader->workers; worker < reader->workers + reader->worker_count;
         worker++) {
        struct timespec used;
        if (worker->thread_id == 0 || clock_gettime(worker->cpu_clock, &used) != 0)
            continue;
        AUTO_FREE char *statistics = sysfs_read_line("/proc/self/task/%d/schedstat", worker->thread_id);
        const char *run_queue_ns = statistics ? strchr(statistics, ' ') : nullptr; // the second field
        times.cpu += (double)used.tv_sec + (double)used.tv_nsec / NS_PER_S;
        times.run_queue += run_queue_ns ? strtod(run_queue_ns, nullptr) / NS_PER_S : 0;
        times.idle += (double)worker->idle_ns / NS_PER_S;
    }
    return times;
}

static void begin_measurement(void *context)
{
    struct sample_reader *reader = context;
    reader->initial_times = sample_reader_get_times(reader);
    reader->measurement_start_ns = schedule_get_time(reader->schedule);
    schedule_begin_measurement(reader->schedule);
}

void sample_reader_init(struct sample_reader *reader, const struct dataset *dataset, struct step_schedule *schedule,
                        int64_t batch_size, struct io_job *job)
{
    int worker_count = (int)(schedule->config.accelerator_count * schedule->config.workers);
    *reader = (struct sample_reader){
        .dataset = dataset,
        .schedule = schedule,
        .batch_size = batch_size,
        .shares_files = dataset->file_count < worker_count || dataset->files.target->kind == MOUNT_MEMORY,
        .worker_count = worker_count,
        .workers = xcalloc_cache_aligned(MAX(worker_count, 1), sizeof *reader->workers),
        .busy_files = xcalloc(howmany(dataset->file_count, 64), sizeof *reader->busy_files),
    };
    job->generator = &sample_source;
    job->generator_context = reader;
    job->releases_objects = true;
    job->coordinate_sample = count_coordinators(reader) ? synchronize_steps : nullptr;
    job->after_warm_up = begin_measurement;
}

void sample_reader_free(struct sample_reader *reader)
{
    schedule_destroy(reader->schedule);
    free(reader->workers);
    free((void *)reader->busy_files);
}
