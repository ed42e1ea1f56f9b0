// Rules for files that transfer little data per open.
#include "advice/findings/removed_time.h"
#include "advice/findings/rules.h"
#include "advice/findings/rules/idioms.h"
#include "advice/findings/rules/sqlite.h"

constexpr int MIN_FILE_COUNT = 100;
constexpr int MIN_OPEN_COUNT = 64;

// Matches all calls on files with the seed's access class, mount and dominant call site.
static bool has_same_access_class(const struct call_stream *stream, const struct call_stream *seed)
{
    const struct file_group *group = stream->group, *seed_group = seed->group;
    return group->access_class == seed_group->access_class && group->mount == seed_group->mount &&
           group->python_module == seed_group->python_module && group->small_output == seed_group->small_output &&
           group->dominant_call_site == seed_group->dominant_call_site &&
           stream_is_nested(stream) == stream_is_nested(seed);
}

// Falls back to `seed`, because Darshan records open time only as part of the metadata time.
static const struct call_stream *find_dominant_open_stream(const struct stream_selection *calls,
                                                           const struct call_stream *seed)
{
    for (size_t i = 0; i < calls->stream_count; i++)
        if (calls->streams[i]->call == CALL_OPEN && !(calls->streams[i]->flags & CALL_FAILED))
            return calls->streams[i];
    return seed;
}

// Returns at least 1. Darshan's opens are counted under CALL_OTHER.
static double count_opens(const struct stream_selection *selection)
{
    double opens = selection_sum_load(selection, CALL_OPEN).call_count;
    return opens > 0 ? opens : fmax(1, selection_sum_load(selection, CALL_OTHER).call_count);
}

static bool check_reopening(const struct call_stream *seed, struct finding *finding)
{
    if (seed->group->access_class != ACCESS_CLASS_REOPENED)
        return false;
    rule_attribute_time(finding, has_same_access_class);
    const struct stream_selection *calls = &finding->calls;
    double open_count = count_opens(calls);
    double open_close_seconds = selection_sum_load(calls, CALL_OPEN).seconds +
                                selection_sum_load(calls, CALL_CLOSE).seconds +
                                selection_sum_load(calls, CALL_OTHER).seconds;
    // Repeatedly listing a directory, or creating and unlinking a path, is reported as metadata-storm.
    bool is_metadata_storm = selection_find_dominant_stream(calls, CALL_LIST) ||
                             selection_sum_load(calls, CALL_UNLINK).call_count > open_count / 2;
    if (is_metadata_storm || open_count < MIN_OPEN_COUNT || open_close_seconds < calls->load.seconds / 5 ||
        sqlite_has_made_calls(finding))
        return false;
    finding->dominant_stream = find_dominant_open_stream(calls, seed);
    finding->evidence = text_intern_format(
        "%s opens of %s file%s, for %s each time; opening and closing are %.0f%% of the time.",
        format_count(open_count).text, format_count(calls->file_count).text, calls->file_count == 1 ? "" : "s",
        format_bytes(calls->load.bytes / open_count).text, 100 * open_close_seconds / calls->load.seconds);
    finding->fix = text_intern_format("Open each file once: move %s out of the loop, and keep the file open.",
                                      idiom_get_terms(finding)->open_call);
    removed_time_add_to_cost(finding);
    return true;
}

// Such a stream's small writes come from closing it.
static bool is_buffered_by_runtime(const struct whatif_experiment *experiment)
{
    enum program_language language = experiment->finding->program.language;
    return experiment->transfers->layer == LAYER_STDIO || language == LANGUAGE_PYTHON || language == LANGUAGE_FORTRAN ||
           language == LANGUAGE_CXX;
}

