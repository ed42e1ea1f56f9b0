#include "advice/findings.h"

#include "advice/findings/overlap.h"
#include "advice/findings/rules.h"
#include "profile/summary.h"

constexpr double MIN_RUN_FRACTION = 0.02;     // of the run time
constexpr double MIN_FINDING_SECONDS = 0.005; // shorter findings are omitted at any fraction

constexpr int MAX_SEEDS = 200;

#define LIST_FINDING_RULE(kind, rule) &(rule),
static const struct finding_rule *const rules[] = {FOR_EACH_FINDING_RULE(LIST_FINDING_RULE)};

const char *finding_get_id(enum finding_kind kind)
{
    return rules[kind]->id;
}

static bool is_significant_time(const struct access_analysis *analysis, double seconds)
{
    return seconds >= fmax(MIN_RUN_FRACTION * analysis->run_seconds, MIN_FINDING_SECONDS);
}

// Also claims the streams nested in `calls`, whose time would otherwise be counted twice.
static void claim_streams(const struct access_analysis *analysis, const struct stream_selection *calls)
{
    for (size_t i = 0; i < calls->stream_count; i++) {
        calls->streams[i]->claimed = true;
        for_each_stream(analysis, stream)
            stream->claimed |= stream_is_nested_in(stream, calls->streams[i]);
    }
}

static void claim_samples(struct access_analysis *analysis, const struct sample_selection *samples)
{
    for (size_t i = 0; i < samples->count; i++)
        analysis->sample_states[samples->items[i] - analysis->profile->samples].claimed = true;
}

static void fill_stream_context(struct finding *finding)
{
    constexpr int MAX_FILES_FOR_FILE_PATH = 8;
    const struct stream_selection *calls = &finding->calls;
    const struct call_stream *dominant = finding->dominant_stream;
    const struct profile_file *file = dominant->file_scope.file;
    if (!finding->samples.count) {
        finding->start = calls->start;
        finding->end = fmax(finding->end, calls->end);
        finding->call_site = dominant->call_site;
    }
    const char *directory = file_scope_get_directory(&dominant->file_scope);
    const char *common_directory = file_scope_get_directory(&calls->file_scope);
    finding->path = calls->file_count <= MAX_FILES_FOR_FILE_PATH       ? file->path
                    : common_directory == calls->file_scope.file->path ? directory
                                                                       : common_directory;
    finding->directory =
        dominant->file_scope.multiple_files && directory != file->path ? directory : file_get_parent_directory(file);
    finding->mount = file->mount == NO_INDEX ? nullptr : &finding->analysis->profile->mounts[file->mount];
    finding->is_path_missing = dominant->group->access_class == ACCESS_CLASS_MISSING;
}

// A rule may have set any of these itself.
static void fill_path_context(struct finding *finding)
{
    const struct profile *profile = finding->analysis->profile;
    for (const struct profile_file *file = profile->files; file < profile->files + profile->file_count; file++) {
        if (strcmp(file->path, finding->path) != 0)
            continue;
        finding->directory = finding->directory ?: file_get_parent_directory(file);
        finding->mount = finding->mount || file->mount == NO_INDEX ? finding->mount : &profile->mounts[file->mount];
    }
}

static void free_finding(struct finding *finding)
{
    selection_free(&finding->calls);
    samples_free_selection(&finding->samples);
}

// Returns whether it added a finding.
static bool apply_rule(struct findings *findings, enum finding_kind kind, const struct call_stream *seed)
{
    struct access_analysis *analysis = &findings->analysis;
    struct finding finding = {kind, analysis, .dominant_stream = seed, .program.language = LANGUAGE_C};
    if (seed)
        finding.program = analysis->programs[seed->timeline_loads->process];
    bool found = rules[kind]->check(seed, &finding) && is_significant_time(analysis, finding.seconds);
    if (found && finding.dominant_stream)
        fill_stream_context(&finding);
    else if (found && finding.path)
        fill_path_context(&finding);
    if (found)
        overlap_limit_finding_cost(&finding);
    if (!found || !is_significant_time(analysis, finding.seconds)) {
        free_finding(&finding);
        return false;
    }
    claim_streams(analysis, &finding.calls);
    claim_samples(analysis, &finding.samples);
    *APPEND(findings->items, findings->count) = finding;
    return true;
}

static void apply_all_rules(struct findings *findings, bool nested)
{
    for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
        size_t seed_count = 0;
        if (rules[kind]->untraced) {
            while (!nested && seed_count++ < MAX_SEEDS && apply_rule(findings, kind, nullptr) &&
                   findings->items[findings->count - 1].samples.count) {
            }
            continue;
        }
        for_each_stream(&findings->analysis, seed)
            if (!seed->claimed && !stream_is_import(seed) && stream_is_nested(seed) == nested &&
                seed_count++ < MAX_SEEDS)
                apply_rule(findings, kind, seed);
    }
}

