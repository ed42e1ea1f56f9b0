// The rule for Python imports that wait for storage. Their CPU time is the same on any file system, and is not counted.
#include "advice/findings/rules.h"
#include "advice/whatif/sampled_designs.h"

static bool is_import_sample(const struct profile_sample *sample, const void *)
{
    return sample->contexts & CONTEXT_IMPORT;
}

// An extension module is paged in on first use, and the interpreter itself before it has any frame.
static bool is_import_wait(const struct profile_sample *sample, const void *context)
{
    const struct profile *profile = context;
    if (sample->is_on_cpu || (sample->activity != TIME_IO && sample->activity != TIME_PAGE_FAULT) ||
        !profile->processes[sample->process].is_python)
        return false;
    return sample->contexts & CONTEXT_IMPORT || (sample->path && path_is_python_module(sample->path));
}

static bool is_module_stream(const struct call_stream *stream, const void *context)
{
    const struct call_stream *costliest = context;
    return stream_is_import(stream) && !stream_is_nested(stream) &&
           (!costliest || stream->group->mount == costliest->group->mount);
}

static bool check_slow_imports(const struct call_stream *, struct finding *finding)
{
    // Recorded times include the CPU time of calls that hit the cache, so their threshold is higher.
    constexpr double MIN_SAMPLED_SECONDS = 1;
    constexpr double MIN_RECORDED_SECONDS = 2;
    constexpr double MIN_WAIT_FRACTION = 0.4;
    const struct access_analysis *analysis = finding->analysis;
    AUTO_SELECTION modules = selection_filter_unclaimed(analysis, is_module_stream, nullptr);
    rule_attach_calls(finding, is_module_stream, modules.stream_count ? modules.streams[0] : nullptr);
    const char *wait_text = "";
    if (analysis->profile->sample_count) {
        AUTO_SAMPLES imports = samples_select_unclaimed(analysis, is_import_sample, nullptr);
        rule_attribute_samples(finding, is_import_wait, analysis->profile);
        if (finding->seconds < fmax(MIN_SAMPLED_SECONDS, MIN_WAIT_FRACTION * imports.seconds))
            return false;
        wait_text = text_intern_format(", %s of it in page faults on libraries",
                                       format_seconds(finding->samples.activity_seconds[TIME_PAGE_FAULT]).text);
    } else if ((finding->seconds = finding->calls.slowest.load.seconds) < MIN_RECORDED_SECONDS) {
        return false;
    }
    finding->evidence = text_intern_format(
        "Imports waited %s for storage%s; they made %s calls on %s paths.", format_seconds(finding->seconds).text,
        wait_text, format_count(finding->calls.load.call_count).text, format_count(finding->calls.file_count).text);
    finding->fix = "Put the Python environment on a local disk, or in one squashfs or container image, and import "
                   "large packages only where they are used.";
    finding->fix_facts = (struct fix_facts){"the environment on a local disk", finding->seconds};
    return true;
}

const struct finding_rule slow_imports_rule = {"slow-imports", check_slow_imports, design_local_imports,
                                               .replays_without_transfers = true, .untraced = true};
