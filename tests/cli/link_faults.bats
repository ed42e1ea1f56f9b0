#!/usr/bin/env bats
# Checks of clusters with a lossy or interrupted link, and the choice of ports and transports.
# shellcheck disable=SC2016 # each host expands these
load helpers
load mpi

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# assert_link_faults JSON: JSON lists [kind, host...] of each failure that is not about throughput, which is noisy here.
assert_link_faults() {
    assert_records "map(select(.level == \"fail\" and (.share | not)) | [.kind] + .hosts) == $1" out.jsonl
}

# bats test_tags=unsanitized
@test "loss that no interface counter shows fails the two lossy hosts, and not their partner" {
    require_hosts
    require_command nft
    MPI=mpich run -3 launch_on_hosts 3 sh -c 'case $(hostname) in
        node1) drop-packets node1 out 3;; node2) drop-packets node2 in 3;; esac
        exec iohop check --only net -o out.jsonl'
    assert_link_faults '[["loss", "node1"], ["loss", "node2"]]'
}

# bats test_tags=unsanitized
@test "an outage that is longer than the timeout of net gives a verdict on its host" {
    require_hosts
    require_command nft
    HOSTS_RATE=100mbit run -3 launch_on_hosts 3 sh -c '[ "$(hostname)" != node1 ] || {
        until grep -qs link_probes out.jsonl; do sleep 0.05; done
        drop-packets node1 in 100 && sleep 8 && drop-packets node1 in 0; } &
        exec iohop check --only net -o out.jsonl'
    assert_link_faults '[["outage", "node1"]]'
}

@test "a lost carrier fails its host, and check measures the requested transport and interface" {
    require_hosts
    for host in node1 node2; do
        mkdir -p $host/sys/class/net/{eth0,unused0} $host/proc && ln -s /proc/self /proc/meminfo $host/proc
        ln -s /proc/uptime $host/sys/class/net/unused0/carrier_down_count # a counter that increases
    done
    ln -s /proc/uptime node2/sys/class/net/eth0/carrier_down_count
    HOSTS_RATE=20mbit run -3 launch_on_hosts 2 sh -c \
        'IOHOP_SYSROOT=$PWD/$(hostname) exec iohop check --only net --transport tcp --nic eth0 -o out.jsonl'
    assert_link_faults '[["counters", "node2"]]'
    assert_points 'length > 0 and all(.params.transport == "tcp" and .params.nic == "eth0")' out.jsonl
}

@test "management ports are not fabric ports" {
    unpack-tree "$TESTS/trees/two-socket.txt" root
    unpack-tree "$TESTS/trees/management-ports.txt" root
    IOHOP_SYSROOT=root iohop topo --json >out.jsonl
    assert_records 'map(select(.type == "port") | [.name, .remark]) ==
        [["mlx5_0:1", "management only"], ["mlx5_4:1", null], ["smi0:1", "management only"]]' out.jsonl
    IOHOP_SYSROOT=root run -2 iohop net --nic mlx5_0 --size 8
    assert_contains_text "$output" "mlx5_0:1 is a management port"
    IOHOP_SYSROOT=root run -2 iohop net --nic 1 --size 8
    assert_contains_text "$output" "there is no port '1'"
}

@test "without a verbs device that opens, net uses TCP and says why" {
    [ ! -e /dev/infiniband ] || skip "this host has verbs devices"
    unpack-tree "$TESTS/trees/ports.txt" root
    IOHOP_SYSROOT=root run -0 iohop net --size 8 --time 10ms -o out.jsonl
    assert_contains_text "$output" "using --transport tcp, since verbs cannot use this host's active ports"
    assert_points '.[0].status == "ok" and .[0].params.transport == "tcp"' out.jsonl
}
