#include "unit.h"

#include "machine/mount.h"

static void test_lustre_aligns_direct_io_to_pages(void **)
{
    assert_int_equal(mount_get_direct_alignment(&(struct mount){.type = "lustre"}, 65536), 65536);
    assert_int_equal(mount_get_direct_alignment(&(struct mount){.type = "nfs4"}, 65536), 4096);
}

static void test_only_a_complete_option_makes_an_overlay_volatile(void **)
{
    struct mount mount = {.type = "overlay", .options = "rw,upperdir=/volatile,fsync=volatile", .kind = MOUNT_OVERLAY};
    assert_true(mount_drops_sync(&mount));
    mount.options = "rw,volatile,upperdir=/upper";
    assert_true(mount_drops_sync(&mount));
    mount.options = "rw,upperdir=/volatile,fsync=strict";
    assert_false(mount_drops_sync(&mount));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lustre_aligns_direct_io_to_pages),
        cmocka_unit_test(test_only_a_complete_option_makes_an_overlay_volatile),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
