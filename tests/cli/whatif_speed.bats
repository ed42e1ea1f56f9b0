# Runs alone: it compares whatif's predictions with the throttled disk's known speed.
load helpers

# run_on_slow_disk IOPS COMMANDS: runs COMMANDS under errexit, with ./data on a disk that writes 20 MiB/s.
run_on_slow_disk() {
    mkdir -p data
    SLOW_DISK_WRITE=20 SLOW_DISK_IOPS=$1 with-slow-disk unshare -m sh -ec "mount --bind \$SLOW_DISK data; $2"
}

PROFILE_DD='iohop profile -q -o p -- dd if=/dev/zero of=data/out bs=48K count=512 status=none'

@test "whatif predicts the I/O time after the fix" {
    require_root
    run_on_slow_disk 150 "$PROFILE_DD oflag=direct; iohop whatif p -o results >text"
    # 512 requests at 150 a second; then 24 MiB at 20 MiB/s.
    assert_records 'map(select(.type == "whatif"))[0] | .outcome == "helps" and (.fixed_seconds | . > 0.9 and . < 2) and
        .expected_run_seconds < .run_seconds' results
    assert_contains_text "$(cat text)" "Expect the run to take"
}

@test "where bandwidth is the limit, larger requests do not help" {
    require_root
    # A host stall during one trial makes the other look faster, so this makes up to three attempts.
    run_on_slow_disk 0 "$PROFILE_DD oflag=direct
        for attempt in 1 2 3; do iohop whatif p >text; ! grep -q 'not help' text || break; done"
    assert_contains_text "$(cat text)" "does not help here"
}

@test "whatif makes no prediction on storage that differs from the profiled one" {
    require_root
    run_on_slow_disk 0 "$PROFILE_DD oflag=dsync"
    run -0 unshare -m sh -ec 'mount -t tmpfs none data; iohop whatif p'
    assert_contains_text "$output" "cannot predict"
    [[ $output != *Expect* ]]
}