[[nodiscard]] static bool design_single_open(struct whatif_experiment *experiment, struct error *)
{
    double open_count = count_opens(experiment->calls);
    if (!experiment->transfers)
        return experiment_set_variants(
            experiment, experiment_make_metadata_pattern(experiment, "read", open_count),
            experiment_make_metadata_pattern(experiment, "read", experiment->calls->file_count),
            "each file opened once");
    struct replay_pattern fixed = experiment->pattern;
    fixed.api = API_POSIX;
    fixed.order = PATTERN_SEQ;
    fixed.gap = 0;
    struct replay_pattern recorded = pattern_resize_requests(
        fixed, llround(fixed.request_count * (double)fixed.size * fixed.worker_count / open_count));
    recorded.reopens = true;
    if (selection_sum_load(experiment->calls, CALL_SYNC).call_count > open_count / 2)
        recorded.sync = fixed.sync = SYNC_EACH;
    else if (is_buffered_by_runtime(experiment))
        fixed = pattern_resize_requests(fixed, MAX(fixed.size, BUFSIZ));
    return experiment_set_variants(experiment, recorded, fixed, "each file opened once");
}

static bool check_many_small_files(const struct call_stream *seed, struct finding *finding)
{
    if (seed->group->access_class != ACCESS_CLASS_SMALL)
        return false;
    rule_attribute_time(finding, has_same_access_class);
    const struct stream_selection *calls = &finding->calls;
    double open_count = count_opens(calls);
    // Under 4 files per timeline is normal, and a high stat count is reported as metadata-storm.
    if (calls->file_count < fmax(MIN_FILE_COUNT, 4 * calls->timeline_count) ||
        selection_sum_load(calls, CALL_STAT).call_count > 8 * open_count || rule_is_likely_pipe_wait(calls))
        return false;
    bool is_write = selection_sum_load(calls, CALL_WRITE).bytes > selection_sum_load(calls, CALL_READ).bytes;
    finding->dominant_stream = find_dominant_open_stream(calls, seed);
    finding->evidence =
        text_intern_format("%s files of %s on average took %s each to %s.", format_count(calls->file_count).text,
                           format_bytes(seed->group->extent / seed->group->file_count).text,
                           format_seconds(calls->load.seconds / calls->file_count).text, is_write ? "write" : "read");
    finding->fix = text_intern_format(
        "Pack them into a few large files, such as tar archives%s, and %s those in order.",
        finding->program.packages & PACKAGE_HDF5 ? " or HDF5 datasets" : "", is_write ? "write" : "read");
    return true;
}

// A sync on a directory descriptor covers the files in it or, with syncfs, the entire file system.
static bool is_directory_sync(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream->call == CALL_SYNC && !stream_is_nested(stream) &&
           stream->group->access_class == ACCESS_CLASS_NO_DATA && stream->group->mount == seed->group->mount &&
           stream->end > seed->end;
}

[[nodiscard]] static bool design_packed_files(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern recorded = experiment_make_file_pattern(experiment);
    if (recorded.op == OP_WRITE) {
        double access_count = recorded.request_count * recorded.worker_count;
        bool syncs_each_file = experiment->pattern.sync == SYNC_EACH ||
                               selection_sum_load(experiment->calls, CALL_SYNC).call_count > access_count / 2;
        AUTO_SELECTION directory_syncs = selection_collect_unclaimed(experiment->transfers, is_directory_sync);
        double directory_sync_seconds = directory_syncs.slowest.load.seconds;
        experiment->recorded_seconds += directory_sync_seconds;
        if (syncs_each_file || directory_sync_seconds > experiment->recorded_seconds / 10)
            experiment->pattern.sync = syncs_each_file ? SYNC_EACH : SYNC_END;
        recorded.sync = experiment->pattern.sync;
    }
    variant_add_cache_split(&experiment->recorded, recorded,
                            experiment->pattern.cache == CACHE_DIRECT ? INFINITY : experiment->cache_miss_bytes);
    experiment_add_packed_files(experiment, experiment->pattern.worker_count);
    experiment->change = "the same bytes in one file per worker";
    return true;
}

const struct finding_rule reopening_rule = {"reopening", check_reopening, design_single_open,
                                            .replays_without_transfers = true};
const struct finding_rule many_small_files_rule = {"many-small-files", check_many_small_files, design_packed_files};
