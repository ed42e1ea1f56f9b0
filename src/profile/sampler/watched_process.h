// A process that is being sampled: what is known about it, and how its stacks are read.
#pragma once

#include "profile/sampler/python_stack.h"
#include "profile/sampler/transfers.h"
#include "profile/sampler/unwind.h"

// Shared by all the processes of one sampler.
struct sampling_context {
    struct sample_set *set;
    struct module_table modules;
    struct unwind_cache unwind_cache;
    bool is_attached; // the processes were not started by iohop
    int64_t now_ns;
    int64_t observed_cpu_ns; // used by the threads since the sampler last reset this
    char stack_bytes[MAX_STACK_BYTES];
};

struct watched_process {
    pid_t pid;
    uint32_t index; // in the sample set
    struct address_space space;
    struct python_reader python;
    struct transfer_tracker transfers;
    int64_t reloaded_ns, next_transfer_ns, next_fault_scan_ns;
    size_t first_unassigned_sample; // page faults from here on have no file yet
    bool has_unassigned_faults, was_reloaded;
    uint32_t faulting_file;
    size_t thread_count;
    struct watched_thread *threads;
    struct watched_process *next;
};

struct watched_process *process_begin_watch(struct sampling_context *context, pid_t pid, uint32_t parent,
                                            bool existed_before);

// Frees `process`, whose threads must have been ended.
void process_end_watch(struct sampling_context *context, struct watched_process *process);

static inline uint32_t *process_get_flags(const struct sampling_context *context, const struct watched_process *process)
{
    return &context->set->processes[process->index].flags;
}

// Does the work that is due at longer intervals than the samples.
void process_run_periodic_scans(struct sampling_context *context, struct watched_process *process);

uint32_t process_read_native_stack(struct sampling_context *context, struct watched_process *process,
                                   struct stack_copy stack);
