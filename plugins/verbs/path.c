#include "path.h"

#include "net/transport.h"

#include <sys/param.h>

// Prefers RoCE v2 to v1, since v2 is routable; then IPv4, IPv6 and link-local addresses; then the longest
// common prefix, which suggests a shared subnet. Returns -1 if the GIDs are incompatible.
static int score_gid_pair(const struct verbs_gid *one, const struct verbs_gid *other)
{
    bool v4 = IN6_IS_ADDR_V4MAPPED(&one->address), local = IN6_IS_ADDR_LINKLOCAL(&one->address);
    if (one->kind != other->kind)
        return -1;
    if (one->kind == GID_INFINIBAND)
        return 0;
    if (v4 != IN6_IS_ADDR_V4MAPPED(&other->address) || local != IN6_IS_ADDR_LINKLOCAL(&other->address))
        return -1;
    int family = v4 ? 2 : !local;
    return (3 * (one->kind == GID_ROCE_V2) + family) * 256 + count_common_prefix_bits(&one->address, &other->address);
}

[[nodiscard]] static bool choose_gids(const struct verbs_endpoint *leader, const struct verbs_endpoint *follower,
                                      struct verbs_path *path, struct error *err)
{
    int best_score = -1;
    for (int i = 0; i < leader->gid_count; i++) {
        for (int j = 0; j < follower->gid_count; j++) {
            int score = score_gid_pair(&leader->gids[i], &follower->gids[j]);
            if (score > best_score) {
                best_score = score;
                path->gids[0] = &leader->gids[i];
                path->gids[1] = &follower->gids[j];
            }
        }
    }
    return best_score >= 0 ||
           raise_usage_error(err, "the two ports have no GIDs with the same RoCE version and address family; "
                                  "assign an IP address to both interfaces, and omit --gid-index");
}

bool verbs_choose_path(const struct verbs_endpoint *leader, const struct verbs_endpoint *follower,
                       struct verbs_path *path, struct error *err)
{
    if (leader->infiniband != follower->infiniband)
        return raise_usage_error(
            err, "one port is InfiniBand and the other Ethernet; select ports of the same link layer with "
                 "--nic and --peer-nic");
    *path = (struct verbs_path){
        .is_global = !leader->infiniband || leader->needs_grh || follower->needs_grh,
        .mtu = MIN(leader->mtu, follower->mtu),
        .max_reads = MAX(1, MIN(leader->max_reads, follower->max_reads)), // 0 would stall every read
        .inline_size = MIN(leader->inline_size, follower->inline_size),
    };
    if (leader->infiniband && (leader->lid == 0 || follower->lid == 0))
        return raise_usage_error(err, "a port has no LID; check that a subnet manager is running");
    return !path->is_global || choose_gids(leader, follower, path, err);
}
