// The rule for a shared file with too few Lustre stripes.
#include "advice/findings/rules.h"

constexpr int MAX_USEFUL_STRIPES = 16;

static bool check_narrow_striping(const struct call_stream *seed, struct finding *finding)
{
    if (!seed->group->narrow_striping || !stream_transfers_data(seed))
        return false;
    rule_attribute_time(finding, stream_is_transfer_on_same_files);
    size_t stripe_count = seed->file_scope.file->striping->stripe_count;
    double useful_stripe_count = fmin(finding->calls.timeline_count, MAX_USEFUL_STRIPES);
    finding->seconds *= 1 - (double)stripe_count / useful_stripe_count;
    double file_count = finding->calls.file_count;
    const char *files = file_count > 1 ? text_intern_format(" in %.0f files, each", file_count) : "";
    finding->evidence = text_intern_format("%.0f processes moved %s%s through %zu OST%s.",
                                           finding->calls.timeline_count, format_bytes(finding->calls.load.bytes).text,
                                           files, stripe_count, stripe_count == 1 ? "" : "s");
    finding->fix = text_intern_format(
        "Stripe the file wider before it is created: lfs setstripe -c %.0f DIRECTORY%s.", useful_stripe_count,
        seed->group->top_layer >= LAYER_MPIIO && finding->program.packages & PACKAGE_MPI
            ? text_intern_format(", or the hint striping_factor=%.0f", useful_stripe_count)
            : "");
    return true;
}

[[nodiscard]] static bool design_wider_striping(struct whatif_experiment *experiment, struct error *)
{
    struct replay_pattern recorded = experiment->pattern, fixed = recorded;
    recorded.stripe_count = (int64_t)experiment->transfers->file_scope.file->striping->stripe_count;
    fixed.stripe_count = (int64_t)fmin(experiment->calls->timeline_count, MAX_USEFUL_STRIPES);
    fixed.hints = nullptr;
    experiment->code_snippet = text_intern_format("lfs setstripe -c %d DIRECTORY", (int)fixed.stripe_count);
    return experiment_set_variants(experiment, recorded, fixed,
                                   text_intern_format("%d stripes", (int)fixed.stripe_count));
}

const struct finding_rule narrow_striping_rule = {"narrow-striping", check_narrow_striping, design_wider_striping};
