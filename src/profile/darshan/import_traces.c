// DXT as the profile's trace source. The import reads it once, to build the timeline and resolve file names.
#include "profile/darshan/importer.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/darshan/open_log.h"
#include "profile/darshan/records.h"

#include <string.h>

constexpr int BATCH_SIZE = 256;
constexpr int TIMELINE_BUCKET_COUNT = 256;
constexpr int MAX_THREADS_SEARCHED = 64;
constexpr int MIN_BUCKET_NS = 1000000;

// A process's threads are numbered in the order in which they appear.
struct dxt_thread {
    UT_hash_handle hh;
    struct dxt_thread_key {
        uint64_t rank, id;
    } key;
    uint32_t index;
};

struct dxt_log {
    const char *path; // interned
    int64_t rank_count;
    struct darshan_import_base base;
    size_t file_count;
    uint32_t *files; // profile file index per DXT record, in log order
};

struct dxt_trace_source {
    size_t log_count;
    struct dxt_log *logs;
};

// The state of one pass over one log.
struct dxt_read_pass {
    struct dxt_log *traced;
    struct darshan_log *log;
    struct darshan_importer *importer; // null except in the first pass
    trace_visitor *visitor;
    void *context;
    struct error *err;
    size_t record_index;
    uint32_t *thread_counts; // indexed by rank
    struct dxt_thread *threads, *latest_thread;
};

static uint32_t get_thread_index(struct dxt_read_pass *pass, struct dxt_thread_key key)
{
    if (!pass->latest_thread || memcmp(&pass->latest_thread->key, &key, sizeof key) != 0) {
        size_t previous_count = HASH_COUNT(pass->threads);
        pass->latest_thread = HASH_FIND_OR_ADD(pass->threads, key, .index = pass->thread_counts[key.rank]++);
        pass->log->memory_used += (HASH_COUNT(pass->threads) - previous_count) * sizeof *pass->threads;
    }
    return pass->latest_thread->index;
}

[[nodiscard]] static bool resolve_record_file(struct dxt_read_pass *pass, const struct darshan_trace *trace,
                                              uint32_t *file)
{
    struct dxt_log *traced = pass->traced;
    if (pass->importer) {
        struct profile *profile = pass->importer->profile;
        struct profile_process *process = &profile->processes[traced->base.first_process + trace->key.rank];
        if (!process->host && *trace->host)
            process->host = profile_copy_string(profile, trace->host);
        *APPEND(traced->files, traced->file_count) = darshan_import_file(pass->importer, trace->key.id);
    }
    if (pass->record_index == traced->file_count)
        return raise_usage_error(pass->err, "the file changed while it was being read");
    *file = traced->files[pass->record_index++];
    pass->log->memory_used += sizeof(struct profile_file);
    return true;
}

[[nodiscard]] static bool visit_dxt_record(struct dxt_read_pass *pass, struct darshan_cursor *cursor,
                                           const struct darshan_trace *trace)
{
    struct darshan_import_base base = pass->traced->base;
    struct profile_operation batch[BATCH_SIZE];
    struct profile_operation operation = {
        .process = base.first_process + trace->key.rank, .call_site = NO_INDEX, .layer = cursor->module->layer};
    if (!resolve_record_file(pass, trace, &operation.file))
        return false;
    size_t count = 0;
    for (struct darshan_segment segment; darshan_read_segment(cursor, &segment);) {
        operation.thread = get_thread_index(pass, (struct dxt_thread_key){trace->key.rank, segment.thread});
        operation.call = cursor->remaining_segments >= trace->read_count ? CALL_WRITE : CALL_READ;
        operation.start_ns = base.start_ns + counter_clamp_to_zero(darshan_convert_to_ns(segment.start));
        operation.end_ns = MAX(operation.start_ns, base.start_ns + darshan_convert_to_ns(segment.end));
        operation.offset = MAX(segment.offset, ABSENT);
        operation.size = MAX(segment.length, ABSENT);
        batch[count++] = operation;
        if (count == BATCH_SIZE || !cursor->remaining_segments) {
            pass->visitor(batch, count, pass->context);
            count = 0;
        }
    }
    return true;
}

[[nodiscard]] static bool visit_dxt_modules(struct dxt_read_pass *pass)
{
    AUTO_FREE uint32_t *thread_counts = xcalloc(pass->log->job.rank_count, sizeof *thread_counts);
    pass->thread_counts = thread_counts;
    bool valid = true;
    for (int module = DARSHAN_DXT_POSIX; valid && module <= DARSHAN_DXT_MPIIO; module++) {
        struct darshan_cursor cursor = darshan_open_cursor(pass->log, module, pass->err);
        for (struct darshan_trace trace; valid && darshan_read_trace(&cursor, &trace);)
            valid = visit_dxt_record(pass, &cursor, &trace);
        valid = darshan_close_cursor(&cursor) && valid;
    }
    HASH_FREE_ALL(pass->threads);
    return valid;
}

