// The MPI transport, on the communicator of the two endpoints.
#include "net/transport.h"

#include "base/memory.h"
#include "base/units.h"
#include "communicator.h"
#include "machine/plugin.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#if __has_include(<mpi-ext.h>) && defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

constexpr int MESSAGE_TAG = 1;

// A ring of requests, which are tested in order.
struct mpi_request_ring {
    MPI_Request *ring;
    int capacity, oldest, count;
};

struct mpi_link {
    struct net_link link;
    MPI_Comm communicator;
    int peer_rank;
    int sync_interval, sends_since_sync; // every sync_interval-th send uses MPI_Issend; 0 disables this
    struct mpi_request_ring sends, receives;
};

// An MPI that is not GPU-aware dereferences a GPU address on the host, and crashes.
static bool is_mpi_gpu_aware()
{
    bool is_gpu_aware = false;
    (void)parse_boolean(getenv("IOHOP_MPI_GPU_AWARE") ?: "no", &is_gpu_aware, IGNORE_ERROR); // invalid means no
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
    is_gpu_aware |= MPIX_Query_cuda_support();
#endif
#if defined(MPIX_ROCM_AWARE_SUPPORT) && MPIX_ROCM_AWARE_SUPPORT
    is_gpu_aware |= MPIX_Query_rocm_support();
#endif
#ifdef MPIX_GPU_SUPPORT_HIP
    is_gpu_aware |= MPIX_Query_cuda_support() || MPIX_Query_hip_support();
#endif
    return is_gpu_aware;
}

[[nodiscard]] static bool mpi_check_available(bool gpu, struct error *err)
{
    return !gpu || is_mpi_gpu_aware() ||
           raise_usage_error(err,
                             "this MPI library does not report support for GPU memory; use a GPU-aware MPI, or set "
                             "IOHOP_MPI_GPU_AWARE=1 if this one is GPU-aware");
}

[[nodiscard]] static struct net_link *mpi_open_link(const struct link_config *config, struct endpoint_address *,
                                                    struct error *err)
{
    if (config->message_size > INT_MAX) {
        raise_usage_error(err, "an MPI message must be smaller than 2 GiB; reduce --size");
        return nullptr;
    }
    struct mpi_link *mpi = xcalloc(1, sizeof *mpi);
    *mpi = (struct mpi_link){
        .link.attributes = UNSET_LINK_ATTRIBUTES,
        .communicator = MPI_Comm_f2c(config->communicator),
        .peer_rank = config->is_leader,
        // Eager sends complete immediately, so without synchronous sends the receiver's queue would exceed the window.
        .sync_interval = config->streaming ? howmany(config->max_sends, 2) : 0,
        .sends = {xcalloc(config->max_sends, sizeof(MPI_Request)), config->max_sends},
        .receives = {xcalloc(config->max_receives, sizeof(MPI_Request)), config->max_receives},
    };
    snprintf(mpi->link.attributes.kind, sizeof mpi->link.attributes.kind, "MPI (%s)", IOHOP_MPI_NAME);
    return &mpi->link;
}

static inline MPI_Request *push_request(struct mpi_request_ring *requests)
{
    int index = requests->oldest + requests->count++;
    return &requests->ring[index < requests->capacity ? index : index - requests->capacity];
}

static inline void pop_request(struct mpi_request_ring *requests)
{
    requests->oldest = requests->oldest + 1 < requests->capacity ? requests->oldest + 1 : 0;
    requests->count--;
}

static inline bool pop_completed_request(struct mpi_request_ring *requests)
{
    int completed = 0;
    if (requests->count > 0)
        MPI_Test(&requests->ring[requests->oldest], &completed, MPI_STATUS_IGNORE);
    if (completed)
        pop_request(requests);
    return completed;
}

static bool mpi_close_link(struct net_link *link)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    bool is_drained = mpi->sends.count == 0;
    for (int i = 0; i < mpi->receives.count; i++)
        MPI_Cancel(&mpi->receives.ring[(mpi->receives.oldest + i) % mpi->receives.capacity]);
    while (pop_completed_request(&mpi->receives))
        continue;
    is_drained &= mpi->receives.count == 0;
    free(mpi->sends.ring);
    free(mpi->receives.ring);
    free(mpi);
    return is_drained;
}

[[nodiscard]] static bool mpi_post_receive(struct net_link *link, char *data, size_t size, uint32_t, struct error *)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    MPI_Irecv(data, (int)size, MPI_BYTE, mpi->peer_rank, MESSAGE_TAG, mpi->communicator, push_request(&mpi->receives));
    return true;
}

[[nodiscard]] static bool mpi_post_send(struct net_link *link, const struct net_transfer *transfer, struct error *)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    bool is_synchronous = mpi->sync_interval && ++mpi->sends_since_sync == mpi->sync_interval;
    if (is_synchronous)
        mpi->sends_since_sync = 0;
    (is_synchronous ? MPI_Issend : MPI_Isend)(transfer->data, (int)transfer->size, MPI_BYTE, mpi->peer_rank,
                                              MESSAGE_TAG, mpi->communicator, push_request(&mpi->sends));
    return true;
}

// A ping-pong expects one message at a time; testing for a second one would delay the reply.
[[nodiscard]] static bool mpi_poll_link(struct net_link *link, struct error *)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    while (pop_completed_request(&mpi->sends))
        link->completed_count++;
    while (pop_completed_request(&mpi->receives)) {
        link->received_count++;
        if (!mpi->sync_interval)
            break;
    }
    link->progress_count = link->completed_count + link->received_count;
    return true;
}

// Open MPI's MPI_Wait reports a completed receive 12 ns sooner than its MPI_Test.
[[nodiscard]] static bool mpi_wait_receive(struct net_link *link, struct error *)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    while (pop_completed_request(&mpi->sends))
        link->completed_count++;
    // NOLINTNEXTLINE(*MPI-Checker): mpi_post_receive() created the request
    MPI_Wait(&mpi->receives.ring[mpi->receives.oldest], MPI_STATUS_IGNORE);
    pop_request(&mpi->receives);
    link->progress_count = link->completed_count + ++link->received_count;
    return true;
}

PLUGIN_EXPORT const struct transport iohop_transport_mpi = {
    .check_available = mpi_check_available,
    .open = mpi_open_link,
    .close = mpi_close_link,
    .post_receive = mpi_post_receive,
    .post_transfer = mpi_post_send,
    .poll = mpi_poll_link,
    .wait_receive = mpi_wait_receive,
};
