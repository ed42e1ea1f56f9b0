// The sampler parses the job's files and memory in the process that holds the job's exit status. It cannot have a
// process of its own, because Yama lets only an ancestor read the job's memory.
#pragma once

// Calls `function(context)` on a thread other than the main one, with all signals blocked. Returns false if it
// faulted, aborted or ran out of memory; the data that it was changing must then be neither used nor freed.
[[nodiscard]] bool fault_guard_call_function(void (*function)(void *), void *context);
