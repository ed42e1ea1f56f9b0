// What the sampler observed on one node. These structs are also the stored format; see docs/profile-format.md.
// Strings are indices into `strings`, where 0 is the empty string. Times are nanoseconds since the spool's origin.
#pragma once

#include "base/string_map.h"

#include <stdio.h>

constexpr uint32_t EMPTY_STACK = 0;

// A native frame has a module, and a Python frame has none.
struct sampled_frame {
    uint32_t function, file, line, module;
    uint64_t offset; // as an address in the module's ELF file
};

// A stack is the index of its innermost node. `caller` is lower than the node's own index.
struct stack_node {
    uint32_t frame, caller;
};

enum sampled_process_flag : uint32_t {
    SAMPLED_UNRECORDED = 1,     // its calls bypass the recorder: static, in Go, or observed with --pid
    SAMPLED_NO_CPU_STACKS = 2,  // the recorder's CPU timer does not run in it
    SAMPLED_NO_PERMISSION = 4,  // the kernel refused access to its system calls and memory
    SAMPLED_UNKNOWN_PYTHON = 8, // an interpreter whose frames cannot be read
    SAMPLED_JIT_CODE = 16,      // a stack ended in generated code
    SAMPLED_PYTHON = 32,
};

struct sampled_process {
    int32_t pid;
    uint32_t parent; // a lower index, or NO_INDEX
    uint32_t command, flags;
};

struct sampled_thread {
    uint32_t process, name;
    int32_t tid;
};

enum thread_state : uint8_t {
    THREAD_RUNNING,
    THREAD_IN_FILE_CALL, // blocked or on a CPU
    THREAD_IN_PAGE_FAULT,
    THREAD_SLEEPING,
    THREAD_WAITING_FOR_THREAD,
    THREAD_WAITING_FOR_CHILD,
    THREAD_WAITING_FOR_DESCRIPTOR, // a pipe, a socket or a poll
    THREAD_WAITING_FOR_OTHER,
    THREAD_STATE_COUNT,
};

// The samples of a thread are in time order, and do not overlap.
struct thread_sample {
    int64_t start_ns, ns;
    uint32_t thread, native_stack, python_stack, path;
    enum thread_state state;
    uint8_t call; // enum profile_call_type, in a file call
    uint8_t is_on_cpu, unused[5];
};

// Bytes that an unrecorded process moved.
struct sampled_transfer {
    uint32_t process, path;
    int64_t bytes[2]; // by direction
};

struct sample_set {
    struct string_map strings;
    size_t frame_count, node_count, process_count, thread_count, sample_count, transfer_count;
    struct sampled_frame *frames;
    struct stack_node *nodes;
    struct sampled_process *processes;
    struct sampled_thread *threads;
    struct thread_sample *samples;
    struct sampled_transfer *transfers;
    struct hash_index frame_index, node_index;
};

void sample_set_init(struct sample_set *set);
void sample_set_clear(struct sample_set *set);

// These return the index of an equal entry, adding one if none exists. A null `text` gives 0.
uint32_t sample_set_add_string(struct sample_set *set, const char *text);
uint32_t sample_set_add_frame(struct sample_set *set, struct sampled_frame frame);
uint32_t sample_set_add_stack(struct sample_set *set, const uint32_t *frames_from_innermost, size_t count);

// Returns null for the empty string.
static inline const char *sample_set_get_string(const struct sample_set *set, uint32_t index)
{
    return index ? set->strings.keys[index] : nullptr;
}

void sample_set_write_bytes(const struct sample_set *set, FILE *out);

// Fills the zeroed `set`, and checks every index and time in it. The caller clears it, also after a failure.
[[nodiscard]] bool sample_set_parse_bytes(struct sample_set *set, const char *data, size_t size);