static int compare_findings_by_cost(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return COMPARE(b->seconds, a->seconds) ?: COMPARE(a->kind, b->kind);
}

static bool is_outermost_stream(const struct call_stream *stream, const struct call_stream *)
{
    return !stream_is_nested(stream);
}

// Without samples, only the calls of the busiest timeline are known to have delayed the run.
static double compute_io_seconds(const struct findings *findings)
{
    bool is_sampled = findings->analysis.profile->sample_count;
    AUTO_SELECTION all = {};
    if (!is_sampled && findings->analysis.streams)
        all = selection_collect_all(findings->analysis.streams, is_outermost_stream);
    double seconds = is_sampled ? time_breakdown_sum_io_seconds(&findings->breakdown) : all.slowest.load.seconds;
    for (const struct finding *finding = findings->items; finding < findings->items + findings->count; finding++)
        if (finding->kind == FINDING_UNEXPLAINED_IO || (finding->kind == FINDING_MMAP_FAULTS && !is_sampled))
            seconds += finding->seconds;
    return fmin(seconds, findings->analysis.run_seconds);
}

// Findings on different ranks or workers may be concurrent. The costlier ones keep their cost.
static void limit_total_cost(struct findings *findings)
{
    double remaining_seconds = findings->io_seconds;
    size_t kept_count = 0;
    for (struct finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        finding->seconds = fmin(finding->seconds, remaining_seconds);
        if (!is_significant_time(&findings->analysis, finding->seconds)) {
            free_finding(finding);
            continue;
        }
        remaining_seconds -= finding->seconds;
        findings->items[kept_count++] = *finding;
    }
    findings->count = kept_count;
}

struct findings *findings_analyze_profile(const struct profile *profile)
{
    struct findings *findings = xcalloc(1, sizeof *findings);
    access_analysis_init(&findings->analysis, profile);
    findings->breakdown = time_breakdown_compute(profile);
    findings->phases = phases_split_run(&findings->analysis, &findings->phase_count);

    // Outermost calls are checked first, because the program's author can change them.
    apply_all_rules(findings, false);
    apply_all_rules(findings, true);
    SORT_ARRAY(findings->items, findings->count, compare_findings_by_cost);
    findings->io_seconds = compute_io_seconds(findings);
    limit_total_cost(findings);
    return findings;
}

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->count; i++)
        free_finding(&findings->items[i]);
    free(findings->items);
    free(findings->phases);
    access_analysis_free(&findings->analysis);
    free(findings);
}

bool findings_is_io_significant(const struct findings *findings)
{
    return findings->count > 0 || is_significant_time(&findings->analysis, findings->io_seconds);
}

bool findings_is_io_unknown(const struct findings *findings)
{
    return findings->analysis.profile->incomplete && !findings_is_io_significant(findings);
}

char *findings_format_headline(const struct findings *findings)
{
    const struct access_analysis *analysis = &findings->analysis;
    const struct profile *profile = analysis->profile;
    if (findings_is_io_unknown(findings))
        return xstrdup("Whether I/O matters in this run is unknown: the profile is incomplete.");
    if (!analysis->streams && !findings_is_io_significant(findings))
        return xstrdup(profile->timeline_count > 0 && profile->record_count == 0
                           ? "Whether I/O matters in this run is unknown: no call was timed."
                           : "I/O does not matter in this run: it did no I/O on files of its own.");
    const char *scope_text = profile->rank_count > 1                                   ? " on the slowest rank"
                             : analysis->timelines.count > 2 && !profile->sample_count ? " in the busiest worker"
                                                                                       : "";
    const char *significance = findings_is_io_significant(findings) ? "matters"
                               : findings->io_seconds < MIN_RUN_FRACTION * analysis->run_seconds
                                   ? "does not matter"
                                   : "is too brief to matter";
    return xasprintf("I/O %s in this run: it took %s of %s (%.1f%%)%s.", significance,
                     format_seconds(findings->io_seconds).text, format_seconds(analysis->run_seconds).text,
                     100 * findings->io_seconds / fmax(analysis->run_seconds, 1e-9), scope_text);
}

bool finding_design_experiment(const struct finding *finding, bool multiple_ranks, struct whatif_experiment *experiment,
                               struct error *err)
{
    const struct finding_rule *rule = rules[finding->kind];
    experiment_init(experiment, finding, multiple_ranks);
    if (!rule->design || !(experiment->transfers || rule->replays_without_transfers))
        return raise_usage_error(err, "the profile does not record the reads and writes needed for a replay");
    return rule->design(experiment, err);
}

struct call_site_record findings_make_call_site_record(const struct profile_call_site *call_site)
{
    if (!call_site)
        return (struct call_site_record){.offset = UNSET};
    AUTO_FREE char *label = call_site_format_label(call_site);
    return (struct call_site_record){
        text_intern(call_site->function), text_intern(call_site->file), call_site->line,
        text_intern(call_site->module),   (int64_t)call_site->offset,   text_intern(label)};
}
