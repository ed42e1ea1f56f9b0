// The offsets that the descriptor table cannot predict: those of appends, and of descriptors with a shared position.
//
// While tracing, the kernel is asked after every such transfer. A lock keeps other recorded transfers from moving the
// position in between; the kernel serializes them anyway. Otherwise the kernel is asked less often the longer the
// prediction has been right, and never for a private descriptor.
#pragma once

#include "count.h"

// An `offset` argument that selects the descriptor's current file position.
constexpr int AT_FILE_POSITION = -1;

// Call before the transfer. If it returns a query, it has taken the lock unless `may_block` is false.
// `has_append_flag` stands for RWF_APPEND.
struct offset_query offset_prepare_query(struct descriptor_state *descriptor, int fd, bool is_write, bool uses_position,
                                         bool has_append_flag, bool may_block);

// Call after a transfer with an offset_query. Updates the descriptor, and returns the offset or UNKNOWN.
int64_t offset_finish_query(const struct recorder_call *call, long transferred);

// Makes the previously used descriptor of the same file ask the kernel on its next transfer.
void offset_switch_alias(struct descriptor_state *descriptor);

// Returns the offset of an asynchronous transfer that is about to be submitted.
int64_t offset_predict_async(struct descriptor_state *descriptor, int fd, bool is_write, int64_t offset, int64_t size,
                             bool appends, bool *extends_file);
