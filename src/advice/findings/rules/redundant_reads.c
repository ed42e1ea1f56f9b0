// The rule for data that is read more than once.
#include "advice/findings/rules.h"
#include "advice/findings/rules/sqlite.h"

static bool is_read_of_same_files(const struct call_stream *stream, const struct call_stream *seed)
{
    return stream_has_same_files(stream, seed) && stream->call == CALL_READ;
}

static bool check_redundant_reads(const struct call_stream *seed, struct finding *finding)
{
    const struct file_group *group = seed->group;
    if (group->access_class != ACCESS_CLASS_REREAD || seed->call != CALL_READ || !stream_transfers_data(seed))
        return false;
    rule_attribute_time(finding, is_read_of_same_files);
    struct io_load load = finding->calls.load;
    double read_factor = load.bytes / group->extent;
    // Random reads repeat offsets by chance; that case is reported as random-access.
    if (read_factor < 1.9 || (seed->order == ORDER_RANDOM && seed->size_class <= SIZE_CLASS_SMALL && read_factor < 50))
        return false;
    finding->seconds *= fmin(1 - 1 / read_factor, rule_estimate_unblocked_fraction(seed, load));
    finding->evidence =
        text_intern_format("%s were read from %s of data: each byte %.3g times.", format_bytes(load.bytes).text,
                           format_bytes(group->extent).text, read_factor);
    finding->fix = group->shared && seed->analysis->profile->rank_count > 1
                       ? "Read it once, on one rank, and broadcast it."
                       : "Read it once and keep it in memory, or combine the passes into one.";
    sqlite_adapt_finding(finding);
    return true;
}

static struct model_result model_single_read(const struct whatif_experiment *experiment, double)
{
    return (struct model_result){experiment->recorded_seconds - experiment->finding->seconds,
                                 "the profile: the repeated reads go away"};
}

[[nodiscard]] static bool design_single_read(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern fixed = experiment->pattern;
    fixed.request_count = experiment->transfers->group->extent / (double)fixed.size / fixed.worker_count;
    experiment->model = model_single_read;
    return experiment_set_variants(experiment, experiment->pattern, fixed, "each byte read once");
}

const struct finding_rule redundant_reads_rule = {"redundant-reads", check_redundant_reads, design_single_read};
