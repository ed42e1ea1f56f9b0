// The protocols and payload verification, over a mock link with random delays and injected faults.
#include "unit.h"

#include "net/channel.h"
#include "net/param_defaults.h"

constexpr int MAX_QUEUE_DEPTH = 2048;
enum injected_link_fault { NO_FAULT, FLIP_BYTE, STALE_BODY, STALE_TAIL, STALE_MESSAGE };

struct mock_link {
    struct net_link link;
    struct mock_link *peer;
    struct channel_depths depths;
    struct net_transfer transfers[MAX_QUEUE_DEPTH];
    char *receives[MAX_QUEUE_DEPTH];
    uint64_t posted_count, delivered_count, acknowledged_count, receives_posted, receives_filled;
    int region_count;
};

static struct mock_link mock_links[2];
static struct net_channel channels[2];
static uint64_t seed = 5;
static enum injected_link_fault injected_fault;

[[nodiscard]] static bool mock_register_region(struct net_link *link, struct net_region *region, struct error *)
{
    region->handle = link;
    ((struct mock_link *)link)->region_count++;
    return true;
}

static void mock_release_region(struct net_region *region)
{
    ((struct mock_link *)region->handle)->region_count--;
}

static bool mock_close_link(struct net_link *link)
{
    assert_int_equal(((struct mock_link *)link)->region_count, 0);
    return true;
}

[[nodiscard]] static bool mock_post_receive(struct net_link *link, char *data, [[maybe_unused]] size_t size,
                                            [[maybe_unused]] uint32_t key, struct error *)
{
    struct mock_link *mock = (struct mock_link *)link;
    mock->receives[mock->receives_posted++ % MAX_QUEUE_DEPTH] = data;
    assert_true(mock->receives_posted - link->received_count <= mock->depths.receives);
    return true;
}

[[nodiscard]] static bool mock_post_transfer(struct net_link *link, const struct net_transfer *transfer, struct error *)
{
    struct mock_link *mock = (struct mock_link *)link;
    mock->transfers[mock->posted_count++ % MAX_QUEUE_DEPTH] = *transfer;
    assert_true(mock->posted_count - link->completed_count <= mock->depths.sends);
    return true;
}

static void copy_with_fault(char *destination, const char *source, size_t size)
{
    enum injected_link_fault active_fault = size == channels->payload.size ? injected_fault : NO_FAULT;
    if (active_fault != STALE_MESSAGE)
        memcpy(destination, source, active_fault == STALE_BODY ? 8 : active_fault == STALE_TAIL ? size - 8 : size);
    if (active_fault == STALE_BODY)
        memcpy(destination + size - 8, source + size - 8, 8);
    if (active_fault == FLIP_BYTE)
        destination[size / 2] ^= 4;
}

// As on a real link, an RDMA write with immediate places its data even while no receive is posted.
static void deliver_next_transfer(struct mock_link *mock)
{
    const struct net_transfer *transfer = &mock->transfers[mock->delivered_count % MAX_QUEUE_DEPTH];
    struct mock_link *peer = mock->peer;
    char *remote = (char *)(uintptr_t)transfer->remote.address;
    if (transfer->verb == VERB_READ)
        copy_with_fault(transfer->data, remote, transfer->size);
    else if (transfer->verb != VERB_SEND)
        copy_with_fault(remote, transfer->data, transfer->size);
    if (transfer->verb == VERB_SEND || transfer->verb == VERB_WRITE_IMMEDIATE) {
        if (peer->receives_filled == peer->receives_posted)
            return;
        char *buffer = peer->receives[peer->receives_filled++ % MAX_QUEUE_DEPTH];
        if (transfer->verb == VERB_SEND)
            copy_with_fault(buffer, transfer->data, transfer->size);
        else
            memcpy(buffer, &transfer->immediate, sizeof transfer->immediate);
    }
    mock->delivered_count++;
}

[[nodiscard]] static bool mock_poll_link(struct net_link *link, struct error *)
{
    struct mock_link *mock = (struct mock_link *)link;
    for (uint64_t n = random_next_below(&seed, 4); n > 0 && mock->delivered_count < mock->posted_count; n--)
        deliver_next_transfer(mock);
    for (uint64_t n = random_next_below(&seed, 3); n > 0 && mock->acknowledged_count < mock->delivered_count; n--)
        if (mock->transfers[mock->acknowledged_count++ % MAX_QUEUE_DEPTH].signaled)
            link->completed_count = mock->acknowledged_count;
    link->received_count += random_next_below(&seed, mock->receives_filled - link->received_count + 1);
    link->progress_count = link->completed_count + link->received_count;
    return true;
}

static const struct transport mock_transport = {.close = mock_close_link,
                                                .register_region = mock_register_region,
                                                .release_region = mock_release_region,
                                                .post_receive = mock_post_receive,
                                                .post_transfer = mock_post_transfer,
                                                .poll = mock_poll_link};

