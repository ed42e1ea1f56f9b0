// Path selection cases that Soft-RoCE cannot exercise.
#include "unit.h"

#include "base/memory.h"
#include "path.h"

#include <arpa/inet.h>

static void add_gid(struct verbs_endpoint *endpoint, int index, enum gid_kind kind, const char *text)
{
    struct verbs_gid *gid = &endpoint->gids[endpoint->gid_count++];
    *gid = (struct verbs_gid){.index = index, .kind = kind};
    assert_int_equal(inet_pton(AF_INET6, text, &gid->address), 1);
}

static void infiniband_uses_lid_unless_a_port_needs_grh(void **)
{
    struct verbs_endpoint leader = {true, .lid = 7, .mtu = 4096, .max_reads = 16, .inline_size = 220};
    struct verbs_endpoint follower = {true, .lid = 9, .mtu = 2048, .max_reads = 0, .inline_size = 316};
    struct verbs_path path;
    struct error err;
    add_gid(&leader, 0, GID_INFINIBAND, "fe80::1");
    add_gid(&follower, 0, GID_INFINIBAND, "fe80::2");
    assert_true(verbs_choose_path(&leader, &follower, &path, &err));
    assert_true(!path.is_global && path.mtu == 2048 && path.max_reads == 1 && path.inline_size == 220);
    follower.needs_grh = true;
    assert_true(verbs_choose_path(&leader, &follower, &path, &err));
    assert_true(path.is_global && path.gids[0] == leader.gids && path.gids[1] == follower.gids);
    follower.lid = 0;
    assert_false(verbs_choose_path(&leader, &follower, &path, &err));
    assert_contains(err.message, "subnet manager");
    follower.infiniband = false;
    assert_false(verbs_choose_path(&leader, &follower, &path, &err));
    assert_contains(err.message, "one port is InfiniBand and the other Ethernet");
}

// Each pair of GIDs scores higher than all earlier pairs, and has different indexes at the two endpoints.
static void roce_selects_the_best_compatible_gid_pair(void **)
{
    static const struct {
        enum gid_kind kind;
        const char *leader, *follower;
    } gid_pairs[] = {
        {GID_ROCE_V1, "fe80::1", "fe80::2"},
        {GID_ROCE_V1, "::ffff:192.0.2.1", "::ffff:192.0.2.2"},
        {GID_ROCE_V2, "fe80::1", "fe80::2"},
        {GID_ROCE_V2, "2001:db8::1", "2001:db8::2"},
        {GID_ROCE_V2, "::ffff:203.0.113.1", "::ffff:198.51.100.2"},
        {GID_ROCE_V2, "::ffff:192.0.2.1", "::ffff:192.0.2.2"},
    };
    struct verbs_endpoint leader = {}, follower = {};
    struct verbs_path path;
    for (int i = 0; i < (int)COUNT_OF(gid_pairs); i++) {
        add_gid(&leader, i, gid_pairs[i].kind, gid_pairs[i].leader);
        add_gid(&follower, 20 - i, gid_pairs[i].kind, gid_pairs[i].follower);
        assert_true(verbs_choose_path(&leader, &follower, &path, IGNORE_ERROR));
        assert_true(path.is_global);
        assert_int_equal(path.gids[0]->index, i);
        assert_int_equal(path.gids[1]->index, 20 - i);
    }
}

static void mismatched_address_families_and_roce_versions_are_rejected(void **)
{
    struct verbs_endpoint leader = {}, follower = {};
    struct error err;
    add_gid(&leader, 3, GID_ROCE_V2, "::ffff:192.0.2.1");
    add_gid(&follower, 2, GID_ROCE_V1, "::ffff:192.0.2.2");
    add_gid(&follower, 3, GID_ROCE_V2, "2001:db8::2");
    assert_false(verbs_choose_path(&leader, &follower, &(struct verbs_path){}, &err));
    assert_contains(err.message, "address family");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infiniband_uses_lid_unless_a_port_needs_grh),
        cmocka_unit_test(roce_selects_the_best_compatible_gid_pair),
        cmocka_unit_test(mismatched_address_families_and_roce_versions_are_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
