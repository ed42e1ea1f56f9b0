// Resizes a ring of uring_mock.c while a write of a registered file is in flight, and then reads that file.
#include "cases.h"
#include "uring_mock.h"

constexpr int OPCODE_READV_FIXED = 60;
constexpr int OPCODE_WRITEV_FIXED = 61;

static void queue_request(struct io_uring *ring, int opcode, const struct iovec *buffer)
{
    struct io_uring_sqe *request = &ring->sq.sqes[ring->sq.sqe_tail++];
    io_uring_prep_rw(opcode, request, 0, buffer, 1, 0);
    request->flags = IOSQE_FIXED_FILE;
    request->user_data = opcode;
}

int main()
{
    static struct io_uring ring;
    static char data[4000];
    const struct iovec written = {data, 4000}, requested = {data, 600};
    int fd = create_file("out");
    assert_true(!io_uring_resize_rings(&ring, nullptr) && !io_uring_register_files(&ring, &fd, 1));
    queue_request(&ring, OPCODE_WRITEV_FIXED, &written);
    assert_true(!io_uring_submit_and_wait_min_timeout(&ring, nullptr, 0, nullptr, 0, nullptr));
    assert_true(!io_uring_resize_rings(&ring, nullptr));
    queue_request(&ring, OPCODE_READV_FIXED, &requested);
    assert_true(!io_uring_submit_and_wait_reg(&ring, nullptr, 0, 0));
    assert_true(!io_uring_wait_cqes_min_timeout(&ring, nullptr, 2, nullptr, 0, nullptr));
}
