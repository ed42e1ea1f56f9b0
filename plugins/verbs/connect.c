// Creates a queue pair, and moves it to the ready-to-send (RTS) state.
#include "link.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

static_assert(sizeof(struct verbs_endpoint) <= sizeof(struct endpoint_address));

bool verbs_raise_memlock_error(const struct verbs_link *verbs, const char *action, struct error *err)
{
    int saved_errno = errno;
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t required_bytes = roundup(verbs->config.locked_bytes, MIB);
    if ((saved_errno == ENOMEM || saved_errno == EPERM) && limit.rlim_cur < required_bytes)
        return raise_usage_error(err,
                                 "cannot %s: the memlock limit is %s, and this needs %s; raise it with "
                                 "'ulimit -l %" PRIu64 "' or in limits.conf",
                                 action, format_bytes((double)limit.rlim_cur).text,
                                 format_bytes((double)required_bytes).text, required_bytes / KIB);
    return raise_error(err, "cannot %s on %s: %s", action, verbs->link.attributes.nic, strerror(saved_errno));
}

// Opens the device `name`, or if that is null, the first one that opens.
[[nodiscard]] static struct ibv_context *open_device(const char *name, struct error *err)
{
    struct ibv_device **devices = ibv_get_device_list(nullptr);
    if (!devices) {
        raise_usage_error(err, "libibverbs cannot list the devices: %m; is ib_uverbs loaded?");
        return nullptr;
    }
    struct ibv_context *context = nullptr;
    bool is_listed = false;
    for (struct ibv_device **device = devices; *device && !context; device++) {
        if (name && strcmp(ibv_get_device_name(*device), name) != 0)
            continue;
        is_listed = true;
        if (!(context = ibv_open_device(*device)))
            raise_usage_error(err, "cannot open %s: %m; check the permissions of /dev/infiniband",
                              ibv_get_device_name(*device));
    }
    if (!is_listed)
        raise_usage_error(err,
                          "libibverbs does not list %s; it needs the device's provider (ibverbs-providers) "
                          "and /dev/infiniband",
                          name ?: "any device");
    ibv_free_device_list(devices);
    return context;
}

bool verbs_check_available(bool, struct error *err)
{
    static bool has_opened; // this is called for every point
    struct ibv_context *context = has_opened ? nullptr : open_device(nullptr, err);
    if (context)
        ibv_close_device(context);
    return has_opened |= context != nullptr;
}

// Queries one GID at a time: ibv_query_gid_table() is limited to 64 KiB, which an HCA with many ports exceeds.
[[nodiscard]] static bool query_gids(struct verbs_link *verbs, int table_length, struct error *err)
{
    constexpr int MAX_GID_TABLE_LENGTH = UINT8_MAX + 1; // grh.sgid_index is one byte
    const struct link_config *config = &verbs->config;
    struct verbs_endpoint *local = &verbs->local;
    for (int index = 0; index < MIN(table_length, MAX_GID_TABLE_LENGTH) && local->gid_count < MAX_GIDS; index++) {
        struct ibv_gid_entry entry;
        if ((config->gid_index >= 0 && index != config->gid_index) ||
            ibv_query_gid_ex(verbs->context, config->port, index, &entry, 0) != 0)
            continue; // most entries are empty
        struct verbs_gid *gid = &local->gids[local->gid_count++];
        memcpy(&gid->address, entry.gid.raw, sizeof gid->address);
        gid->index = index;
        gid->kind = entry.gid_type == IBV_GID_TYPE_IB        ? GID_INFINIBAND
                    : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? GID_ROCE_V1
                                                             : GID_ROCE_V2;
    }
    return local->gid_count > 0 || config->gid_index < 0 ||
           raise_usage_error(err, "%s has no GID %d; 'ibv_devinfo -v' lists them", verbs->link.attributes.nic,
                             config->gid_index);
}

[[nodiscard]] static bool query_port_attributes(struct verbs_link *verbs, struct error *err)
{
    const struct link_config *config = &verbs->config;
    const char *name = verbs->link.attributes.nic;
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    if ((errno = ibv_query_device(verbs->context, &device)) ||
        (errno = ibv_query_port(verbs->context, config->port, &port)))
        return raise_error(err, "cannot query %s: %m", name);
    int mtu = 128 << port.active_mtu;
    if (config->message_size > port.max_msg_sz)
        return raise_usage_error(err, "--size %s exceeds the maximum message size of %s, which is %s",
                                 format_bytes((double)config->message_size).text, name,
                                 format_bytes(port.max_msg_sz).text);
    if (config->mtu > mtu)
        return raise_usage_error(err, "--mtu %d exceeds the active MTU of %s, which is %d", config->mtu, name, mtu);
    if (MAX(config->max_sends, config->max_receives) > device.max_qp_wr)
        return raise_usage_error(err, "the queues of %s hold at most %d work requests; reduce --window", name,
                                 device.max_qp_wr);
    verbs->local = (struct verbs_endpoint){
        .infiniband = port.link_layer != IBV_LINK_LAYER_ETHERNET,
        .needs_grh = port.flags & IBV_QPF_GRH_REQUIRED || config->gid_index >= 0,
        .lid = port.lid,
        .mtu = config->mtu > 0 ? config->mtu : mtu,
        .max_reads = MIN(MIN(device.max_qp_rd_atom, device.max_qp_init_rd_atom), UINT8_MAX),
        .initial_psn = random_get_entropy() & 0xffffff,
    };
    return query_gids(verbs, port.gid_tbl_len, err);
}

