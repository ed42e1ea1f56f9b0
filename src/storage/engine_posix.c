// pread and pwrite.
#include "storage/engine.h"

#include <unistd.h>

[[nodiscard]] static ssize_t posix_transfer_request(struct io_channel *channel, const struct io_request *request,
                                                    struct error *err)
{
    ssize_t transferred = request->write ? pwrite(channel->fd, request->data, request->size, (off_t)request->offset)
                                         : pread(channel->fd, request->data, request->size, (off_t)request->offset);
    if (transferred < 0)
        raise_error(err, "%m");
    return transferred;
}

const struct engine posix_engine = {.capabilities = ENGINE_DIRECT, .transfer = posix_transfer_request};
