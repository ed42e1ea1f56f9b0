// TCP connection setup, on loopback.
#include "unit.h"

#include "base/memory.h"
#include "net/tcp_connect.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <unistd.h>

static struct tcp_connector leader, follower;

static void init_connectors(double timeout)
{
    struct error err;
    assert_true(tcp_init_connector(&leader, &(struct link_config){true, true, .timeout = timeout}, &err));
    assert_true(tcp_init_connector(&follower, &(struct link_config){false, true, .timeout = timeout}, &err));
}

// Connects to the follower's listening socket, and sends `size` bytes of `data`.
static int connect_and_send(const void *data, size_t size)
{
    struct sockaddr_in listen_address = {AF_INET, follower.local.port, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    // NOLINTNEXTLINE(*StdCLibraryFunctions): if socket() failed, so does this assertion
    assert_int_equal(connect(fd, (struct sockaddr *)&listen_address, sizeof listen_address), 0);
    assert_int_equal(send(fd, data, size, 0), size);
    return fd;
}

static void *run_leader_thread(void *fd)
{
    *(int *)fd = tcp_establish_connection(&leader, &follower.local, &(struct link_attributes){}, IGNORE_ERROR);
    return nullptr;
}

static void clients_without_the_token_are_rejected_and_do_not_block(void **)
{
    init_connectors(60);
    unsigned char wrong_token[IP_TOKEN_SIZE];
    memcpy(wrong_token, follower.local.token, sizeof wrong_token);
    wrong_token[sizeof wrong_token - 1] ^= 1;
    int client_fds[90], leader_fd;
    for (size_t i = 0; i < COUNT_OF(client_fds); i++)
        client_fds[i] = connect_and_send(wrong_token, i % 30 == 0 ? sizeof wrong_token : i % 3);

    pthread_t thread;
    struct link_attributes attributes = {};
    pthread_create(&thread, nullptr, run_leader_thread, &leader_fd);
    int follower_fd = tcp_establish_connection(&follower, &leader.local, &attributes, IGNORE_ERROR);
    pthread_join(thread, nullptr);
    assert_true(follower_fd >= 0 && leader_fd >= 0);
    assert_int_equal(follower.listen_fd, -1);
    assert_string_equal(attributes.address, "127.0.0.1");
    for (size_t i = 0; i < COUNT_OF(client_fds); i++) {
        assert_true(recv(client_fds[i], wrong_token, 1, 0) <= 0);
        close(client_fds[i]);
    }
    close(follower_fd);
    close(leader_fd);
}

static void listener_times_out_without_the_leader(void **)
{
    struct error err;
    init_connectors(0.1);
    int client_fd = connect_and_send("", 0);
    assert_int_equal(tcp_establish_connection(&follower, &leader.local, &(struct link_attributes){}, &err), -1);
    assert_contains(err.message, "did not connect within 0.1 s");
    assert_int_equal(follower.listen_fd, -1);
    close(client_fd);
}

static struct ip_address make_tcp_address(const char *text, int prefix_length, int speed_mbps)
{
    struct ip_address result = {.prefix_length = 96 + prefix_length, .speed_mbps = speed_mbps};
    inet_pton(AF_INET6, text, &result.ip);
    return result;
}

static void the_fastest_shared_subnet_scores_highest(void **)
{
    struct ip_endpoint own = {.address_count = 3,
                              .addresses = {make_tcp_address("::ffff:192.0.2.1", 24, 1000),
                                            make_tcp_address("::ffff:198.51.100.1", 25, 100000),
                                            make_tcp_address("::ffff:203.0.113.1", 24, 0)}};
    struct ip_address best_first[] = {
        make_tcp_address("::ffff:198.51.100.127", 25, 100000), make_tcp_address("::ffff:192.0.2.2", 24, 1000),
        make_tcp_address("::ffff:198.51.100.128", 25, 100000), make_tcp_address("::ffff:203.0.113.1", 24, 0)};
    for (size_t i = 1; i < COUNT_OF(best_first); i++)
        assert_true(ip_score_address(&own, &best_first[i - 1]) > ip_score_address(&own, &best_first[i]));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clients_without_the_token_are_rejected_and_do_not_block),
        cmocka_unit_test(listener_times_out_without_the_leader),
        cmocka_unit_test(the_fastest_shared_subnet_scores_highest),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