[[nodiscard]] static bool create_domain_and_completion_queue(struct verbs_link *verbs, struct error *err)
{
    const struct link_config *config = &verbs->config;
    if (!(verbs->domain = ibv_alloc_pd(verbs->context)))
        return raise_error(err, "cannot create a protection domain: %m");
    if (config->use_events && (!(verbs->completion_channel = ibv_create_comp_channel(verbs->context)) ||
                               fcntl(verbs->completion_channel->fd, F_SETFL, O_NONBLOCK) != 0))
        return raise_error(err, "cannot create a completion channel: %m");
    verbs->completion_queue = ibv_create_cq(verbs->context, config->max_sends + config->max_receives + 1, nullptr,
                                            verbs->completion_channel, 0);
    return verbs->completion_queue || verbs_raise_memlock_error(verbs, "create a completion queue", err);
}

// Unless this variable is 0 when a queue pair is created, mlx5 delivers small messages inside their completion entries,
// and the CPU copies them to the buffer. That is faster, but crashes on a GPU address.
#define SCATTER_VARIABLE "MLX5_SCATTER_TO_CQE"

// Adding a variable reallocates `environ`, so add it before two endpoint threads can read the environment concurrently.
[[gnu::constructor]] static void define_scatter_variable()
{
    setenv(SCATTER_VARIABLE, "1", 0);
}

[[nodiscard]] static struct ibv_qp *try_create_queue_pair(const struct verbs_link *verbs,
                                                          struct ibv_qp_init_attr *init_attributes)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!verbs->config.on_gpu)
        return ibv_create_qp(verbs->domain, init_attributes);
    pthread_mutex_lock(&lock);
    AUTO_FREE char *saved_value = xstrdup(getenv(SCATTER_VARIABLE) ?: "1");
    setenv(SCATTER_VARIABLE, "0", 1);
    struct ibv_qp *queue_pair = ibv_create_qp(verbs->domain, init_attributes);
    int saved_errno = errno;
    setenv(SCATTER_VARIABLE, saved_value, 1);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return queue_pair;
}

// Verbs has no query for the inline limit, so request smaller values until ibv_create_qp() succeeds.
[[nodiscard]] static bool create_queue_pair(struct verbs_link *verbs, struct error *err)
{
    constexpr int DEFAULT_INLINE_SIZE = 220; // fills a work request of four cache lines on ConnectX
    const struct link_config *config = &verbs->config;
    int requested_size = config->inline_size,
        attempted_size = requested_size >= 0 ? requested_size : DEFAULT_INLINE_SIZE;
    for (; !verbs->queue_pair; attempted_size = attempted_size * 7 / 8) {
        struct ibv_qp_init_attr init_attributes = {
            .send_cq = verbs->completion_queue,
            .recv_cq = verbs->completion_queue,
            .cap = {config->max_sends, MAX(config->max_receives, 1), 1, 1, attempted_size},
            .qp_type = IBV_QPT_RC,
        };
        verbs->queue_pair = try_create_queue_pair(verbs, &init_attributes);
        verbs->local.inline_size = (int)init_attributes.cap.max_inline_data;
        if (!verbs->queue_pair && attempted_size == 0)
            return verbs_raise_memlock_error(verbs, "create a queue pair", err);
    }
    if (requested_size > verbs->local.inline_size)
        return raise_usage_error(err, "--inline-size %d exceeds the limit of %s; use at most %d", requested_size,
                                 verbs->link.attributes.nic, verbs->local.inline_size);
    if (requested_size >= 0)
        verbs->local.inline_size = requested_size;
    verbs->local.queue_pair_number = verbs->queue_pair->qp_num;
    return true;
}

