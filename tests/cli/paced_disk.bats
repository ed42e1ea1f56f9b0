#!/usr/bin/env bats
# Runs alone: it asserts the known latency, write cache and stalls of a simulated device.
# bats file_tags=unsanitized
# shellcheck disable=SC2016 # the rig's variables are expanded inside it
load helpers

setup() {
    require_root
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the page cache does not hide a device's latency, and does not prolong the point" {
    cat >plan.yaml <<'PLAN'
defaults: {size: 4K, volume: 1M, time: 0.5s}
steps:
- {command: io, op: write, pattern: random, expect: p50 under 10 ms}
- {command: io, op: write, pattern: random, cache: cold, threads: 4, expect: mean under 10 ms}
- {command: io, op: write, expect: p50 under 10 ms}
- {command: io, op: write, sync: none, expect: max under 60 s}
PLAN
    run -3 with-paced-disk "100 50 40" sh -c 'iohop run plan.yaml --dir "$PACED_DISK" -o out.jsonl'
    assert_records 'map(select(.type == "verdict").level) == ["fail", "fail", "fail", "fail"]' out.jsonl
    assert_points '(.[:3] | all(.latency_ns.max >= 39e6 and .max_stall_ns >= 39e6)) and .[1].ops < 64
        and .[2].cached_op_fraction > 0.5' out.jsonl
}

@test "the rate after a write cache has filled is the one that counts" {
    echo 'steps: [{command: io, op: write, cache: direct, size: 64K, volume: 2M, time: 4s, expect: 4 MiB/s}]' >plan.yaml
    run -3 with-paced-disk "20 20 0 32 2" sh -c 'iohop run plan.yaml --dir "$PACED_DISK" -o out.jsonl'
    assert_points '.[0] | (.sustained_bytes_per_s / 1048576 | . > 1.2 and . < 2.2) and .bytes_per_s > 4 * 1048576
        and .burst_bytes_per_s > .bytes_per_s and (.burst_bytes / 1048576 | . > 15 and . < 32)' out.jsonl
    iohop report out.jsonl | assert_stdin_contains "sustained after a burst of"
    iohop report --format prometheus out.jsonl | grep -E '^iohop_bytes_per_second\{.*\} [12][0-9]{6}(\.|$)'
}

@test "a stall bounds the maximum latency of buffered writes" {
    echo 'steps: [{command: io, op: write, volume: 4M, time: 3s, expect: max under 0.8 s}]' >plan.yaml
    run -3 with-paced-disk "20 20 0 0 0 2.5 1.2" \
        sh -c 'iohop run plan.yaml --dir "$PACED_DISK" -o out.jsonl'
    assert_points '.[0] | .max_stall_ns > 0.8e9 and .latency_ns.max >= .max_stall_ns' out.jsonl
}
