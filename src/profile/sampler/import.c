#include "profile/sampler/import.h"

#include "base/text.h"
#include "profile/program.h"
#include "profile/sampler/classify.h"
#include "profile/sampler/critical_path.h"
#include "profile/sampler/procfs.h"

#include <inttypes.h>

struct sample_importer {
    struct profile *profile;
    const struct sample_set *set;
    struct sample_origin origin;
    const char **strings; // the profile's copies, made on demand
    uint32_t *processes, *call_sites;
};

static const char *import_string(const struct sample_importer *importer, uint32_t index)
{
    if (index && !importer->strings[index])
        importer->strings[index] = profile_copy_string(importer->profile, importer->set->strings.keys[index]);
    return importer->strings[index];
}

static struct profile_call_site import_frame(const struct sample_importer *importer, uint32_t index)
{
    const struct sampled_frame *frame = &importer->set->frames[index];
    return (struct profile_call_site){import_string(importer, frame->function), import_string(importer, frame->file),
                                      (int)frame->line, import_string(importer, frame->module), frame->offset};
}

static uint32_t import_call_site(const struct sample_importer *importer, uint32_t frame)
{
    struct profile *profile = importer->profile;
    if (frame == NO_INDEX)
        return NO_INDEX;
    if (!importer->call_sites[frame]) {
        *APPEND(profile->call_sites, profile->call_site_count) = import_frame(importer, frame);
        importer->call_sites[frame] = profile->call_site_count;
    }
    return importer->call_sites[frame] - 1;
}

static void add_limit_notes(struct profile *profile, const char *command, uint32_t flags)
{
    AUTO_FREE char *program = command ? xasprintf("%.*s", (int)strcspn(command, " "), command) : xstrdup("a program");
    const char *name = basename(program);
    if (flags & SAMPLED_NO_PERMISSION)
        profile_add_note(profile,
                         "The kernel did not let iohop see the system calls or stacks of %s, so its waits are not told "
                         "apart. That takes the permission to trace it: see /proc/sys/kernel/yama/ptrace_scope.",
                         name);
    if (flags & SAMPLED_UNKNOWN_PYTHON)
        profile_add_note(profile, "The version of Python in %s is not known to iohop, so its call sites are native.",
                         name);
    if (flags & SAMPLED_JIT_CODE)
        profile_add_note(profile, "%s runs code that it generates; stacks end there, so call sites in it are unknown.",
                         name);
}

// Returns the rank of each sampled process.
static int32_t *import_processes(const struct sample_importer *importer)
{
    struct profile *profile = importer->profile;
    const struct sample_set *set = importer->set;
    AUTO_STRING_MAP(pids);
    AUTO_FREE uint32_t *recorded = xcalloc(profile->process_count + 1, sizeof *recorded);
    for (uint32_t i = importer->origin.first_process; i < profile->process_count; i++) {
        AUTO_FREE char *key = xasprintf("%" PRId64, profile->processes[i].pid);
        recorded[string_map_add_key(&pids, key)] = i;
    }
    int32_t *ranks = xcalloc(set->process_count + 1, sizeof *ranks);
    for (size_t i = 0; i < set->process_count; i++) {
        const struct sampled_process *sampled = &set->processes[i];
        AUTO_FREE char *key = xasprintf("%d", sampled->pid);
        ptrdiff_t index = string_map_find_key(&pids, key);
        importer->processes[i] = index >= 0 ? recorded[index] : profile->process_count;
        if (index < 0) {
            bool has_parent = sampled->parent != NO_INDEX;
            struct profile_process *process = profile_add_process(profile, has_parent ? ranks[sampled->parent] : 0);
            process->parent = has_parent ? importer->processes[sampled->parent] : NO_INDEX;
            process->host = profile_copy_string(profile, importer->origin.host);
            process->command = import_string(importer, sampled->command);
            process->pid = MAX(sampled->pid, 0);
            process->unexplained_bytes[DIRECTION_READ] = process->unexplained_bytes[DIRECTION_WRITE] = 0;
        }
        ranks[i] = profile->processes[importer->processes[i]].rank;
        profile->processes[importer->processes[i]].is_python =
            sampled->flags & SAMPLED_PYTHON && program_is_python_command(set->strings.keys[sampled->command]);
        add_limit_notes(profile, import_string(importer, sampled->command), sampled->flags);
    }
    // A program such as LAMMPS links an interpreter that it may never run.
    for (const struct thread_sample *sample = set->samples; sample < set->samples + set->sample_count; sample++)
        if (sample->python_stack != EMPTY_STACK)
            profile->processes[importer->processes[set->threads[sample->thread].process]].is_python = true;
    return ranks;
}

static const struct profile_stack *import_stacks(const struct sample_importer *importer)
{
    const struct sample_set *set = importer->set;
    AUTO_FREE struct profile_stack *zeros = xcalloc(set->node_count, sizeof *zeros);
    struct profile_stack *stacks = profile_copy_bytes(importer->profile, zeros, set->node_count * sizeof *zeros);
    for (size_t i = 1; i < set->node_count; i++)
        stacks[i] = (struct profile_stack){import_frame(importer, set->nodes[i].frame),
                                           set->nodes[i].caller ? &stacks[set->nodes[i].caller] : nullptr};
    return stacks;
}

