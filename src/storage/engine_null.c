// Transfers no data, so it measures the maximum request rate of iohop itself.
#include "storage/engine.h"

[[nodiscard]] static ssize_t null_transfer_request(struct io_channel *, const struct io_request *request,
                                                   struct error *)
{
    return (ssize_t)request->size;
}

const struct engine null_engine = {.capabilities = ENGINE_NO_FILE, .transfer = null_transfer_request};
