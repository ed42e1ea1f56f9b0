// Asynchronous requests. Each is counted when its completion is observed, with the bytes actually transferred.
#pragma once

#include "call.h"
#include "handle_table.h"

#include <sys/uio.h>

// Describes a request on `fd` that is about to be submitted. `offset` may be AT_FILE_POSITION.
struct async_request async_prepare_request(enum spool_operation operation, int fd, int64_t offset, int64_t size,
                                           unsigned options, struct caller_frame caller);

// Tracks `request` until async_end_request() is called with the same `owner` and `token`, which need not be unique.
void async_begin_request(uint64_t owner, uint64_t token, struct async_request request);

// `result` is the number of bytes transferred, or negative on failure.
void async_end_request(uint64_t owner, uint64_t token, int64_t result);

// Call before reusing `token`: a pending request with that token completed unobserved, and counts with its full size.
void async_assume_request_completed(uint64_t owner, uint64_t token);

// Removes, without counting it, a request whose submission was rejected.
void async_discard_request(uint64_t owner, uint64_t token);

// At exit: reaps the rings, then counts all requests still in flight with their full size.
void async_complete_pending_requests();

// Counts the completions posted to `ring` since the previous call.
void async_reap_ring_completions(struct uring_completion_queue *ring);

// Sets PROCESS_RAW_RING, so that the reader reports the requests that cannot be recorded.
void async_flag_raw_ring();

int64_t async_sum_iovec_sizes(const struct iovec *iov, uint64_t count);
