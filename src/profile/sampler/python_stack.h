// Reads the Python frames of a thread from outside its process. The interpreter keeps running, so any value may be torn
// or stale; that can spoil a sample, but not affect the program.
#pragma once

#include "profile/sampler/python_layout.h"

// Zero-initialize all but `pid` and `layout`.
struct python_reader {
    pid_t pid;
    struct python_layout layout;
    struct hash_index location_index;
    size_t location_count;
    struct python_location *locations;
};

// Returns the address of the state of thread `tid`, or 0 if it has none.
uint64_t python_find_thread_state(const struct python_reader *reader, pid_t tid);

// Returns the stack's index in `set`.
uint32_t python_read_stack(struct python_reader *reader, uint64_t thread_state, struct sample_set *set);

void python_clear_reader(struct python_reader *reader);
