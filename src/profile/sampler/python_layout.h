// Where a CPython process keeps its threads, frames and code objects. None of this is a public interface before 3.13,
// and from then on the table that describes it changes with each minor version.
#pragma once

#include "profile/sampler/address_space.h"

// Offsets in bytes, each within the struct that its prefix names.
struct python_offsets {
    uint16_t runtime_interpreters, interpreter_threads, thread_next, thread_id, thread_frame;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner;
    uint16_t code_file, code_name, code_line_table, code_first_line, code_instructions;
    uint16_t bytes_size, bytes_data, string_length, string_state, string_ascii_data;
};

struct python_layout {
    uint64_t runtime;      // the address of _PyRuntime, or 0 if the process has no interpreter
    uint64_t runtime_code; // an address in the interpreter's code, which an exec unmaps
    int minor_version;     // 0 if the version is not supported
    bool is_free_threaded;
    struct python_offsets offsets;
    uint16_t cframe_frame; // in 3.11 and 3.12, `thread_frame` points to a _PyCFrame
};

constexpr int MAX_PYTHON_OFFSET = 1024; // of any member in a frame or code object

struct python_layout python_find_layout(pid_t pid, const struct address_space *space);

// Returns the line of the instruction at byte `offset`, given the code object's line table.
int python_decode_line(int minor_version, const uint8_t *table, size_t size, int first_line, int64_t offset);
