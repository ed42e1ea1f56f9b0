// Measures where the threads of a process tree spend their time, from a thread of iohop; see docs/profiling.md.
#pragma once

#include "profile/sampler/sample_set.h"

#include <sys/types.h>

struct sampler;

// Also creates the ring for the recorder's CPU samples, unless `is_attached` or the kernel is too old.
struct sampler *sampler_create(bool is_attached);

// The value for CPU_RING_VARIABLE, or -1.
int sampler_get_ring_id(const struct sampler *sampler);

// Follows `pid` and its descendants. `elapsed_ns` is the current time on the scale that the samples will use.
void sampler_start_thread(struct sampler *sampler, pid_t pid, int64_t elapsed_ns);

// Adds the thread's share of iohop's rchar and wchar to `io_bytes`. Fails if the thread has crashed or is blocked, as
// on a dead mount; `sampler` must then be neither used nor freed.
[[nodiscard]] bool sampler_stop_thread(struct sampler *sampler, uint64_t io_bytes[2]);

bool sampler_has_samples(const struct sampler *sampler);

// Resolves the set's functions and source lines. It reads the programs' files, and needs no running process.
const struct sample_set *sampler_resolve_symbols(struct sampler *sampler);

void sampler_free(struct sampler *sampler);
