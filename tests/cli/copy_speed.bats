#!/usr/bin/env bats
# Runs alone: it compares the measured bandwidth with the known bandwidth of the mock GPU links.
# shellcheck disable=SC2016
load helpers
load gpu

# Both copies are queued at once, so a host stall leaves no gap between them.
@test "the measured bandwidth matches the link's in each direction" {
    use_mock_libraries cuda hip
    SIM_GPUS=0000:fe:1f.0=100 iohop copy --backend cuda,hip --direction both --nearest --size 8M \
        --repeat 2 --json | assert_points 'map(select(.parts | not)) | length == 4 and all(
        (.bytes_per_s / {h2d: 100e6, d2h: 50e6}[.params.direction]) as $ratio
        | $ratio <= 1.001 and $ratio >= 0.6)'
}
