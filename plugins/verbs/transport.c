// The InfiniBand and RoCE transport: memory registration and the data path.
#include "link.h"

#include "base/memory.h"
#include "machine/plugin.h"

PLUGIN_DECLARE();

[[nodiscard]] static bool verbs_register_region(struct net_link *link, struct net_region *region, struct error *err)
{
    struct verbs_link *verbs = (struct verbs_link *)link;
    // PCIe needs relaxed ordering for its full bandwidth, but a ping-pong may poll memory and so needs ordered writes.
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                 (verbs->config.streaming ? IBV_ACCESS_RELAXED_ORDERING : 0);
    struct ibv_mr *registration = nullptr;
    if (region->on_gpu && region->dmabuf_fd >= 0)
        registration = ibv_reg_dmabuf_mr(verbs->domain, region->dmabuf_offset, region->size, (uintptr_t)region->data,
                                         region->dmabuf_fd, access);
    if (region->on_gpu && verbs->config.on_gpu)
        link->attributes.gpu_route = registration ? "dmabuf" : "peer memory";
    registration = registration ?: ibv_reg_mr(verbs->domain, region->data, region->size, access);
    if (!registration && region->on_gpu && verbs->config.on_gpu)
        return raise_usage_error(err,
                                 "%s cannot register GPU memory, as a dmabuf or as peer memory: %m; it needs "
                                 "GPUDirect RDMA (the open NVIDIA driver, or the nvidia-peermem module)",
                                 link->attributes.nic);
    if (!registration)
        return verbs_raise_memlock_error(verbs, "register memory", err);
    region->handle = registration;
    region->local_key = registration->lkey;
    region->remote_key = registration->rkey;
    return true;
}

static void verbs_release_region(struct net_region *region)
{
    ibv_dereg_mr(region->handle);
}

[[nodiscard]] static bool verbs_post_receive(struct net_link *link, char *data, size_t size, uint32_t key,
                                             struct error *err)
{
    struct ibv_sge buffer = {(uintptr_t)data, size, key};
    struct ibv_recv_wr request = {(uintptr_t)data, .sg_list = &buffer, .num_sge = 1}, *rejected;
    int error_number = ibv_post_recv(((struct verbs_link *)link)->queue_pair, &request, &rejected);
    return error_number == 0 ||
           raise_error(err, "cannot post a receive on %s: %s", link->attributes.nic, strerror(error_number));
}

[[nodiscard]] static bool verbs_post_transfer(struct net_link *link, const struct net_transfer *transfer,
                                              struct error *err)
{
    static const enum ibv_wr_opcode opcodes[] = {
        [VERB_SEND] = IBV_WR_SEND,
        [VERB_WRITE] = IBV_WR_RDMA_WRITE,
        [VERB_WRITE_IMMEDIATE] = IBV_WR_RDMA_WRITE_WITH_IMM,
        [VERB_READ] = IBV_WR_RDMA_READ,
    };
    struct verbs_link *verbs = (struct verbs_link *)link;
    bool is_inline =
        transfer->size <= (size_t)link->attributes.inline_size && transfer->verb != VERB_READ && !transfer->on_gpu;
    struct ibv_sge buffer = {(uintptr_t)transfer->data, transfer->size, transfer->local_key};
    struct ibv_send_wr *rejected,
        request = {
            .wr_id = ++verbs->posted_count,
            .sg_list = &buffer,
            .num_sge = 1,
            .opcode = opcodes[transfer->verb],
            .send_flags = (transfer->signaled ? IBV_SEND_SIGNALED : 0) | (is_inline ? IBV_SEND_INLINE : 0),
            .imm_data = htonl(transfer->immediate),
            .wr.rdma = {transfer->remote.address, transfer->remote.key},
        };
    int error_number = ibv_post_send(verbs->queue_pair, &request, &rejected);
    return error_number == 0 ||
           raise_error(err, "cannot post a transfer on %s: %s", link->attributes.nic, strerror(error_number));
}

[[nodiscard]] static bool verbs_poll_link(struct net_link *link, struct error *err)
{
    struct ibv_wc batch[16];
    int count = ibv_poll_cq(((struct verbs_link *)link)->completion_queue, COUNT_OF(batch), batch);
    if (count < 0)
        return raise_error(err, "cannot poll the completion queue of %s", link->attributes.nic);
    for (const struct ibv_wc *completion = batch; completion < batch + count; completion++) {
        if (completion->status != IBV_WC_SUCCESS)
            return raise_error(err, "a transfer on %s failed: %s%s", link->attributes.nic,
                               ibv_wc_status_str(completion->status),
                               completion->status == IBV_WC_RETRY_EXC_ERR
                                   ? "; it received no acknowledgement: the peer is down, or the link drops all packets"
                                   : "");
        if (completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
            *(uint32_t *)(uintptr_t)completion->wr_id = ntohl(completion->imm_data);
        if (completion->opcode & IBV_WC_RECV)
            link->received_count++;
        else
            link->completed_count = completion->wr_id;
    }
    link->progress_count += count;
    return true;
}

[[nodiscard]] static bool verbs_arm_events(struct net_link *link, struct pollfd *event_fd, struct error *err)
{
    struct verbs_link *verbs = (struct verbs_link *)link;
    struct ibv_cq *queue;
    for (void *context; ibv_get_cq_event(verbs->completion_channel, &queue, &context) == 0;)
        ibv_ack_cq_events(queue, 1);
    *event_fd = (struct pollfd){verbs->completion_channel->fd, POLLIN};
    int error_number = ibv_req_notify_cq(verbs->completion_queue, 0);
    return error_number == 0 || raise_error(err, "cannot request completion events from %s: %s", link->attributes.nic,
                                            strerror(error_number));
}

PLUGIN_EXPORT const struct transport iohop_transport_verbs = {
    .check_available = verbs_check_available,
    .open = verbs_open_link,
    .connect = verbs_connect_link,
    .close = verbs_close_link,
    .register_region = verbs_register_region,
    .release_region = verbs_release_region,
    .post_receive = verbs_post_receive,
    .post_transfer = verbs_post_transfer,
    .poll = verbs_poll_link,
    .arm_events = verbs_arm_events,
};
