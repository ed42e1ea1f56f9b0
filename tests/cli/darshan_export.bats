#!/usr/bin/env bats
# What Darshan's tools derive from an exported profile.
# shellcheck disable=SC2016 # inner shells expand their own
load helpers
load profile

teardown() {
    [ -z "${LINK_TARGET:-}" ] || rm -rf "$LINK_TARGET"
}

@test "a file reached through a symbolic link has its target's file system, and its neighbours keep theirs" {
    LINK_TARGET=$(mktemp -d -p /dev/shm)
    ln -s "$LINK_TARGET" project
    ln -s "$LINK_TARGET/file" link
    mkdir project/nested project2
    profile_command -- tee project/a project/nested/b project2/c link link2 plain <in >/dev/null
    local own_type
    own_type=$(findmnt -no FSTYPE -T . | tail -1)
    iohop darshan-parser "$PROFILE" |
        awk -v prefix="$PWD/" '$4 == "STDIO_BYTES_WRITTEN" && index($6, prefix) == 1 {
            print substr($6, length(prefix) + 1), $8 }' | LC_ALL=C sort | xargs |
        assert_stdin_equals "link tmpfs link2 $own_type plain $own_type project/a tmpfs project/nested/b tmpfs project2/c $own_type"
}

@test "concurrent processes of a rank have no more I/O time than the run took" {
    profile_command -- sh -c 'for i in $(seq 16); do dd if=/dev/urandom of=out$i bs=4M count=1 status=none & done; wait'
    iohop darshan-parser --perf "$PROFILE" | awk '/^# run time:/ { run = $NF }
        /slowest_rank_io_time/ { io = $NF > io ? $NF : io } END { print io, run; exit !(io > 0 && io <= run + 1e-4) }'
}
