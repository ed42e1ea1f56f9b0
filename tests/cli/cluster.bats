#!/usr/bin/env bats
# Runs alone: it checks clusters whose links have a known rate.
# shellcheck disable=SC2016 # each host expands these
load helpers
load storage
load mpi

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir && require_hosts
}

# assert_failed_verdicts JSON: JSON lists [kind, host...] of each "fail" verdict. Noise may cause only warnings, except
# in metadata rates and latencies, which the rig does not pace.
assert_failed_verdicts() {
    assert_records "map(select(.level == \"fail\" and (.metric // \"bytes_per_s\") == \"bytes_per_s\")
        | [.kind] + .hosts) == $1" out.jsonl
}

@test "of eight hosts, only the one with a slow link fails" {
    host_count=8
    [ -z "$IOHOP_SANITIZE" ] || host_count=4
    HOSTS_RATE=100mbit HOSTS_SLOW=node3=25mbit run -3 launch_on_hosts $host_count iohop check --only net -o out.jsonl
    assert_failed_verdicts '[["node", "node3"]]'
    assert_contains_text "$output" "to every other node"
    assert_contains_text "$output" "--exclude=node3"
    assert_points "map(select(.step == \"stream\" and (.again | not)) | [.hosts, .params.reverse])
        | unique | length == $host_count * ($host_count - 1)" out.jsonl
    assert_points 'map(select(.again and .step == "stream" and (.hosts | index("node3")))) | length >= 6' out.jsonl
}

@test "a shared directory is measured from one node, each node and all nodes, by one rank per node" {
    HOSTS_SLOTS=2 run -0 launch_on_hosts 2 iohop check dir --only storage -o out.jsonl
    assert_records '.[0].ranks == 4 and (map(select(.type == "node").host) == ["node1", "node2"])' out.jsonl
    assert_points 'all(.status == "ok")
        and (map(select(.again | not) | select(.params.op == "read") | [.reach] + .hosts)
        == [["alone", "node1"], ["each", "node1"], ["each", "node2"], ["all", "node1", "node2"]])' out.jsonl
    assert_contains_text "$output" "from all 2"
    assert_directory_empty
}

# create_port HOST NAME STATE: adds an InfiniBand port to the sysfs tree of HOST.
create_port() {
    mkdir -p "$1/sys/class/infiniband/$2/ports/1/counters"
    echo "1: CA" >"$1/sys/class/infiniband/$2/node_type"
    echo "$3" >"$1/sys/class/infiniband/$2/ports/1/state"
}

@test "under MPICH, node-local directories are measured per node; a down port and a rising error counter fail" {
    for host in node1 node2 node3; do
        create_port $host mlx5_0 "4: ACTIVE"
        mkdir -p $host/proc && ln -s /proc/self /proc/meminfo $host/proc
    done
    create_port node2 mlx5_0 "1: DOWN"
    # The uptime serves as a monotonically increasing counter.
    ln -s /proc/uptime node3/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed
    HOSTS_OWN=$PWD/dir MPI=mpich run -3 launch_on_hosts 3 sh -c \
        'IOHOP_SYSROOT=$PWD/$(hostname) exec iohop check dir --only metadata -o out.jsonl'
    assert_failed_verdicts '[["counters", "node3"], ["missing", "node2"]]'
    assert_contains_text "$output" "mlx5_0:1 DOWN"
    assert_points 'map(select(.params.op == "stat" and (.again | not)).hosts) == [["node1"], ["node2"], ["node3"]]' out.jsonl
}

@test "a node on which the shared file system is not mounted fails" {
    for mount in node1:nfs node2:ext4 node3:nfs; do
        mkdir -p "${mount%:*}/proc/self"
        ln -s /proc/meminfo "${mount%:*}/proc"
        echo "1 0 0:1 / / rw - ${mount#*:} source rw" >"${mount%:*}/proc/self/mountinfo"
    done
    HOSTS_OWN=$PWD/dir run -3 launch_on_hosts 3 sh -c \
        'IOHOP_SYSROOT=$PWD/$(hostname) exec iohop check dir --only metadata -o out.jsonl'
    assert_failed_verdicts '[["missing", "node2"]]'
    assert_records 'any(.exclude == "node2" or (.level == "fail" and .metric == "ops_per_s"))' out.jsonl
}
