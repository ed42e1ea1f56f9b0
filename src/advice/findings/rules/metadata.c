// Rules for lookups and other calls that transfer no data.
#include "advice/findings/removed_time.h"
#include "advice/findings/rules.h"
#include "advice/findings/rules/idioms.h"
#include "advice/findings/rules/sqlite.h"

constexpr int MIN_LOOKUP_COUNT = 500;
constexpr int MIN_METADATA_CALL_COUNT = 500;
constexpr double MIN_UNCACHED_LOOKUP_SECONDS = 50e-6;

static bool is_failed_lookup(const struct call_stream *stream)
{
    return stream->flags & CALL_FAILED && (stream->call == CALL_OPEN || stream->call == CALL_STAT);
}

static bool is_same_failed_lookup(const struct call_stream *stream, const struct call_stream *seed)
{
    return is_failed_lookup(stream) && stream->call_site == seed->call_site &&
           stream_is_nested(stream) == stream_is_nested(seed);
}

static bool check_failed_lookups(const struct call_stream *seed, struct finding *finding)
{
    if (!is_failed_lookup(seed) || seed->group->access_class != ACCESS_CLASS_MISSING)
        return false;
    rule_attribute_time(finding, is_same_failed_lookup);
    const struct stream_selection *calls = &finding->calls;
    finding->evidence =
        text_intern_format("%s, looking for %s path%s that did not exist.", rule_describe_calls(seed, calls->load),
                           format_count(calls->file_count).text, calls->file_count == 1 ? "" : "s");
    finding->fix = text_intern_format("Shorten the search path, or list each directory once with %s and look "
                                      "the names up in memory.",
                                      idiom_get_terms(finding)->listing_call);
    removed_time_add_to_cost(finding);
    // SQLite looks for its journal in each transaction, which a later rule reports as a whole.
    return calls->load.call_count >= MIN_LOOKUP_COUNT && !sqlite_has_made_calls(finding);
}

// Opens and closes followed by reads or writes are attributed to those transfers.
static bool is_metadata_stream(const struct call_stream *stream)
{
    const struct file_group *group = stream->group;
    switch (stream->call) {
    case CALL_STAT:
    case CALL_TRUNCATE:
    case CALL_MKDIR:
    case CALL_RENAME:
    case CALL_UNLINK:
        return true;
    case CALL_LIST: // each entry counts as a call, and a single listing is the recommended fix
        return file_group_get_counter(group, COUNTER_OPENS) >= 4 * group->file_count;
    case CALL_OPEN:
    case CALL_CLOSE:
        return group->access_class == ACCESS_CLASS_NO_DATA || group->access_class == ACCESS_CLASS_REOPENED;
    case CALL_OTHER:
        return layer_is_kernel_level(stream->layer) &&
               stream->load.call_count >
                   (file_group_get_counter(group, COUNTER_READS) + file_group_get_counter(group, COUNTER_WRITES)) / 4;
    default:
        return false;
    }
}

static bool is_related_metadata_stream(const struct call_stream *stream, const struct call_stream *seed)
{
    return is_metadata_stream(stream) && stream_is_nested(stream) == stream_is_nested(seed) &&
           (stream->group == seed->group ||
            (stream->call_site == seed->call_site && stream->group->mount == seed->group->mount));
}

static const char *get_metadata_advice(const struct call_stream *seed, const struct finding *finding, bool is_repeated)
{
    if (seed->call != CALL_STAT && seed->call != CALL_LIST)
        return "Keep this state in memory or in one file, not in the names of many.";
    if (is_repeated || seed->call == CALL_LIST)
        return "Query each path once, outside the loop, and keep the result in memory.";
    return text_intern_format("Each path is examined once, but waits for storage: take the names and types from %s "
                              "without a stat for each, or keep the sizes in an index file.",
                              idiom_get_terms(finding)->listing_call);
}

static bool check_metadata_storm(const struct call_stream *seed, struct finding *finding)
{
    if (!is_metadata_stream(seed))
        return false;
    rule_attribute_time(finding, is_related_metadata_stream);
    const struct stream_selection *calls = &finding->calls;
    struct io_load stats = selection_sum_load(calls, CALL_STAT);
    bool is_repeated = stats.call_count >= 2 * calls->file_count;
    // One cached stat for each path is the least that a program such as git or make can do.
    if (seed->call == CALL_STAT && !is_repeated && stats.seconds < stats.call_count * MIN_UNCACHED_LOOKUP_SECONDS)
        return false;
    finding->evidence = text_intern_format("%s, among %s calls that moved no data, on %s path%s.",
                                           rule_describe_calls(seed, selection_sum_load(calls, seed->call)),
                                           format_count(calls->load.call_count).text,
                                           format_count(calls->file_count).text, calls->file_count == 1 ? "" : "s");
    finding->fix = get_metadata_advice(seed, finding, is_repeated);
    if (calls->load.call_count < fmax(MIN_METADATA_CALL_COUNT, 8 * calls->timeline_count) ||
        rule_is_likely_pipe_wait(calls))
        return false;
    sqlite_adapt_finding(finding);
    removed_time_add_to_cost(finding);
    return true;
}

static struct model_result model_single_lookups(const struct whatif_experiment *experiment, double)
{
    const struct stream_selection *calls = experiment->calls;
    if (experiment->finding->is_path_missing)
        return (struct model_result){0, "the profile: the failed lookups go away"};
    return (struct model_result){experiment->recorded_seconds * calls->file_count / calls->load.call_count,
                                 "the profile: one lookup for each path, at the recorded time per call"};
}

// Replays all calls as the operation of the dominant stream.
[[nodiscard]] static bool design_cached_metadata(struct whatif_experiment *experiment, struct error *err)
{
    static const char *const ops[CALL_TYPE_COUNT] = {
        [CALL_STAT] = "stat",     [CALL_OTHER] = "stat",  [CALL_LIST] = "list",   [CALL_RENAME] = "rename",
        [CALL_UNLINK] = "remove", [CALL_OPEN] = "create", [CALL_MKDIR] = "create"};
    const struct call_stream *dominant = experiment->finding->dominant_stream;
    const char *op = dominant->flags & CALL_FAILED ? "miss" : ops[dominant->call];
    if (!op)
        return raise_usage_error(err, "iohop meta has no operation equivalent to %s",
                                 call_type_get_name(dominant->call));
    double count = experiment->calls->load.call_count - selection_sum_load(experiment->calls, CALL_CLOSE).call_count;
    struct replay_pattern recorded = experiment_make_metadata_pattern(experiment, op, count);
    bool is_lookup = dominant->flags & CALL_FAILED || dominant->call == CALL_STAT || dominant->call == CALL_OTHER;
    recorded.op = is_lookup || dominant->call == CALL_LIST ? OP_READ : OP_WRITE;
    variant_add_pattern(&experiment->recorded, recorded);
    bool is_repeated = is_lookup && count >= 2 * experiment->calls->file_count;
    variant_add_pattern(&experiment->fixed, experiment_make_metadata_pattern(experiment, is_repeated ? op : "list",
                                                                             experiment->calls->file_count));
    experiment->model = is_repeated || experiment->finding->is_path_missing ? model_single_lookups : nullptr;
    experiment->change = is_repeated ? "each path looked up once" : "a single directory listing";
    return true;
}

const struct finding_rule failed_lookups_rule = {"failed-lookups", check_failed_lookups, design_cached_metadata,
                                                 .replays_without_transfers = true};
const struct finding_rule metadata_storm_rule = {"metadata-storm", check_metadata_storm, design_cached_metadata,
                                                 .replays_without_transfers = true};
