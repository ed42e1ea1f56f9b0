#!/usr/bin/env bats
# The paths, offsets and times in a profile are those that the kernel used.
# shellcheck disable=SC2016 # inner shells and jq expand their own
load helpers
load profile

# Prints the path, direction, offset and size of each traced transfer below the working directory, sorted.
list_traced_transfers() {
    iohop report --format perfetto "$PROFILE" | jq -r --arg directory "$PWD/" '.traceEvents[]
        | select(.args.bytes > 0 and (.name | test("read|write")) and (.args.file | startswith($directory)))
        | "\(.args.file | ltrimstr($directory)) \(.name | ltrimstr("stdio ")) \(.args.offset) \(.args.bytes)"' | sort
}

# assert_written_bytes JSON: the files below the working directory that were written, with their bytes.
assert_written_bytes() {
    assert_profile '[.files[] | select(.bytes_written > 0 and (.path | startswith($directory)))] | group_by(.path)
        | map({key: .[0].path | ltrimstr($directory + "/"), value: map(.bytes_written) | add}) | from_entries == '"$1"
}

@test "random sequences of file operations, forks, renames and kills match strace's record" {
    require_command strace
    require_command python3
    for seed in $(seq "${SEED_COUNT:-8}"); do
        echo "seed $seed"
        reset_work_directory
        profile_command --trace -- strace -f -q -y -s 0 -o ../log \
            -e 'trace=/^(openat|close|dup[23]|fcntl|lseek|renameat2?|unlinkat|p?(read|write).*)$' io-random "$seed" 400
        python3 "$PROGRAMS/replay_strace.py" <../log | sort >../expected
        [ "$(wc -l <../expected)" -gt 50 ]
        list_traced_transfers | diff ../expected -
        assert_written_bytes "$(jq -Rn 'reduce (inputs | split(" ") | select(.[1] == "write")) as $write
            ({}; .[$write[0]] += ($write[3] | tonumber))' ../expected)"
    done
}

@test "each use of a temporary name is reported under its own final name" {
    profile_command -- bash -c 'printf 1234567 >tmp; rm tmp
        for i in 1 22 333; do printf $i >tmp; mv tmp checkpoint.$i; done
        exec 3>log; printf ab >&3; mv log log.1; printf cd >&3; printf e >log'
    assert_written_bytes '{tmp: 7, "checkpoint.1": 1, "checkpoint.22": 2, "checkpoint.333": 3, "log.1": 4, log: 1}'
}

@test "files follow their directory, also if another process renames the working directory" {
    profile_command -- bash -c 'mkdir -p stage/sub; cd stage/sub; printf 1 >a; mv ../../stage ../../final; printf 22 >b
        mkdir -p ../../stage/sub; printf 333 >../../stage/sub/a'
    assert_written_bytes '{"final/sub/a": 1, "final/sub/b": 2, "stage/sub/a": 3}'
}

@test "a rename applies to a file that was opened through a symbolic link" {
    mkdir real && ln -s real link
    profile_command -- sh -c 'printf 1 >link/tmp; mv real/tmp real/final'
    assert_written_bytes '{"link/final": 1}'
}

@test "an inherited descriptor of a deleted file is distinct from a new file of that name" {
    profile_command -- bash -c 'exec 3>a; rm a; printf 1 >a; /bin/echo 22 >&3; mv a b'
    assert_written_bytes '{a: 3, b: 1}'
}

@test "paths are right in deleted and very deep directories, and after glibc changes the directory" {
    profile_command -- sh -c 'mkdir gone; cd gone; rmdir ../gone; dd if=../in of=../out bs=5 count=1 status=none'
    assert_written_bytes '{out: 5}'
    profile_command -- io-exact write_in_deep_directory
    assert_written_bytes '((("d" * 200 + "/") * 50) as $deep | {($deep + "cwd"): 1, ($deep + "relative"): 2})'
    mkdir -p tree/sub && cp in tree/sub/leaf
    profile_command -- io-exact walk_with_chdir
    assert_profile 'get_file("tree/sub/leaf").bytes_read == 1'
}

@test "traced offsets are exact for concurrent writers and for every kind of append" {
    for name in write_from_processes append_from_processes write_from_threads append_with_every_call; do
        rm -f out
        profile_command --trace -- io-exact $name
        awk '{ print "out write", offset + 0, length + 1; offset += length + 1 }' out | sort >../expected
        list_traced_transfers | diff ../expected - | sed "s/^/$name: /" | assert_stdin_equals ''
    done
}

@test "without a trace, the extent of a shared descriptor covers the writes of all processes" {
    profile_command -- sh -c 'exec >out; for i in 1 2 3; do echo a; /bin/echo b; done; echo c'
    assert_profile 'get_file("out").write_extent == 14'
}

@test "time blocked on each kind of file lock belongs to the file" {
    profile_command -- io-exact wait_for_locks
    assert_profile '[get_file("fcntl", "ofd", "flock", "lockf") | .locks == 2 and .lock_ns >= 5e7 and .seconds >= 0.05]
        == [true, true, true, true]'
    assert_profile 'has_note("file locks") or .seconds > 4'
}

@test "a stream that glibc maps is a mapping, and its close is seen" {
    profile_command -- io-exact read_mapped_stream
    assert_profile 'has_note("mapped") and (get_file("in"; "stdio") | .bytes_mapped == 108894 and .closes == 1)
        and ([.files[] | select(.path == $directory + "/in") | .bytes_read] | add) == 0'
}

@test "a file behind a symbolic link is on the target's file system, even if it is never opened" {
    local memory
    memory=$(mktemp -d /dev/shm/iohop-test.XXXXXX)
    touch "$memory/unopened"
    ln -s "$memory" project && ln -s "$memory/target" file_link
    profile_command -- sh -c 'echo a >project/out; echo b >file_link; test -e project/unopened'
    rm -r "$memory"
    assert_profile '[get_file("project/out", "file_link", "project/unopened").mount] | unique == ["/dev/shm"]'
}

@test "concurrent threads have no more I/O time than the run" {
    profile_command -- io-exact sync_from_threads
    assert_profile '.io_seconds > 0 and .io_seconds <= .seconds and .by_rank[0].seconds <= .seconds'
}

@test "a progressive Lustre layout is judged by the component that holds most of the I/O" {
    local memory
    memory=$(mktemp -d /dev/shm/iohop-test.XXXXXX)
    ln -s "$memory" lustre
    profile_command -- sh -c 'export LD_PRELOAD=$LD_PRELOAD:$0; cd lustre
        dd if=/dev/zero of=large bs=1M count=3 status=none; dd if=/dev/zero of=small bs=1100K count=1 status=none
        bash -c "exec >killed; printf %3000000s; kill -9 \$\$"; true' \
        "$IOHOP_BUILD/tests/bin/lustre_progressive_mock.so"
    rm -r "$memory"
    assert_profile '[.files[] | select(.bytes_written > 1e6)
        | [(.path | sub(".*/"; "")), .stripe_count, .stripe_targets]]
        | sort == [["killed", 8, null], ["large", 8, [range(8)]], ["small", 1, [0]]]'
}

@test "requests and registered files survive a resize of their ring, with the calls and opcodes of liburing 2.10" {
    require_command io-uring-resize
    profile_command -- io-uring-resize
    assert_profile 'get_file("out") | [.async_writes, .bytes_written, .async_reads, .bytes_read] == [1, 2000, 1, 300]'
}
