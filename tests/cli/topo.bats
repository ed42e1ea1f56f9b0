#!/usr/bin/env bats
load helpers

run_topo_on_tree() {
    [ -d root ] || unpack-tree "$TESTS/trees/two-socket.txt" root
    IOHOP_SYSROOT=root iohop topo "$@"
}

@test "topo describes this host" {
    iohop topo --json >out.jsonl
    assert_records "any(.type == \"cpu\" and .cpus == $(getconf _NPROCESSORS_ONLN))" out.jsonl
    assert_records 'any(.type == "numa" and .memory > 0) and any(.type == "mount")' out.jsonl
    iohop topo | assert_stdin_contains "plug-ins"
}

@test "--json takes no value" {
    assert_usage_error "--json takes no value" topo --json=no
}

@test "CPUs and NUMA nodes of a recorded machine" {
    run_topo_on_tree --json >out.jsonl
    assert_records 'any(.type == "cpu" and .cpus == 8 and .cache == 33554432 and (.packages // 2) == 2
        and (.cores // 4) == 4)' out.jsonl
    assert_records 'map(select(.type == "numa")
        | [.cpus, .distances]) == [["0-1,4-5", "10 32"], ["2-3,6-7", "32 10"]]' out.jsonl
}

@test "mounts are resolved to their drives, whose link bandwidths sum to the ceiling" {
    run_topo_on_tree --json >out.jsonl
    assert_records 'map(select(.type == "mount") | [.mount, .kind, .drives, ((.ceiling // 0) / 1e7 | floor)]) == [
        ["/scratch space", "local", "nvme0n1,nvme1n1", 1181], ["/", "local", "nvme0n1", 787],
        ["/home", "network", null, 0], ["/mnt/remote", "fuse", null, 0]]' out.jsonl
}

@test "a device's ceiling is the narrowest link on its path to the root complex" {
    run -0 run_topo_on_tree
    assert_contains_text "$(grep 0000:02:00.0 <<<"$output")" "3.67 GiB/s  capable of Gen4 x4"
    assert_contains_text "$(grep 0000:82:00.0 <<<"$output")" "Gen5 x16  7.34 GiB/s  limited to Gen3 x8 by 0000:80:01.0"
}