static void import_samples(const struct sample_importer *importer)
{
    struct profile *profile = importer->profile;
    const struct sample_set *set = importer->set;
    AUTO_FREE struct frame_facts *facts = frames_classify_all(set);
    const struct profile_stack *stacks = import_stacks(importer);
    for (const struct thread_sample *stored = set->samples; stored < set->samples + set->sample_count; stored++) {
        const struct sampled_thread *thread = &set->threads[stored->thread];
        bool is_python = profile->processes[importer->processes[thread->process]].is_python;
        struct profile_sample *sample = APPEND(profile->samples, profile->sample_count);
        *sample = (struct profile_sample){
            .start_ns = stored->start_ns + importer->origin.time_offset_ns,
            .ns = stored->ns,
            .process = importer->processes[thread->process],
            .thread = profile->sampled_thread_count + stored->thread,
            .call_site = import_call_site(importer, frames_find_site(set, facts, stored, is_python)),
            .path = import_string(importer, stored->path),
            .native_stack = stored->native_stack ? &stacks[stored->native_stack] : nullptr,
            .python_stack = stored->python_stack ? &stacks[stored->python_stack] : nullptr,
            .is_on_cpu = stored->is_on_cpu,
            .is_main_thread = thread->tid == set->processes[thread->process].pid,
        };
        sample_classify_activity(set, facts, stored, sample);
        struct profile_process *process = &profile->processes[sample->process];
        process->start_ns = process->start_ns == ABSENT ? sample->start_ns : MIN(process->start_ns, sample->start_ns);
        if (!sample->is_recorded)
            process->end_ns = MAX(process->end_ns, sample->start_ns + sample->ns);
    }
    profile->sampled_thread_count += set->thread_count;
}

struct sampled_record {
    struct profile_record record;
    struct profile_counters counters;
};

struct sampled_records {
    struct string_map keys;
    size_t count;
    struct sampled_record *items;
};

static struct profile_counters *find_record_counters(struct sampled_records *records, struct profile *profile,
                                                     uint32_t process, const char *path)
{
    AUTO_FREE char *key = xasprintf("%u %s", process, path);
    size_t index = string_map_add_key(&records->keys, key);
    if (index == records->count) {
        uint32_t file = profile_add_file(profile, path);
        profile->files[file].is_sampled = true;
        *APPEND(records->items, records->count) = (struct sampled_record){{file, process}, counters_create_absent()};
    }
    return &records->items[index].counters;
}

// Their numbers of calls stay absent.
static void add_unrecorded_records(const struct sample_importer *importer, const struct profile_sample *samples)
{
    struct profile *profile = importer->profile;
    const struct sample_set *set = importer->set;
    struct sampled_records records = {};
    for (const struct profile_sample *sample = samples; sample < samples + set->sample_count; sample++) {
        if (sample->is_recorded || sample->activity != TIME_IO || !sample->path || !procfs_is_file_path(sample->path))
            continue;
        struct profile_counters *counters = find_record_counters(&records, profile, sample->process, sample->path);
        bool transfers = sample->call == CALL_READ || sample->call == CALL_WRITE;
        counters_merge_value(counters,
                             transfers                   ? COUNTER_READ_NS + sample->call
                             : sample->call == CALL_SYNC ? COUNTER_SYNC_NS
                                                         : COUNTER_META_NS,
                             sample->ns);
        if (transfers) {
            counters_merge_value(counters, COUNTER_FIRST_READ_NS + sample->call, sample->start_ns);
            counters_merge_value(counters, COUNTER_LAST_READ_NS + sample->call, sample->start_ns + sample->ns);
        }
    }
    for (const struct sampled_transfer *item = set->transfers; item < set->transfers + set->transfer_count; item++) {
        if (!(set->processes[item->process].flags & SAMPLED_UNRECORDED))
            continue; // it was seen before the recorder had been loaded
        struct profile_counters *counters =
            find_record_counters(&records, profile, importer->processes[item->process], set->strings.keys[item->path]);
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            counters_merge_value(counters, COUNTER_BYTES_READ + direction, item->bytes[direction]);
    }
    for (size_t i = 0; i < records.count; i++)
        profile_add_record(profile, records.items[i].record, &records.items[i].counters);
    free(records.items);
    string_map_clear(&records.keys);
}

static void note_unattributed_cpu_time(struct profile *profile, const struct profile_sample *samples, size_t count)
{
    constexpr int64_t MIN_NOTED_NS = 100000000;
    int64_t unattributed_ns = 0, total_ns = 0;
    for (const struct profile_sample *sample = samples; sample < samples + count; sample++) {
        total_ns = counter_add_values(total_ns, sample->critical_ns);
        unattributed_ns =
            counter_add_values(unattributed_ns, sample->is_on_cpu && !sample->native_stack ? sample->critical_ns : 0);
    }
    if (unattributed_ns > MAX(MIN_NOTED_NS, total_ns / 4))
        profile_add_note(profile, "Some CPU time could not be sampled by function, and counts as compute. That takes "
                                  "the recorder inside a running process, and Linux 5.9 (5.16 on AArch64).");
}

void samples_import_set(struct profile *profile, const struct sample_set *set, struct sample_origin origin)
{
    AUTO_FREE const char **strings = xcalloc(set->strings.count, sizeof *strings);
    AUTO_FREE uint32_t *processes = xcalloc(set->process_count + 1, sizeof *processes);
    AUTO_FREE uint32_t *call_sites = xcalloc(set->frame_count + 1, sizeof *call_sites);
    struct sample_importer importer = {profile, set, origin, strings, processes, call_sites};
    if (!set->sample_count)
        return;
    AUTO_FREE int32_t *ranks = import_processes(&importer);
    import_samples(&importer);
    struct profile_sample *samples = profile->samples + profile->sample_count - set->sample_count;
    samples_classify_text_lines(samples, set->sample_count, profile->call_site_count);
    critical_path_weigh_samples(set, ranks, samples);
    add_unrecorded_records(&importer, samples);
    note_unattributed_cpu_time(profile, samples, set->sample_count);
}