[[nodiscard]] static bool visit_traces(void *state, trace_visitor *visitor, void *context, struct error *err)
{
    struct dxt_trace_source *traces = state;
    for (size_t i = 0; i < traces->log_count; i++) {
        struct dxt_log *traced = &traces->logs[i];
        struct dxt_read_pass pass = {traced, darshan_open_log(traced->path, err), nullptr, visitor, context, err};
        bool visited = pass.log &&
                       (pass.log->job.rank_count == traced->rank_count ||
                        raise_usage_error(err, "the file changed while it was being read")) &&
                       visit_dxt_modules(&pass);
        darshan_close_log(pass.log);
        if (!visited) {
            error_add_prefix(err, "cannot read %s", traced->path);
            return false;
        }
    }
    return true;
}

static void close_traces(void *state)
{
    struct dxt_trace_source *traces = state;
    for (size_t i = 0; i < traces->log_count; i++)
        free(traces->logs[i].files);
    free(traces->logs);
    free(traces);
}

// Aggregates operations into timeline activities.
struct dxt_aggregator {
    struct darshan_importer *importer;
    int64_t bucket_ns, bucket;
    size_t bucket_start; // first timeline index of the current stream and bucket
    struct profile_operation previous;
    uint64_t previous_gap;
};

static bool is_same_stream(const struct profile_operation *a, const struct profile_operation *b)
{
    return a->process == b->process && a->file == b->file && a->layer == b->layer && a->call == b->call;
}

static struct profile_activity *find_or_add_activity(struct dxt_aggregator *aggregator,
                                                     const struct profile_operation *operation)
{
    struct profile *profile = aggregator->importer->profile;
    size_t end = profile->timeline_count;
    int64_t bucket = operation->start_ns / aggregator->bucket_ns;
    if (bucket != aggregator->bucket || !is_same_stream(operation, &aggregator->previous))
        aggregator->bucket_start = end;
    aggregator->bucket = bucket;
    for (size_t i = end; i > aggregator->bucket_start && end - i < MAX_THREADS_SEARCHED; i--)
        if (profile->timeline[i - 1].thread == operation->thread)
            return &profile->timeline[i - 1];

    aggregator->importer->log->memory_used += sizeof *profile->timeline;
    struct profile_activity *activity = APPEND(profile->timeline, profile->timeline_count);
    *activity = (struct profile_activity){operation->process, operation->thread, operation->file,
                                          NO_INDEX,           operation->layer,  operation->call};
    activity->start_ns = operation->start_ns;
    return activity;
}

static void aggregate_operations(const struct profile_operation *operations, size_t count, void *context)
{
    struct dxt_aggregator *aggregator = context;
    for (const struct profile_operation *operation = operations; count--; operation++) {
        const struct profile_operation *previous = &aggregator->previous;
        struct profile_activity *activity = find_or_add_activity(aggregator, operation);
        activity->count++;
        activity->bytes = counter_add_values(activity->bytes, operation->size);
        activity->ns = counter_add_values(activity->ns, operation->end_ns - operation->start_ns);
        activity->start_ns = MIN(activity->start_ns, operation->start_ns);
        activity->end_ns = MAX(activity->end_ns, operation->end_ns);

        uint64_t gap =
            is_same_stream(operation, previous) ? (uint64_t)operation->offset - previous->offset - previous->size : 0;
        if (operation->offset == ABSENT)
            activity->strided_count = activity->random_count = ABSENT;
        else if (gap && activity->random_count != ABSENT)
            ++*(gap == aggregator->previous_gap ? &activity->strided_count : &activity->random_count);
        aggregator->previous = *operation;
        aggregator->previous_gap = gap;
    }
}

bool darshan_import_traces(struct darshan_importer *importer)
{
    struct profile *profile = importer->profile;
    if (!darshan_has_module(importer->log, DARSHAN_DXT_POSIX) && !darshan_has_module(importer->log, DARSHAN_DXT_MPIIO))
        return true;
    if (!profile->trace.state)
        profile->trace = (struct trace_source){xcalloc(1, sizeof(struct dxt_trace_source)), visit_traces, close_traces};
    struct dxt_trace_source *traces = profile->trace.state;
    struct dxt_log *traced = APPEND(traces->logs, traces->log_count);
    *traced = (struct dxt_log){text_intern(importer->path), importer->log->job.rank_count, importer->base};

    int64_t run_ns = profile->processes[traced->base.first_process].end_ns - traced->base.start_ns;
    struct dxt_aggregator aggregator = {importer, MAX(run_ns / TIMELINE_BUCKET_COUNT, MIN_BUCKET_NS),
                                        .previous.file = NO_INDEX};
    return visit_dxt_modules(
        &(struct dxt_read_pass){traced, importer->log, importer, aggregate_operations, &aggregator, importer->err});
}
