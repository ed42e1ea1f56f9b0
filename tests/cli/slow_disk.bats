#!/usr/bin/env bats
# Runs alone: it asserts the known speed of a throttled disk.
# shellcheck disable=SC2016 # the rig's variable is expanded inside it
load helpers
load storage

setup() {
    require_root
    cd "$BATS_TEST_TMPDIR" || return
}

# The rig sets only an upper limit, which a loaded host may not reach. `make bench` checks both bounds to within 5%.
JQ_FUNCTIONS='def is_near($limit): . / $limit | . > 0.75 and . < 1.06;'

@test "the default bandwidths match the disk's limits" {
    with-slow-disk sh -c 'iohop io "$SLOW_DISK" --json' >out.jsonl
    assert_points "$JQ_FUNCTIONS"'(.[0].bytes_per_s | is_near(50 * 1048576))
        and (.[1].bytes_per_s | is_near(100 * 1048576))' out.jsonl
    assert_points 'all(.seconds >= 1 and .seconds < 8) and .[1].cached_fraction == 0' out.jsonl
}

@test "small random reads get no benefit from readahead or adjacent cached blocks" {
    SLOW_DISK_IOPS=1000 with-slow-disk sh -c 'iohop io "$SLOW_DISK" --op read --pattern random --api posix,mmap \
        --size 1000 --volume 16M --time 2 --json' >out.jsonl
    assert_points "$JQ_FUNCTIONS"'length == 2 and all(.ops_per_s | is_near(1000))' out.jsonl
}

@test "an interrupted write has little dirty data to sync" {
    with-slow-disk bash -c 'iohop io "$SLOW_DISK" --op write --volume 1G --repeat 1 2>/dev/null &
        sleep 1.5; stat -c %s "$SLOW_DISK"/.iohop-scratch-*/private.0 >file_size
        kill $!; wait $!; echo $? >exit_status; ls -A "$SLOW_DISK" >remaining_files'
    [ "$(<exit_status)" = 143 ]
    [ "$(<file_size)" -lt $((200 << 20)) ]
    [ ! -s remaining_files ]
}
