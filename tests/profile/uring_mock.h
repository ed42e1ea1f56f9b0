// The functions of liburing 2.8 and 2.9, which older headers lack.
#pragma once

#include <liburing.h>

int io_uring_resize_rings(struct io_uring *ring, struct io_uring_params *parameters);
int io_uring_submit_and_wait_min_timeout(struct io_uring *ring, struct io_uring_cqe **completion, unsigned count,
                                         struct __kernel_timespec *timeout, unsigned min_us, sigset_t *signal_mask);
int io_uring_submit_and_wait_reg(struct io_uring *ring, struct io_uring_cqe **completion, unsigned count, int index);
int io_uring_wait_cqes_min_timeout(struct io_uring *ring, struct io_uring_cqe **completion, unsigned count,
                                   struct __kernel_timespec *timeout, unsigned min_us, sigset_t *signal_mask);
