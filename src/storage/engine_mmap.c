// Copies to and from a shared mapping of the file.
#include "storage/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

// A full disk, an I/O error or a truncated file raises SIGBUS in the copying thread. Non-null during a copy.
static thread_local sigjmp_buf *volatile sigbus_jump_target;

static void handle_sigbus(int signal_number)
{
    if (sigbus_jump_target)
        siglongjmp(*sigbus_jump_target, 1);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

[[nodiscard]] static bool mmap_map_file(struct io_channel *channel, struct error *err)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = handle_sigbus, .sa_flags = SA_NODEFER}, nullptr);
    int protection = channel->config->is_read_only ? PROT_READ : PROT_READ | PROT_WRITE;
    char **map = channel->state;
    *map = mmap(nullptr, channel->geometry->end, protection, MAP_SHARED, channel->fd, 0);
    if (*map == MAP_FAILED)
        return raise_error(err, "%m");
    madvise(*map, channel->geometry->end, channel->config->is_scattered ? MADV_RANDOM : MADV_SEQUENTIAL);
    return true;
}

[[nodiscard]] static bool mmap_unmap_file(struct io_channel *channel, struct error *err)
{
    return munmap(*(char **)channel->state, channel->geometry->end) == 0 || raise_error(err, "%m");
}

// One large memcpy may run backward, which defeats readahead: each page fault then reads a single page.
static void copy_in_ascending_order(char *destination, const char *source, size_t size)
{
    constexpr size_t CHUNK_SIZE = 16384;
    for (size_t offset = 0; offset < size; offset += CHUNK_SIZE)
        memcpy(destination + offset, source + offset, MIN(size - offset, CHUNK_SIZE));
}

[[nodiscard]] static ssize_t mmap_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                   struct error *err)
{
    sigjmp_buf jump_buffer;
    if (sigsetjmp(jump_buffer, 0) != 0) {
        sigbus_jump_target = nullptr;
        // The signal carries no errno, so repeat the allocation that the page fault may have attempted.
        if (request->write &&
            fallocate(channel->fd, FALLOC_FL_KEEP_SIZE, (off_t)request->offset, (off_t)request->size) != 0 &&
            (errno == ENOSPC || errno == EDQUOT))
            raise_error(err, "%m");
        else
            raise_error(err, "bus error (SIGBUS): no space is left, the device failed or the file was truncated");
        return -1;
    }
    char *address = *(char **)channel->state + request->offset;
    sigbus_jump_target = &jump_buffer;
    atomic_signal_fence(memory_order_seq_cst);
    copy_in_ascending_order(request->write ? address : request->data, request->write ? request->data : address,
                            request->size);
    atomic_signal_fence(memory_order_seq_cst);
    sigbus_jump_target = nullptr;
    return (ssize_t)request->size;
}

const struct engine mmap_engine = {
    .capabilities = ENGINE_FIXED_FILE_SIZE,
    .state_size = sizeof(char *),
    .open = mmap_map_file,
    .close = mmap_unmap_file,
    .transfer = mmap_transfer_request,
};