struct net_link *verbs_open_link(const struct link_config *config, struct endpoint_address *address, struct error *err)
{
    struct verbs_link *verbs = xcalloc(1, sizeof *verbs);
    *verbs = (struct verbs_link){.link.attributes = UNSET_LINK_ATTRIBUTES, .config = *config};
    snprintf(verbs->link.attributes.nic, sizeof verbs->link.attributes.nic, "%s:%d", config->nic, config->port);
    verbs->context = open_device(config->nic, err);
    if (!verbs->context || !query_port_attributes(verbs, err) || !create_domain_and_completion_queue(verbs, err) ||
        !create_queue_pair(verbs, err)) {
        verbs_close_link(&verbs->link);
        return nullptr;
    }
    memcpy(address, &verbs->local, sizeof verbs->local);
    return &verbs->link;
}

bool verbs_close_link(struct net_link *link)
{
    struct verbs_link *verbs = (struct verbs_link *)link;
    if (verbs->queue_pair)
        ibv_destroy_qp(verbs->queue_pair);
    if (verbs->completion_queue)
        ibv_destroy_cq(verbs->completion_queue);
    if (verbs->completion_channel)
        ibv_destroy_comp_channel(verbs->completion_channel);
    if (verbs->domain)
        ibv_dealloc_pd(verbs->domain);
    if (verbs->context)
        ibv_close_device(verbs->context);
    free(verbs);
    return true;
}

static struct ibv_ah_attr make_address_vector(const struct verbs_link *verbs, const struct verbs_endpoint *peer,
                                              const struct verbs_path *path)
{
    struct ibv_ah_attr address = {.dlid = peer->lid, .is_global = path->is_global, .port_num = verbs->config.port};
    if (path->is_global) {
        memcpy(address.grh.dgid.raw, &path->gids[verbs->config.is_leader]->address, sizeof address.grh.dgid);
        address.grh.sgid_index = path->gids[!verbs->config.is_leader]->index;
        address.grh.hop_limit = 64;
    }
    return address;
}

[[nodiscard]] static bool move_queue_pair_to_rts(struct verbs_link *verbs, const struct verbs_endpoint *peer,
                                                 const struct verbs_path *path)
{
    struct ibv_qp_attr attributes = {
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
        .port_num = verbs->config.port,
        .ah_attr = make_address_vector(verbs, peer, path),
        .path_mtu = (enum ibv_mtu)__builtin_ctz(path->mtu / 128),
        .dest_qp_num = peer->queue_pair_number,
        .rq_psn = peer->initial_psn,
        .sq_psn = verbs->local.initial_psn,
        .max_rd_atomic = path->max_reads,
        .max_dest_rd_atomic = path->max_reads,
        .min_rnr_timer = 1, // 10 us
        .rnr_retry = 7,     // unlimited: the caller enforces the timeout
        .timeout = 16,      // 0.27 s
        .retry_cnt = 6,     // Soft-RoCE treats 7 as unlimited
    };
    static const struct {
        enum ibv_qp_state state;
        int mask;
    } steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                          IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        attributes.qp_state = steps[i].state;
        if ((errno = ibv_modify_qp(verbs->queue_pair, &attributes, IBV_QP_STATE | steps[i].mask)))
            return false;
    }
    return true;
}

static void format_port_address(const struct verbs_endpoint *endpoint, const struct verbs_gid *gid, char *text,
                                size_t size)
{
    if (gid)
        format_ip_address(&gid->address, text, size);
    else
        snprintf(text, size, "LID %d", endpoint->lid);
}

bool verbs_connect_link(struct net_link *link, const struct endpoint_address *peer_address, struct error *err)
{
    static const char *const kinds[] = {"InfiniBand", "RoCE v1", "RoCE v2"};
    struct verbs_link *verbs = (struct verbs_link *)link;
    struct link_attributes *attributes = &link->attributes;
    bool is_leader = verbs->config.is_leader;
    struct verbs_endpoint peer;
    struct verbs_path path;
    memcpy(&peer, peer_address, sizeof peer);
    if (!verbs_choose_path(is_leader ? &verbs->local : &peer, is_leader ? &peer : &verbs->local, &path, err))
        return false;
    const struct verbs_gid *gid = path.gids[!is_leader];
    char target[sizeof attributes->address];
    format_port_address(&verbs->local, gid, attributes->address, sizeof attributes->address);
    format_port_address(&peer, path.gids[is_leader], target, sizeof target);
    if (!move_queue_pair_to_rts(verbs, &peer, &path))
        return raise_error(err, "%s (%s) has no route to %s: %m; select ports on the same network with --nic",
                           attributes->nic, attributes->address, target);
    snprintf(attributes->kind, sizeof attributes->kind, "%s", kinds[gid ? gid->kind : GID_INFINIBAND]);
    attributes->gid_index = gid ? gid->index : -1;
    attributes->mtu = path.mtu;
    attributes->inline_size = path.inline_size;
    attributes->writes_in_order = ibv_query_qp_data_in_order(verbs->queue_pair, IBV_WR_RDMA_WRITE, 0) == 1;
    return true;
}
