#!/usr/bin/env bats
# Runs alone: the guest uses every CPU, and its emulated link has a known delay and rate.
load helpers

run_cases() {
    SOFT_ROCE_TIMEOUT=280 with-soft-roce env IOHOP_BUILD="$IOHOP_BUILD" \
        IOHOP_SANITIZE="${IOHOP_SANITIZE:-}" "$TESTS/net/guest-cases"
}

setup_file() {
    require_plugin verbs
    require_command qemu-system-x86_64 busybox modprobe cpio xz rdma apt-get mpirun.openmpi
    cd "$BATS_FILE_TMPDIR" || return
    # Each case saves its own exit status, so a failure here is QEMU's; retry once.
    run_cases || run_cases
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

# assert_case_status CASE STATUS [SUBSTRING...]: CASE exited with STATUS, and its stderr contains each SUBSTRING.
assert_case_status() {
    local substring
    [ "$(<"$1.status")" = "$2" ] || { cat "$1.err" && return 1; }
    for substring in "${@:3}"; do
        assert_contains_text "$(<"$1.err")" "$substring"
    done
}

@test "every protocol runs in every mode, with an automatically selected port, GID and MTU" {
    assert_case_status protocols 0
    assert_points '(map([.params.protocol, .params.mode]) | unique | length) == 21
        and all(.status == "ok" and .params.transport == "verbs" and .ops > 0 and .bytes == .ops * .params.size)' protocols.out
    assert_points 'all(.ends[].nics[0] | [.name, .kind, .address, .gid_index, .mtu] ==
        ["rxe0:1", "RoCE v2", "198.51.100.1", 1, 4096] and .inline_size > 0)' protocols.out
    assert_points 'all(.ends[0].cpu != .ends[1].cpu)' protocols.out
    assert_points 'all(.ceiling == .ends[0].nics[0].rate * if .params.mode == "bistream" then 2 else 1 end)' \
        protocols.out
    assert_records 'map(select(.type == "ranking") | .params.mode) == ["pingpong", "stream", "bistream"]' protocols.out
}

@test "--wait event, --queue-pairs, --touch and --register each work together" {
    assert_case_status events 0
    assert_points 'length == 3 and all(.status == "ok" and .params.wait == "event")
        and last.params.register == "each"' events.out
}

@test "an inline size that the device rejects is reported with a supported one" {
    assert_case_status inline 2 "--inline-size 60000 exceeds the limit of rxe0:1"
}

# bats test_tags=unsanitized
@test "the text names the ports and the fastest protocol" {
    assert_case_status text 0
    assert_contains_text "$(<text.out)" "rank 1 on guest: RoCE v2 on rxe0:1, 198.51.100.1, GID 1, MTU 4096"
    assert_contains_text "$(<text.out)" "The fastest protocol: pingpong"
    assert_contains_text "$(<text.out)" "crossover"
}

# bats test_tags=unsanitized
@test "MTU, GID, inline size and signalling can be overridden and swept" {
    assert_case_status overrides 0
    assert_points 'length == 4 and all(.status == "ok" and .ends[1].nics[0].mtu == 1024
        and .ends[1].nics[0].inline_size == .params["inline-size"])' overrides.out
}

# bats test_tags=unsanitized
@test "a fully verified pass has the exact message count" {
    assert_case_status full 0
    assert_points 'length == 2 and all(.ops == 600 and .passes == 2 and .verify == "full")' full.out
}

# bats test_tags=unsanitized
@test "device memory is registered, or rejected with the cause" {
    assert_case_status hostgpu 0
    assert_points 'length == 2 and all(.status == "ok" and .ends[1].nics[0].gpu == 0)' hostgpu.out
    [ ! -e gpu.status ] || assert_case_status gpu 2 "cannot register GPU memory" "GPUDirect RDMA"
}

# bats test_tags=unsanitized
@test "an HCA with many ports works, and scatter-to-CQE is enabled only for host memory" {
    assert_case_status adapter 0
    assert_points 'last.status == "ok" and last.params.memory == "host"' adapter.out
    settings=$(sed -n 's/^scatter //p' adapter.err | xargs)
    if [ -e gpu.status ]; then [ "$settings" = "0 0 1 1" ]; else [ "$settings" = "1 1" ]; fi
}

# bats test_tags=unsanitized
@test "an excessive size, a missing GID, an unknown port and a down port are reported" {
    assert_case_status large 2 "exceeds the maximum message size of rxe0:1"
    assert_case_status gid 2 "rxe0:1 has no GID 9"
    assert_case_status unknown 2 "no port 'mlx5_7'; this host has rxe0:1 (ACTIVE)"
    assert_case_status down 2 "port rxe1:1 is down"
}

# bats test_tags=unsanitized
@test "the error for a low memlock limit suggests a sufficient value" {
    assert_case_status memlock 2 "the memlock limit is 1.00 MiB" "ulimit -l "
    assert_case_status raised 0
}

# bats test_tags=unsanitized
@test "topo lists the port" {
    assert_case_status topo 0
    assert_records 'any(.type == "port" and .name == "rxe0:1" and .state == "ACTIVE")' topo.out
}

# bats test_tags=unsanitized
@test "three MPI ranks measure every pair over verbs" {
    assert_case_status ranks 0
    assert_points '(map(.params.pair) | sort) == ["0:1", "0:2", "1:2"]
        and all(.status == "ok" and .params.transport == "verbs")' ranks.out
}

# bats test_tags=unsanitized
@test "ports are measured individually and together" {
    assert_case_status each 0
    assert_points 'map([.ends[0].nics[].name])
        == [["rxe0:1"], ["rxe1:1"], ["rxe2:1"], ["rxe0:1", "rxe1:1", "rxe2:1"]]' each.out
}

# Uses the minimum of 25 round trips, which host load affects least.
# bats test_tags=unsanitized
@test "latency on a 2 ms link matches each protocol's number of one-way trips" {
    assert_case_status latency 0
    assert_points '[map(.latency_ns.min / 2e6), [1, 1, 1, 2, 5, 3, 3]] | transpose | map(.[0] / .[1])
        | min >= 1 and min < 1.6 and max < 8' latency.out
}

# bats test_tags=unsanitized
@test "bandwidth on a 40 Mbit/s link approaches the rate and never exceeds it" {
    assert_case_status bandwidth 0
    assert_points 'map(.bytes_per_s / 5e6) | length == 7 and max <= 1 and max > 0.8 and min > 0.1' bandwidth.out
}

# bats test_tags=unsanitized
@test "a link that drops all packets fails one point, skips the rest, and reports both endpoints" {
    assert_case_status dropped 1 "rank 0 on guest and rank 1 on guest" "drops all packets"
    assert_points '(map(.status) | first == "failed" and (.[1:] | unique) == ["skipped"])
        and all(.ops == null)' dropped.out
    [ "$(<dropped.seconds)" -lt 30 ]
}
