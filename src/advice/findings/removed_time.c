#include "advice/findings/removed_time.h"

#include "advice/findings/call_samples.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>

// Functions that a runtime executes once for each system call, however little data the call transfers.
static const char PER_CALL_FUNCTIONS[] =
    "@(fflush*|_IO_file_sync*|fopen*|fclose*|std::ostream::flush|std::endl|std::basic_filebuf::@(open|close)|"
    "_gfortran_@(flush*|st_flush|st_open|st_close)|Java_java_io_*|Java_sun_nio_*|"
    "_io_FileIO_*|_io_open*|_io_*_@(flush|close)*|iobase_@(exit|finalize)*|_Py_read|_Py_write*|os_stat|os_lstat|posix_"
    "do_stat*|"
    "array_tofile*|os.??File?.*|os.Stat|std::fs::*|<std::fs::File as *|std::sys::*|"
    "sqlite3VdbeHalt*|*[Bb]treeBeginTrans*|sqlite3PagerSharedLock*|pager_open_journal*)";

struct call_filter {
    const struct finding *finding;
    const bool *is_caller; // indexed by process
};

static bool has_per_call_function(const struct profile_stack *stack)
{
    for (; stack; stack = stack->caller)
        if (stack->frame.function && !fnmatch(PER_CALL_FUNCTIONS, stack->frame.function, FNM_EXTMATCH))
            return true;
    return false;
}

// The recorder's wrapper of a library's function is also on the stack while the library works.
static bool is_in_recorder(const struct profile_stack *stack)
{
    while (stack && stack->frame.module && !strncmp(basename(stack->frame.module), "libc.so", 7))
        stack = stack->caller;
    return stack && stack->frame.module && strstr(stack->frame.module, "libiohop-recorder");
}

// Includes the seeks, locks and other auxiliary calls that a runtime makes along with each of the finding's calls.
static bool is_call_overhead(const struct profile_sample *sample, const void *context)
{
    const struct call_filter *filter = context;
    const struct finding *finding = filter->finding;
    const struct stream_selection *calls = &finding->calls;
    double start = (double)sample->start_ns / NS_PER_S;
    if (!sample->is_on_cpu || !filter->is_caller[sample->process] || sample->contexts & CONTEXT_IMPORT ||
        start < calls->start || start > calls->end || finding_has_call_sample(finding, sample))
        return false;
    if (sample->activity == TIME_IO) {
        const struct file_group *group = sample_get_file_group(finding->analysis, sample);
        return sample->call > CALL_SYNC && (!group || selection_has_file_group(calls, group)) &&
               has_per_call_function(sample->native_stack);
    }
    bool is_in_array_library = sample->library == LIBRARY_HDF5 || sample->library == LIBRARY_NETCDF;
    return (is_in_array_library && calls->streams[0]->group->top_layer == LAYER_HDF5) ||
           has_per_call_function(sample->native_stack) || is_in_recorder(sample->native_stack);
}

// The finding's fractions of the calls in its period, which the samples do not tell apart.
struct call_fractions {
    double of_same_type; // by time, among the calls of the same types on the same files
    double of_all;       // by count, ignoring auxiliary calls on the same files
};

static struct call_fractions compute_call_fractions(const struct access_analysis *analysis,
                                                    const struct stream_selection *calls)
{
    double same_type_seconds = 0, total_count = 0;
    for_each_stream(analysis, stream) {
        if (stream_is_nested(stream) != stream_is_nested(calls->streams[0]) || stream->start > calls->end ||
            stream->end < calls->start)
            continue;
        bool has_same_files = selection_has_file_group(calls, stream->group);
        bool has_same_type = has_same_files && selection_find_dominant_stream(calls, stream->call);
        same_type_seconds += has_same_type ? stream->load.seconds : 0;
        total_count += !has_same_files || has_same_type || stream->call <= CALL_SYNC ? stream->load.call_count : 0;
    }
    return (struct call_fractions){fmin(1, calls->load.seconds / same_type_seconds),
                                   fmin(1, calls->load.call_count / total_count)};
}

double removed_time_measure_seconds(const struct finding *finding)
{
    const struct access_analysis *analysis = finding->analysis;
    const struct stream_selection *calls = &finding->calls;
    if (!analysis->profile->sample_count || !calls->stream_count || finding->samples.count)
        return 0;
    AUTO_SAMPLES call_samples = finding_select_call_samples(finding);
    AUTO_FREE bool *is_caller = xcalloc(analysis->profile->process_count, sizeof *is_caller);
    is_caller[calls->slowest.process] = true;
    for (size_t i = 0; i < call_samples.count; i++)
        is_caller[call_samples.items[i]->process] = true;
    AUTO_SAMPLES overhead = samples_select_all(analysis, is_call_overhead, &(struct call_filter){finding, is_caller});
    struct call_fractions fractions = compute_call_fractions(analysis, calls);
    return call_samples.seconds * fractions.of_same_type + overhead.seconds * fractions.of_all;
}

void removed_time_add_to_cost(struct finding *finding)
{
    constexpr double MIN_RUN_FRACTION = 0.005; // limits the number of passes over the samples
    if (finding->seconds >= MIN_RUN_FRACTION * finding->analysis->run_seconds)
        finding->seconds += fmax(0, removed_time_measure_seconds(finding) - finding->calls.slowest.load.seconds);
}
