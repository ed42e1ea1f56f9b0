// A mock of the calls of liburing 2.8 and 2.9 on a ring in anonymous memory, which needs no kernel support. Every
// request completes with half of its size. As in liburing, a resize unmaps the queues and keeps their heads and tails.
#include "uring_mock.h"

#include <sys/mman.h>

constexpr int ENTRY_COUNT = 16;

struct mock_queues {
    unsigned mask, completion_tail;
    struct io_uring_sqe requests[ENTRY_COUNT];
    struct io_uring_cqe completions[ENTRY_COUNT];
};

int io_uring_resize_rings(struct io_uring *ring, struct io_uring_params *)
{
    struct mock_queues *old_queues = ring->cq.ring_ptr;
    struct mock_queues *queues =
        mmap(nullptr, sizeof *queues, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *queues = old_queues ? *old_queues : (struct mock_queues){ENTRY_COUNT - 1};
    ring->cq.ring_ptr = queues;
    ring->sq.kring_mask = ring->cq.kring_mask = &queues->mask;
    ring->sq.sqes = queues->requests;
    ring->cq.ktail = &queues->completion_tail;
    ring->cq.cqes = queues->completions;
    return old_queues ? mprotect(old_queues, sizeof *queues, PROT_NONE) : 0; // munmap() would let the address be reused
}

static int complete_requests(struct io_uring *ring, unsigned count)
{
    for (; count && *ring->cq.ktail < ring->sq.sqe_head; count--, ++*ring->cq.ktail) {
        const struct io_uring_sqe *request = &ring->sq.sqes[*ring->cq.ktail];
        ring->cq.cqes[*ring->cq.ktail].user_data = request->user_data;
        ring->cq.cqes[*ring->cq.ktail].res = (int)((const struct iovec *)request->addr)->iov_len / 2;
    }
    return 0;
}

int io_uring_register_files(struct io_uring *, const int *, unsigned)
{
    return 0;
}

int io_uring_submit_and_wait_min_timeout(struct io_uring *ring, struct io_uring_cqe **, unsigned count,
                                         struct __kernel_timespec *, unsigned, sigset_t *)
{
    ring->sq.sqe_head = ring->sq.sqe_tail;
    return complete_requests(ring, count);
}

int io_uring_submit_and_wait_reg(struct io_uring *ring, struct io_uring_cqe **, unsigned count, int)
{
    ring->sq.sqe_head = ring->sq.sqe_tail;
    return complete_requests(ring, count);
}

int io_uring_wait_cqes_min_timeout(struct io_uring *ring, struct io_uring_cqe **, unsigned count,
                                   struct __kernel_timespec *, unsigned, sigset_t *)
{
    return complete_requests(ring, count);
}
