#include "profile/narrow/trace.h"

#include "base/memory.h"

constexpr int BATCH_SIZE = 256;

struct narrowed_trace {
    struct trace_source source;
    struct profile_subset subset;
    trace_visitor *visitor;
    void *context;
};

static void forward_operations(const struct profile_operation *operations, size_t count, void *context)
{
    const struct narrowed_trace *trace = context;
    const struct profile_subset *subset = &trace->subset;
    struct profile_operation batch[BATCH_SIZE];
    for (size_t i = 0, batch_count = 0; i < count; i++) {
        struct profile_operation operation = operations[i];
        if (subset_has_calls(subset, operation.file, operation.process) &&
            subset_get_overlap(subset, operation.start_ns, operation.start_ns) > 0) {
            operation.process = subset->process_indices[operation.process];
            operation.start_ns = subset_convert_timestamp(subset, operation.start_ns);
            operation.end_ns = subset_convert_timestamp(subset, operation.end_ns);
            batch[batch_count++] = operation;
        }
        if (batch_count == BATCH_SIZE || (batch_count && i + 1 == count)) {
            trace->visitor(batch, batch_count, trace->context);
            batch_count = 0;
        }
    }
}

[[nodiscard]] static bool visit_narrowed_trace(void *state, trace_visitor *visitor, void *context, struct error *err)
{
    struct narrowed_trace trace = *(struct narrowed_trace *)state;
    trace.visitor = visitor;
    trace.context = context;
    return trace.source.visit(trace.source.state, forward_operations, &trace, err);
}

static void close_narrowed_trace(void *state)
{
    struct narrowed_trace *trace = state;
    if (trace->source.close)
        trace->source.close(trace->source.state);
    subset_free(&trace->subset);
    free(trace);
}

struct trace_source trace_create_narrowed_source(struct trace_source source, struct profile_subset subset)
{
    struct narrowed_trace *trace = xcalloc(1, sizeof *trace);
    *trace = (struct narrowed_trace){source, subset};
    return (struct trace_source){trace, visit_narrowed_trace, close_narrowed_trace};
}
