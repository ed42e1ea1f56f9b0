#!/usr/bin/env bats
load helpers
load storage

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
    MEMORY=$(mktemp -d /dev/shm/iohop-test.XXXXXX) # on tmpfs, syncfs does not wait for other tests' data
}

teardown() {
    rm -rf "$MEMORY"
}

@test "every operation covers every file, in both layouts" {
    iohop meta "$MEMORY" --files 50 --threads 3 --layout private,shared --size 0,3901 --repeat 2 --verify full \
        --json >out.jsonl
    assert_points 'length == 24 and all(.status == "ok" and .metric == "ops_per_s" and .latency_ns.p99 > 0)' out.jsonl
    assert_points 'all(.ops == if .params.op == "list" and .params.layout == "shared" then 900 else 300 end)' out.jsonl
    assert_points 'all(.bytes == if .params.op | IN("create", "read") then 300 * .params.size else 0 end)' out.jsonl
    assert_points 'all(.cached == (.params.op | IN("stat", "read", "list")))' out.jsonl
    assert_directory_empty "$MEMORY"
}

@test "a time limit leaves a complete file set for the next operation, in any order" {
    iohop meta "$MEMORY" --files 3000 --size 10 --time 0.001 --op rename,read,create,remove,list,stat --json |
        assert_points 'length == 6 and all(.status == "ok")'
}

@test "creation includes its sync, unless that is turned off" {
    require_command strace
    run_strace -e trace=syncfs,openat iohop meta dir --op create --files 5 --repeat 1
    [[ $(grep -A 1 'f\.000000\.00000004' trace | tail -n 1) == *syncfs* ]]
    run_strace -e trace=fsync iohop meta dir --op create --files 5 --repeat 1 --sync each
    [ "$(grep -c fsync trace)" = 10 ]
    run_strace -e trace=syncfs,fsync iohop meta dir --op create --files 5 --repeat 1 --sync none
    [ ! -s trace ]
    assert_directory_empty
}

@test "a failure or a signal leaves no files" {
    require_command strace
    run -1 run_strace -e inject=renameat,renameat2:error=EIO:when=3 iohop meta "$MEMORY" --files 9 --repeat 1 \
        -o out.jsonl
    assert_points 'map(.status) == ["ok", "ok", "ok", "ok", "failed", "ok"]' out.jsonl
    iohop meta "$MEMORY" --time 600 3>&- &
    wait_until has_data_file "$MEMORY"
    kill $!
    assert_exit_status 143 $!
    assert_directory_empty "$MEMORY"
}

@test "invalid input is rejected" {
    assert_usage_error "needs a directory" meta
    assert_usage_error "too small" meta dir --files 0
    assert_usage_error "has capacity for" meta dir --files 1e9 --threads 4000
    assert_usage_error "iohop io" meta dir --size 1G
}
