#include "advice/whatif/sampled_designs.h"

#include "base/clock.h"
#include "base/text.h"
#include "machine/host.h"

#include <math.h>

constexpr int MAX_COPY_TRIAL_BYTES = 256 * MIB;

static struct model_result model_local_imports(const struct whatif_experiment *, double)
{
    return (struct model_result){0, "the profile: imports from a cached copy do not wait for storage"};
}

bool design_local_imports(struct whatif_experiment *experiment, struct error *)
{
    return experiment_set_model(experiment, model_local_imports, "the packages on a local disk");
}

static struct model_result model_binary_format(const struct whatif_experiment *, double)
{
    return (struct model_result){0, "the profile: the sampled conversion goes away, and the reads and writes remain"};
}

bool design_binary_format(struct whatif_experiment *experiment, struct error *)
{
    return experiment_set_model(experiment, model_binary_format, "a binary format");
}

static struct model_result model_reduced_amplification(const struct whatif_experiment *experiment, double)
{
    const struct fix_facts *facts = &experiment->finding->fix_facts;
    double bytes_per_s = facts->recorded_bytes / experiment->recorded_seconds;
    return (struct model_result){
        facts->fixed_bytes / bytes_per_s,
        text_intern_format("the profile: %s instead of %s, at the recorded %s", format_bytes(facts->fixed_bytes).text,
                           format_bytes(facts->recorded_bytes).text, format_byte_rate(bytes_per_s).text)};
}

bool design_reduced_amplification(struct whatif_experiment *experiment, struct error *err)
{
    if (!(experiment->finding->fix_facts.fixed_bytes > 0))
        return raise_usage_error(err, "the profile does not record how much data the fixed program would read");
    return experiment_set_model(experiment, model_reduced_amplification, "each chunk read once");
}

// The finding's `work_seconds` excludes compression and the transfer, which cost the same for any chunk size.
static struct model_result model_larger_chunks(const struct whatif_experiment *experiment, double)
{
    const struct fix_facts *facts = &experiment->finding->fix_facts;
    double chunk_seconds = experiment->recorded_seconds / facts->recorded_count;
    return (struct model_result){chunk_seconds * facts->fixed_count,
                                 text_intern_format("the profile: %s chunks instead of %s, at the recorded %s each",
                                                    format_count(facts->fixed_count).text,
                                                    format_count(facts->recorded_count).text,
                                                    format_seconds(chunk_seconds).text)};
}

bool design_larger_chunks(struct whatif_experiment *experiment, struct error *err)
{
    if (!(experiment->finding->fix_facts.recorded_count > 0))
        return raise_usage_error(err, "the profile does not record the number of chunks");
    return experiment_set_model(experiment, model_larger_chunks, "larger chunks");
}

// Returns the time to copy `bytes` into newly allocated memory, as a snapshot does.
static double measure_snapshot_seconds(double bytes)
{
    size_t size = (size_t)fmax(1, fmin(fmin(bytes, MAX_COPY_TRIAL_BYTES), (double)host_get_available_memory() / 4));
    AUTO_FREE char *source = memset(xcalloc(size, 1), 1, size);
    uint64_t start_ns = clock_get_ns();
    AUTO_FREE char *snapshot = memcpy(xcalloc(size, 1), source, size);
    __asm__ volatile("" : : "r"(snapshot) : "memory"); // keeps the unused copy
    return clock_get_seconds_since(start_ns) * bytes / (double)size;
}

// The loop stops only for the snapshots, but one thread writes them in turn, and the run ends after the last write.
static struct model_result model_background_checkpoint(const struct whatif_experiment *experiment, double)
{
    const struct finding *finding = experiment->finding;
    double count = fmax(1, finding->fix_facts.recorded_count), blocked = experiment->recorded_seconds;
    double snapshot = measure_snapshot_seconds(finding->fix_facts.recorded_bytes / count);
    double between = fmax(0, finding->end - finding->start - blocked);
    double after = fmax(0, finding->analysis->run_seconds - finding->end);
    double last_write_end = fmax(snapshot + blocked, between + count * snapshot + blocked / count);
    return (struct model_result){
        fmax(count * snapshot, last_write_end - between - after),
        text_intern_format("a trial of the copy in memory (%s for each checkpoint), and the profile: %s of other work "
                           "can overlap the writes",
                           format_seconds(snapshot).text, format_seconds(between + after).text)};
}

bool design_background_checkpoint(struct whatif_experiment *experiment, struct error *)
{
    return experiment_set_model(experiment, model_background_checkpoint, "checkpoints written in the background");
}
