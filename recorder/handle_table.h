// A process-wide, lock-free hash table for state that spans calls and threads: requests in flight, and the files that
// other libraries' handles refer to.
#pragma once

#include "count.h"

struct async_request {
    struct recorder_call call;
    int64_t offset, size;
    bool appends, kernel_counts;
};

// An MPI or cuFile handle, or a file registered with a ring.
struct library_handle {
    struct recorder_file *file;
    int64_t etype_size;  // of the MPI file view, or 0 if that is empty
    int64_t known_size;  // a lower bound of the file's size
    uintptr_t byte_type; // MPI_BYTE
    bool is_root_rank;   // rank 0 of the communicator that opened the file
};

// An io_uring completion queue, which the recorder reads without consuming its entries.
struct uring_completion_queue {
    uint64_t id; // the owner of the ring's requests and registered files; unchanged when the ring is resized
    const unsigned *tail;
    const void *entries;
    unsigned mask, stride, reaped_count;
    bool in_user_memory; // allocated by the program, so possibly freed before exit
};

enum handle_table_kind : uint8_t { ITEM_REQUEST = 1, ITEM_HANDLE, ITEM_COMPLETIONS };

union handle_table_item {
    struct async_request request;
    struct library_handle handle;
    struct uring_completion_queue completions;
};

struct handle_table_key {
    enum handle_table_kind kind;
    uint64_t owner, token;
};

// Duplicate keys are allowed. Returns false if no slot is free.
[[nodiscard]] bool handle_table_add_item(struct handle_table_key key, const union handle_table_item *item);

// Returns the next item with `key` after `previous`, or the first if `previous` is null.
union handle_table_item *handle_table_find_item(struct handle_table_key key, const union handle_table_item *previous);

// Returns the next item of `kind` after `previous`, with any key.
union handle_table_item *handle_table_find_next_of_kind(enum handle_table_kind kind,
                                                        const union handle_table_item *previous);

// Moves `item` into `copy` and frees its slot. Returns false if another thread removed it first.
bool handle_table_extract_item(union handle_table_item *item, union handle_table_item *copy);

void handle_table_remove_item(struct handle_table_key key);

// Replaces any handle stored under `owner` and `token`. A `handle` without a file only removes it.
void handle_table_set_handle(uint64_t owner, uint64_t token, struct library_handle handle);
struct library_handle *handle_table_find_handle(uint64_t owner, uint64_t token);

// Call in the child after a fork.
void handle_table_clear_items();
