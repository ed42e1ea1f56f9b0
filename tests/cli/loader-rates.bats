#!/usr/bin/env bats
# Runs alone: `iohop loader` on a disk of a known rate.
load helpers

# bats test_tags=unsanitized
@test "auto finds the accelerators that the disk's rate implies" {
    require_root
    require_command fusermount3 mkfs.ext4
    # Each accelerator needs 4 MiB/s of the 10, so 2 are fed and 3 are at 83%. The limit lies between.
    # shellcheck disable=SC2016 # the rig sets the variable
    with-paced-disk "10 1000" sh -c 'iohop loader "$PACED_DISK" --sample-size 256K --samples 32 --batch-size 2 \
        --workers 2 --prefetch 4 --step-time 125ms --min-utilization 0.92 --accelerators auto --time 1 --json' >results
    assert_records 'map(select(.type == "verdict")) | length == 1 and .[0].accelerators == 2 and
        (.[0].text | test("feeds 2 accelerators .*; at 3 it falls to ..%, limited by storage"))' results
    assert_points 'map(select(.accelerators == 3))[0].accelerator_utilization | . > 0.65 and . < 0.9' results
}