static struct net_params make_net_params(enum protocol_id protocol, enum net_mode mode, int64_t size)
{
    return (struct net_params){.measure = {.repeat = UNSET},
                               .transport = TRANSPORT_VERBS,
                               .mode = mode,
                               .protocol = protocol,
                               .mtu = UNSET,
                               .window = UNSET,
                               .signal_every = UNSET,
                               .size = size};
}

static void open_channels(struct net_params *params)
{
    struct error err;
    assert_true(net_resolve_params(params, &err));
    for (int i = 0; i < 2; i++) {
        channel_init_state(&channels[i], params, &net_protocols[params->protocol], &mock_transport, i == 0);
        mock_links[i] = (struct mock_link){.peer = &mock_links[!i], .depths = channels[i].depths};
        channels[i].link = &mock_links[i].link;
        assert_true(channel_allocate_buffers(&channels[i], nullptr, &err));
    }
    for (int i = 0; i < 2; i++)
        channels[i].peer_region.address = (uintptr_t)channels[!i].payload.send_ring.data;
}

static void close_channels()
{
    channel_close(&channels[0]);
    channel_close(&channels[1]);
}

// A random bias lets one endpoint run far more often than the other.
[[nodiscard]] static bool run_sample(uint64_t count, struct error *err)
{
    uint64_t keys[2] = {random_next_uint64(&seed), random_next_uint64(&seed)};
    for (int i = 0; i < 2; i++)
        assert_true(payload_prepare_sample(&channels[i].payload, channels[i].batch_end, keys[i], keys[!i],
                                           channels[i].sends_data, err));
    for (int i = 0; i < 2; i++)
        assert_true(channel_begin_batch(&channels[i], count, err));
    double bias = 0.03 + 0.94 * random_next_double(&seed);
    for (int iteration = 0; !channel_is_batch_complete(&channels[0]) || !channel_is_batch_complete(&channels[1]);
         iteration++) {
        assert_true(iteration < 2000000);
        assert_true(channel_make_progress(&channels[random_next_double(&seed) < bias], false, err));
    }
    return channel_verify_batch(&channels[0], err) && channel_verify_batch(&channels[1], err);
}

static void every_configuration_delivers_each_message_once(void **)
{
    static const int64_t sizes[] = {1, 7, 8, 13, 16, 100, 4097};
    for (int round = 0; round < 840; round++) {
        struct net_params params =
            make_net_params(round % 7, round / 7 % 3, sizes[random_next_below(&seed, COUNT_OF(sizes))]);
        params.window = 1 + (int64_t)random_next_below(&seed, 20);
        params.signal_every = 1 + (int64_t)random_next_below(&seed, params.window);
        params.registration = (enum registration_mode)random_next_below(&seed, 2);
        params.touch = random_next_below(&seed, 2);
        open_channels(&params);
        uint64_t total = 0;
        struct error err;
        for (int sample = 0; sample < 3; sample++) {
            uint64_t count = 1 + random_next_below(&seed, 150);
            total += count;
            if (!run_sample(count, &err))
                fail_msg("round %d: %s", round, err.message);
        }
        bool is_bidirectional =
            params.mode == MODE_BISTREAM || (params.mode == MODE_PINGPONG && params.protocol != PROTOCOL_READ);
        assert_int_equal(*channels[0].delivered_count + *channels[1].delivered_count,
                         is_bidirectional ? 2 * total : total);
        close_channels();
    }
}

static void each_protocol_posts_the_expected_transfer_count(void **)
{
    static const uint64_t expected_counts[] = {1, 1, 1, 1, 4, 3, 3};
    for (int protocol = 0; protocol < PROTOCOL_ALL; protocol++) {
        struct net_params params = make_net_params(protocol, MODE_STREAM, 64);
        open_channels(&params);
        assert_true(run_sample(10, IGNORE_ERROR));
        assert_int_equal(mock_links[0].posted_count + mock_links[1].posted_count, 10 * expected_counts[protocol]);
        close_channels();
    }
}

// Each fault is injected after a fault-free sample has filled every buffer.
static void corrupt_payloads_are_detected_and_classified(void **)
{
    static const char *const expected_errors[] = {[FLIP_BYTE] = "corrupt or stale from byte 500 of 1000",
                                                  [STALE_BODY] = "corrupt or stale from byte ",
                                                  [STALE_TAIL] = "torn",
                                                  [STALE_MESSAGE] = "has sequence number"};
    for (int protocol = 0; protocol < PROTOCOL_ALL; protocol++) {
        for (enum injected_link_fault kind = FLIP_BYTE; kind <= STALE_MESSAGE; kind++) {
            struct net_params params = make_net_params(protocol, MODE_STREAM, 1000);
            struct error err;
            open_channels(&params);
            assert_true(run_sample(256, &err));
            injected_fault = kind;
            assert_false(run_sample(256, &err));
            injected_fault = NO_FAULT;
            assert_contains(err.message, expected_errors[kind]);
            close_channels();
        }
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_configuration_delivers_each_message_once),
        cmocka_unit_test(each_protocol_posts_the_expected_transfer_count),
        cmocka_unit_test(corrupt_payloads_are_detected_and_classified),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
