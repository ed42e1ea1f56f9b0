#!/usr/bin/env bats
# No cache passes for storage, and no default makes a valid command fail.
# shellcheck disable=SC2016 # the inner shells expand the variables
load helpers
load storage
load mpi

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir server
}

teardown() {
    ! mountpoint -q dir || umount -l dir
}

launch_on_clients() {
    timeout -k 5 120 mpirun-network-fs 2 "$PWD/server" "$PWD/dir" "$@"
}

@test "random writes default to direct I/O" {
    iohop io dir --op write,mixed,read --pattern random --volume 1M --size 64K --repeat 1 --json |
        assert_points 'length == 3 and all(.params.cache == if .params.op == "read" then "cold" else "direct" end)'
}

@test "--read-percent holds for any number of requests in a pass, and reads are verified" {
    iohop io dir --op mixed --read-percent 1,70,99 --size 4K --volume 4K,28K --pattern random --cache warm \
        --sync none --verify full --repeat 100 --json | assert_points 'length == 6 and
            all(.status == "ok" and 100 * .bytes_read == .bytes * .params["read-percent"])'
    iohop io dir --op mixed --read-percent 90 --size 4K --volume 20K --threads 4 --layout shared --repeat 1 --json |
        assert_points '.[0].bytes_written == 8192'
    iohop io dir --op mixed --read-percent 90 --size 4K --volume 8K --repeat 1 | assert_stdin_contains "too few"
}

@test "unwritten extents are not read, even if they are cached" {
    head -c 1M /dev/urandom >data
    fallocate -l 4M data
    cat data >/dev/null
    assert_usage_error "unwritten extents in 3.00 MiB" io --file data
    iohop io --file data --volume 1M --repeat 1
}

@test "the default volume and size adapt to the other options" {
    head -c 3M /dev/urandom >data
    iohop io --file data --offset 1M --threads 1,4 --repeat 1 --json | assert_points 'map(.bytes) == [2097152, 2097152]'
    iohop io dir --op write --volume 64K --repeat 1 --keep
    iohop io dir --op read --repeat 1 --keep --json | assert_points '.[0].bytes == 65536'
    (ulimit -f 16384 && iohop io dir --offset 1M --gap 4K --repeat 1 --json) | assert_points 'all(.status == "ok")'
}

@test "the default size fits the buffers of a deep queue in memory" {
    mkdir -p root/proc/self
    cat /proc/self/mountinfo >root/proc/self/mountinfo
    printf '%s: 1048576 kB\n' MemTotal MemAvailable >root/proc/meminfo
    IOHOP_SYSROOT=$PWD/root iohop io dir --op read --depth 512,4096 --dry-run --json |
        assert_points 'all(.status == "planned") and map(.params.size) == [1048576, 131072]'
}

@test "the default volume fits in a user's quota" {
    require_command strace
    # struct dqblk: a hard limit of 80 MiB in blocks of 1 KiB, no soft limit, and no usage.
    run_strace -e trace=quotactl -e "inject=quotactl:retval=0:poke_exit=@arg4=004001$(printf %042d 0)" \
        iohop io dir --op write --repeat 1 --json | assert_points '.[0].status == "ok" and .[0].bytes <= 8 * 1048576'
}

@test "a soft descriptor limit is raised" {
    (ulimit -S -n 24 && iohop io dir --threads 32 --volume 4K --repeat 1 &&
        iohop meta dir --threads 32 --files 1 --sync none --repeat 1)
}

@test "two runs in one directory notice each other" {
    local has_note='(.notes // [] | any(test("another iohop")))'
    iohop io dir --op write --volume 4K --repeat 1 --json | assert_points "all($has_note | not)"
    iohop io dir --op write --volume 64K --size 1..64K --threads 1..8 --time 0.2,0.3 -o first.jsonl &>/dev/null 3>&- &
    wait_until has_data_file
    iohop meta dir --op stat --files 1 --repeat 1 --json >second.jsonl
    wait_until grep -q "another iohop" first.jsonl
    kill $!
    assert_exit_status 143 $!
    assert_points "all($has_note)" second.jsonl
    assert_directory_empty
}

@test "on Lustre, meta syncs each file and the directory" {
    require_command strace
    mkdir -p root/proc/self
    echo "1 0 0:1 / / rw - lustre 10.0.0.1@o2ib:/fs rw" >root/proc/self/mountinfo
    IOHOP_SYSROOT=$PWD/root run_strace -e trace=fsync iohop meta dir --op create --files 5 --repeat 1
    [ "$(grep -c 'fsync(' trace)" = 6 ]
}

@test "changes on a volatile overlay are labelled unsynced" {
    require_root
    unshare --mount sh -ec 'mount -t tmpfs none server; mkdir server/lower server/upper server/work
        mount -t overlay -o volatile,lowerdir=server/lower,upperdir=server/upper,workdir=server/work none dir
        iohop io dir --op write --cache cold --volume 1M --repeat 1 --json
        iohop meta dir --op create --files 5 --repeat 1 --json' |
        assert_points 'length == 2 and all(.cached and (.notes | any(test("^unsynced"))))'
}

@test "writes to a FUSE server without fsync are labelled unsynced" {
    require_root
    require_command bindfs strace
    strace -f -qq -o /dev/null -e inject=fdatasync,fsync:error=ENOSYS bindfs -f server dir 3>&- &
    wait_until mountpoint -q dir
    iohop io dir --op write --volume 1M --repeat 1 --json | assert_points '.[0].cached'
    umount dir
    wait $!
    bindfs server dir 3>&-
    iohop io dir --op write --volume 1M --repeat 1 --json | assert_points '.[0].cached | not'
}

@test "an rclone mount is measured and labelled in each cache mode" {
    require_root
    require_command rclone
    for mode in off minimal writes full; do
        rclone mount server dir --config /dev/null --cache-dir "$PWD/cache-$mode" --vfs-cache-mode $mode 3>&- &
        wait_until mountpoint -q dir
        iohop io dir --volume 2M --repeat 2 --json |
            assert_points "all(.status == \"ok\") and map(.cached == true) == [true, \"$mode\" != \"off\"]"
        iohop meta dir --files 4 --size 100 --repeat 1 --json | assert_points 'all(.status == "ok" and .cached)'
        assert_directory_empty
        umount -l dir
        wait $!
    done
}

@test "on several clients, meta looks each name up only once" {
    require_hosts
    require_command bindfs strace
    ASAN_OPTIONS=detect_leaks=0 launch_on_clients strace -ff -qq -o trace -e trace=%%stat \
        iohop meta "$PWD/dir" --op stat,miss --files 5 --repeat 3 --json | assert_points 'all(.cached == false)'
    grep -ho '"[fg]\.0000[0-9a-f.]*"' trace.* >names
    [ "$(wc -l <names)" = 60 ]
    [ "$(sort -u names | wc -l)" = 60 ]
    launch_on_clients iohop meta "$PWD/dir" --files 5 --size 10 --layout private,shared --repeat 3 --json |
        assert_points 'length == 12 and all(.status == "ok" and .cached == false)'
}

@test "--keep works on clients that cache failed lookups" {
    require_hosts
    require_command bindfs
    launch_on_clients sh -c 'test -e "$0/iohop-data"
        exec iohop io "$0" --keep --layout private,shared --volume 1M --repeat 1 --json' "$PWD/dir" |
        assert_points 'length == 4 and all(.status == "ok")'
}
