// Each case asynchronously writes 16 blocks to "out" and then submits reads for 17.
#include "cases.h"

#include <aio.h>
#include <libaio.h>
#include <liburing.h>
#include <sys/syscall.h>

constexpr int BLOCK_BYTES = 4096;
constexpr int BLOCK_COUNT = 16;

static char data[BLOCK_COUNT + 1][BLOCK_BYTES];

static void use_posix_aio()
{
    int fd = create_file("out");
    struct aiocb blocks[BLOCK_COUNT + 1], *list[BLOCK_COUNT + 1];
    for (off_t i = 0; i <= BLOCK_COUNT; i++) {
        blocks[i] = (struct aiocb){.aio_fildes = fd,

                                   .aio_buf = data[i],
                                   .aio_nbytes = BLOCK_BYTES,
                                   .aio_offset = i * BLOCK_BYTES};
        list[i] = &blocks[i];
        assert_true(i == BLOCK_COUNT || !aio_write(&blocks[i]));
    }
    for (int i = 0; i < BLOCK_COUNT; i++)
        assert_true(!aio_suspend((const struct aiocb **)&list[i], 1, nullptr) && aio_return(list[i]) == BLOCK_BYTES);
    for (int i = 0; i <= BLOCK_COUNT; i++)
        blocks[i].aio_lio_opcode = LIO_READ;
    assert_true(!lio_listio(LIO_WAIT, list, BLOCK_COUNT + 1, nullptr));
}

static void use_libaio()
{
    int fd = create_file("out");
    io_context_t context = 0;
    struct iocb blocks[BLOCK_COUNT + 1], *list[BLOCK_COUNT + 1];
    struct io_event events[BLOCK_COUNT + 1];
    assert_true(!io_setup(32, &context));
    for (int count = BLOCK_COUNT; count <= BLOCK_COUNT + 1; count++) {
        for (off_t i = 0; i < count; i++)
            (count == BLOCK_COUNT ? io_prep_pwrite : io_prep_pread)(list[i] = &blocks[i], fd, data[i], BLOCK_BYTES,
                                                                    i * BLOCK_BYTES);
        assert_true(io_submit(context, count, list) == count);
        assert_true(io_getevents(context, count, count, events, nullptr) == count);
    }
}

// The requests have no distinct user_data, and the ring is never closed.
static void transfer_with_io_uring(bool registered)
{
    static struct io_uring ring;
    int fd = create_file("out");
    assert_true(!io_uring_queue_init(32, &ring, 0));
    assert_true(!registered || (!io_uring_register_files(&ring, &fd, 1) && !close(fd)));
    for (int count = BLOCK_COUNT; count <= BLOCK_COUNT + 1; count++) {
        for (off_t i = 0; i < count; i++) {
            struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
            io_uring_prep_rw(count == BLOCK_COUNT ? IORING_OP_WRITE : IORING_OP_READ, entry, registered ? 0 : fd,
                             data[i], BLOCK_BYTES, i * BLOCK_BYTES);
            io_uring_sqe_set_flags(entry, registered ? IOSQE_FIXED_FILE : 0);
        }
        assert_true(io_uring_submit(&ring) == count);
        for (int i = 0; i < count; i++) {
            struct io_uring_cqe *completion;
            assert_true(!io_uring_wait_cqe(&ring, &completion) && completion->res >= 0);
            io_uring_cqe_seen(&ring, completion);
        }
    }
}

static void use_liburing()
{
    transfer_with_io_uring(false);
}

static void use_liburing_registered()
{
    transfer_with_io_uring(true);
}

static void set_up_raw_io_uring()
{
    assert_true(syscall(SYS_io_uring_setup, 8, &(struct io_uring_params){}) >= 0);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(use_posix_aio),           CASE(use_libaio),          CASE(use_liburing),
        CASE(use_liburing_registered), CASE(set_up_raw_io_uring), {0},
    };
    return run_case(cases, argc > 1 ? argv[1] : nullptr);
}
