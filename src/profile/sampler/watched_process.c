#include "profile/sampler/watched_process.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/sampler/procfs.h"

#include <string.h>

constexpr int64_t MIN_SCAN_INTERVAL_NS = 20000000;
constexpr int SCAN_INTERVAL_FACTOR = 500; // times the CPU time of the last scan

// Also called after an exec, which changes all of this.
static void identify_program(struct sampling_context *context, struct watched_process *process)
{
    struct sampled_process *entry = &context->set->processes[process->index];
    char command[1024];
    procfs_read_command_line(process->pid, command, sizeof command);
    entry->command = sample_set_add_string(context->set, command) ?: entry->command;
    const struct address_space *space = &process->space;
    if (!address_space_find_code(space, process->python.layout.runtime_code)) {
        python_clear_reader(&process->python);
        process->python.layout = python_find_layout(process->pid, space);
    }
    const struct python_layout *python = &process->python.layout;
    bool is_go = space->mappings->module && module_has_section(space->mappings->module, ".go.buildinfo");
    entry->flags &= SAMPLED_NO_PERMISSION | SAMPLED_JIT_CODE;
    bool lacks_recorder = !space->has_recorder && !space->is_loading;
    entry->flags |= (context->is_attached || lacks_recorder || is_go ? SAMPLED_UNRECORDED : 0) |
                    (context->is_attached || !space->has_cpu_ring ? SAMPLED_NO_CPU_STACKS : 0) |
                    (python->minor_version ? SAMPLED_PYTHON
                     : python->runtime     ? SAMPLED_UNKNOWN_PYTHON
                                           : 0);
}

static void reload_mappings(struct sampling_context *context, struct watched_process *process)
{
    process->reloaded_ns = context->now_ns;
    if (address_space_reload_code(&process->space, process->pid, &context->modules))
        identify_program(context, process);
}

struct watched_process *process_begin_watch(struct sampling_context *context, pid_t pid, uint32_t parent,
                                            bool existed_before)
{
    struct sample_set *set = context->set;
    struct watched_process *process = xcalloc(1, sizeof *process);
    *process = (struct watched_process){pid, set->process_count, .python.pid = pid,
                                        .transfers = {pid, set->process_count, !existed_before},
                                        .first_unassigned_sample = set->sample_count};
    *APPEND(set->processes, set->process_count) = (struct sampled_process){pid, parent};
    reload_mappings(context, process);
    return process;
}

static void assign_page_faults(struct sample_set *set, struct watched_process *process)
{
    for (size_t i = process->first_unassigned_sample; process->has_unassigned_faults && i < set->sample_count; i++) {
        struct thread_sample *sample = &set->samples[i];
        if (sample->state == THREAD_IN_PAGE_FAULT && set->threads[sample->thread].process == process->index)
            sample->path = process->faulting_file;
    }
    process->first_unassigned_sample = set->sample_count;
    process->has_unassigned_faults = false;
}

void process_end_watch(struct sampling_context *context, struct watched_process *process)
{
    assign_page_faults(context->set, process);
    address_space_clear(&process->space);
    python_clear_reader(&process->python);
    transfers_clear_tracker(&process->transfers);
    free(process->threads);
    free(process);
}

static int64_t schedule_next_scan(const struct sampling_context *context, uint64_t start_cpu_ns)
{
    int64_t cost_ns = (int64_t)(clock_get_thread_cpu_ns() - start_cpu_ns);
    return context->now_ns + MAX(MIN_SCAN_INTERVAL_NS, SCAN_INTERVAL_FACTOR * cost_ns);
}

void process_run_periodic_scans(struct sampling_context *context, struct watched_process *process)
{
    // The first look may have come before an exec, or before the loader mapped the recorder.
    constexpr int64_t STARTUP_NS = 30000000;
    if (process->space.is_loading || !process->space.mapping_count) {
        reload_mappings(context, process);
    } else if (*process_get_flags(context, process) & (SAMPLED_NO_CPU_STACKS | SAMPLED_UNRECORDED) &&
               !process->was_reloaded && context->now_ns - process->reloaded_ns > STARTUP_NS) {
        process->was_reloaded = true;
        reload_mappings(context, process);
    }
    if (*process_get_flags(context, process) & SAMPLED_UNRECORDED && context->now_ns >= process->next_transfer_ns) {
        uint64_t start_cpu_ns = clock_get_thread_cpu_ns();
        transfers_update_counts(&process->transfers, context->set);
        process->next_transfer_ns = schedule_next_scan(context, start_cpu_ns);
    }
    if (process->has_unassigned_faults && context->now_ns >= process->next_fault_scan_ns) {
        uint64_t start_cpu_ns = clock_get_thread_cpu_ns();
        const char *path = address_space_find_faulting_file(&process->space, process->pid);
        process->faulting_file = sample_set_add_string(context->set, path) ?: process->faulting_file;
        assign_page_faults(context->set, process);
        process->next_fault_scan_ns = schedule_next_scan(context, start_cpu_ns);
    }
}

uint32_t process_read_native_stack(struct sampling_context *context, struct watched_process *process,
                                   struct stack_copy stack)
{
    enum unwind_end end;
    uint32_t index = unwind_native_stack(&stack, &process->space, &context->unwind_cache, context->set, &end);
    // An unknown address is in a new library or program, or, above the first frame, comes from a failed unwind.
    int64_t min_age_ns = index == EMPTY_STACK ? MIN_SCAN_INTERVAL_NS : 10 * MIN_SCAN_INTERVAL_NS;
    if (end == UNWIND_IN_UNKNOWN_MAPPING && context->now_ns - process->reloaded_ns >= min_age_ns) {
        process->was_reloaded = false;
        reload_mappings(context, process);
        index = unwind_native_stack(&stack, &process->space, &context->unwind_cache, context->set, &end);
    }
    if (end == UNWIND_IN_GENERATED_CODE)
        *process_get_flags(context, process) |= SAMPLED_JIT_CODE;
    return index;
}
