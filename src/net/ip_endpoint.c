#include "net/ip_endpoint.h"

#include "base/memory.h"
#include "machine/sysfs.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

union socket_address ip_make_socket_address(const struct in6_addr *ip, in_port_t port)
{
    if (IN6_IS_ADDR_V4MAPPED(ip))
        return (union socket_address){.v4 = {AF_INET, port, {ip->s6_addr32[3]}}};
    return (union socket_address){.v6 = {AF_INET6, port, .sin6_addr = *ip}};
}

struct in6_addr ip_convert_to_ipv6(const struct sockaddr *address, uint32_t fill)
{
    if (address->sa_family == AF_INET6)
        return ((const struct sockaddr_in6 *)address)->sin6_addr;
    in_addr_t v4 = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    return (struct in6_addr){.s6_addr32 = {fill, fill, fill | htonl(0xffff), v4}};
}

void ip_close_socket(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

// Returns 0 for virtual interfaces, whose reported speed is arbitrary.
static int read_interface_speed(const char *name)
{
    AUTO_FREE char *device = sysfs_resolve_path("/sys/class/net/%s/device", name);
    return device ? (int)MAX(sysfs_read_integer(0, "/sys/class/net/%s/speed", name), 0) : 0;
}

static void add_interface_address(struct ip_endpoint *local, const struct ifaddrs *entry)
{
    struct ip_address address = {ip_convert_to_ipv6(entry->ifa_addr, 0)};
    if (IN6_IS_ADDR_LINKLOCAL(&address.ip) || local->address_count == IP_MAX_ADDRESSES)
        return;
    struct in6_addr mask = ip_convert_to_ipv6(entry->ifa_netmask, UINT32_MAX);
    for (size_t i = 0; i < COUNT_OF(mask.s6_addr32); i++)
        address.prefix_length += __builtin_popcount(mask.s6_addr32[i]);
    address.speed_mbps = read_interface_speed(entry->ifa_name);
    snprintf(address.interface, sizeof address.interface, "%s", entry->ifa_name);
    local->addresses[local->address_count++] = address;
}

bool ip_list_local_addresses(struct ip_endpoint *local, const struct link_config *config, unsigned required_flags,
                             struct error *err)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return raise_error(err, "cannot list the network interfaces: %m");
    for (const int *family = (int[]){AF_INET, AF_INET6, 0}; *family; family++) {
        for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
            bool selected = config->nic ? !strcmp(entry->ifa_name, config->nic)
                                        : !!(entry->ifa_flags & IFF_LOOPBACK) == config->same_host;
            if (selected && (entry->ifa_flags & required_flags) == required_flags && entry->ifa_addr &&
                entry->ifa_addr->sa_family == *family)
                add_interface_address(local, entry);
        }
    }
    freeifaddrs(entries);
    if (config->same_host)
        local->address_count = MIN(local->address_count, 1);
    if (local->address_count == 0 && config->nic && !if_nametoindex(config->nic))
        return raise_usage_error(err, "there is no network interface '%s'", config->nic);
    return local->address_count > 0 ||
           raise_usage_error(err, "%s is down or has no address", config->nic ?: "every network interface");
}

int ip_bind_socket(struct ip_endpoint *local, int type)
{
    union socket_address address = ip_make_socket_address(&local->addresses[local->address_count - 1].ip, 0);
    if (local->address_count > 1)
        address = (union socket_address){.v6.sin6_family = address.any.sa_family};
    socklen_t size = sizeof address;
    int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (address.any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){}, sizeof(int));
    if (fd < 0 || bind(fd, &address.any, size) != 0 || getsockname(fd, &address.any, &size) != 0 ||
        getrandom(local->token, IP_TOKEN_SIZE, 0) != IP_TOKEN_SIZE)
        ip_close_socket(&fd);
    local->port = address.v4.sin_port;
    return fd;
}

int64_t ip_score_address(const struct ip_endpoint *local, const struct ip_address *target)
{
    int64_t score = 2;
    for (int i = 0; i < local->address_count; i++) {
        // Container bridges have the same address on every host, so connecting to one reaches the local host.
        if (IN6_ARE_ADDR_EQUAL(&local->addresses[i].ip, &target->ip))
            return 1;
        if (count_common_prefix_bits(&local->addresses[i].ip, &target->ip) >= local->addresses[i].prefix_length)
            score = MAX(score, 3 + (int64_t)MIN(local->addresses[i].speed_mbps, target->speed_mbps));
    }
    return score;
}

int ip_find_best_address(const struct ip_endpoint *local, const struct ip_endpoint *peer, const bool *excluded)
{
    int best = -1;
    for (int i = 0; i < peer->address_count; i++)
        if (!(excluded && excluded[i]) && (best < 0 || ip_score_address(local, &peer->addresses[i]) >
                                                           ip_score_address(local, &peer->addresses[best])))
            best = i;
    return best;
}
