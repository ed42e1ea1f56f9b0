#!/usr/bin/env bats
# The defaults of check and copy under memory limits.
# bats file_tags=unsanitized
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    [ -z "${tmpfs_directory:-}" ] || rm -rf "$tmpfs_directory"
    [ -z "${cgroup:-}" ] || rmdir "$cgroup"
}

create_memory_cgroup() {
    require_root
    if [ -d /sys/fs/cgroup/memory ]; then
        cgroup=$(mktemp -d /sys/fs/cgroup/memory/iohop-test.XXXXXX)
        echo "$1" >"$cgroup/memory.limit_in_bytes"
    else
        cgroup=$(mktemp -d /sys/fs/cgroup/iohop-test.XXXXXX)
        echo "$1" >"$cgroup/memory.max"
    fi
}

run_in_cgroup() {
    (echo "$BASHPID" >"$cgroup/cgroup.procs" && exec "$@")
}

@test "check fits in what tmpfs files leave of a cgroup's limit" {
    create_memory_cgroup 256M
    tmpfs_directory=$(mktemp -d /dev/shm/iohop-test.XXXXXX)
    run_in_cgroup head -c 190M /dev/zero >"$tmpfs_directory/file"
    run_in_cgroup iohop check --only memory -o out.jsonl
    assert_points 'all(.status == "ok" and .params.size <= 16 * 1048576)' out.jsonl
    run -2 run_in_cgroup iohop copy --backend host --size 64M --threads 1
    assert_contains_text "$output" "the buffers need 128 MiB of host memory"
}

@test "copy fits in RLIMIT_AS" {
    (ulimit -v 120000 && iohop copy --backend host --threads 2 --time 10ms -o out.jsonl)
    assert_points 'all(.status == "ok")' out.jsonl
}

@test "the usage of an ancestor cgroup v2 counts, except for its reclaimable page cache" {
    mkdir -p root/proc/self root/sys/fs/cgroup/job/task root/sys/devices/system/cpu
    cat /sys/devices/system/cpu/online >root/sys/devices/system/cpu/online
    printf '%s: 16777216 kB\n' MemTotal MemAvailable >root/proc/meminfo
    echo "0::/job/task" >root/proc/self/cgroup
    echo max >root/sys/fs/cgroup/job/task/memory.max
    echo $((1000 << 20)) >root/sys/fs/cgroup/job/memory.max
    echo $((990 << 20)) >root/sys/fs/cgroup/job/memory.current
    printf '%s %d\n' anon $((400 << 20)) file $((590 << 20)) shmem $((500 << 20)) >root/sys/fs/cgroup/job/memory.stat
    IOHOP_SYSROOT=$PWD/root run -2 iohop copy --backend host --size 64M --threads 1
    assert_contains_text "$output" "95.0 MiB is available"
    IOHOP_SYSROOT=$PWD/root iohop copy --backend host --threads 1 --time 10ms -o out.jsonl
    assert_points 'all(.status == "ok" and .params.size == 16 * 1048576)' out.jsonl
}
