// The state and resource usage of the recorded process.
#pragma once

#include "base/clock.h"
#include "interpose.h"
#include "profile/native/layout.h"

enum recorder_phase : int { PHASE_NEW, PHASE_STARTING, PHASE_RECORDING, PHASE_OFF };

struct recorder_process {
    // Points into a MADV_WIPEONFORK page, which reads as PHASE_NEW after any kind of fork.
    int *phase;
    uint32_t generation; // incremented after each fork, which invalidates inherited state
    uint32_t number;
    uint64_t origin_ns;
    struct process_entry *entry;
    int64_t memory_bytes;        // allocated for counters
    int64_t initial_spool_bytes; // written before `entry` exists
    int64_t forked_ns;           // 0 unless the process has been forked and has no entry yet
    char *const *arguments;
};

extern struct recorder_process process;

struct read_totals {
    int64_t count, bytes;
};

// Thread-local state, valid even if the thread has recorded nothing.
struct recorder_tls {
    struct recorder_thread *thread;
    bool starting, vforked, is_opening_stream;
    uint8_t active_layers;           // one bit per layer above POSIX with a call in progress
    const void *outer_call_site;     // the call site of the outermost of those calls
    struct read_totals nested_reads; // POSIX and stdio reads inside such calls
};

extern thread_local struct recorder_tls tls;

static inline int64_t process_get_time_ns()
{
    return (int64_t)(clock_get_fast_ns() - process.origin_ns);
}

bool process_update_vfork_flag();

// A vfork child shares its parent's memory, but has its own descriptors and working directory.
static inline bool process_is_vfork_child()
{
    return unlikely(tls.vforked) && process_update_vfork_flag();
}

// Stores the current CPU time, major faults and device bytes in the process entry.
void process_update_usage();

void process_account_memory(size_t bytes);
