#!/usr/bin/env bats
# Invalid input, and failures during a run.
load helpers
load storage

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
}

@test "mistyped commands and options get a suggestion" {
    assert_usage_error "did you mean check?" chekc
    assert_usage_error "did you mean --threads?" io dir --thraeds 2
    assert_usage_error "did you mean --size?" io dir -size 4K
    assert_usage_error "did you mean --depth?" io dir --iodepth=2
    assert_usage_error "did you mean uring?" io dir --api io_uring
    assert_usage_error "--size needs a value" io dir --size
    assert_usage_error "--keep takes no value" io dir --keep=1
    assert_usage_error "is unexpected" io dir --threads 1 2
}

@test "invalid values are rejected before any I/O" {
    assert_usage_error "too small" io dir --size 0
    assert_usage_error "too small" io dir --threads -1
    assert_usage_error "too small" io dir --time 0
    assert_usage_error "too large" io dir --volume 99999999999999999999
    assert_usage_error "too large" io dir --repeat 1e30
    assert_usage_error "did you mean --volume" io dir --size 10G
    assert_usage_error "did you mean --volume" io dir --size 1T
    assert_usage_error "does not fit" io dir --size 2M --volume 1M
    assert_usage_error "free" io dir --volume 900T -o out.jsonl
    assert_usage_error "only one" io dir --time 1 --repeat 1
    assert_usage_error "--api uring or aio" io dir --api posix --depth 4
    assert_usage_error "no NUMA node 999" io dir --numa 999
    assert_usage_error "more than 100000 points" io dir --size 1..1M --volume 1M..1T --threads 1..4K --depth 1..4K
    assert_directory_empty
    [ ! -e out.jsonl ]
}

@test "a missing, non-directory or read-only path is rejected" {
    assert_usage_error "needs a directory" io
    assert_usage_error "No such file" io nowhere
    touch file
    assert_usage_error "--file" io file
    require_root
    run -2 run_on_private_mount tmpfs ro iohop io dir
    assert_contains_text "$output" "Read-only"
}

@test "O_DIRECT is rejected where the size, engine or file system does not support it" {
    assert_usage_error "multiple of" io dir --cache direct --size 47008
    assert_usage_error "does not support direct I/O" io dir --cache direct --api mmap
    require_root
    run -2 run_on_private_mount ramfs rw iohop io dir --cache direct
    assert_contains_text "$output" "does not allow direct I/O; use --cache cold"
}

@test "where io_uring is forbidden, --api uring is rejected and --depth uses aio" {
    require_command strace
    run -2 run_strace -e inject=io_uring_setup:error=EPERM iohop io dir --api uring
    assert_contains_text "$output" "--api aio"
    run_strace -e inject=io_uring_setup:error=EPERM iohop io dir --depth 2 --volume 2M --repeat 1 --json |
        assert_points 'all(.params.api == "aio" and .status == "ok")'
}

@test "an existing output is replaced only with --force, and only by a run that starts" {
    echo original >out.jsonl
    assert_usage_error "--force" io dir -o out.jsonl
    assert_usage_error "too small" io dir -o out.jsonl --force --size 0
    assert_usage_error "No such file" io nowhere -o out.jsonl --force
    [ "$(<out.jsonl)" = original ]
    assert_usage_error "cannot write" io dir -o nowhere/out.jsonl
    iohop io dir --volume 1M --repeat 1 -o out.jsonl --force
    assert_points 'length == 2' out.jsonl
}

@test "an I/O error, a short read or a failed sync fails that point and keeps the others" {
    require_command strace
    for fault in pread64:error=EIO:when=40+ pread64:retval=0:when=40+; do
        run -1 run_strace -e inject=$fault iohop io dir --size 4K --volume 1M --repeat 1 -o out.jsonl --force
        assert_points 'map(.status) == ["ok", "failed"]
            and (.[1] | (.reason | test("cannot read")) and has("bytes_per_s") == false)' out.jsonl
        assert_records '.[-1].status == "failed"' out.jsonl
        assert_directory_empty
    done
    run -1 run_strace -e inject=fdatasync:error=EIO iohop io dir --op write --volume 1M --repeat 1
    assert_contains_text "$output" "cannot sync"
}

@test "a disk that fills up mid-run fails the point, with every engine" {
    require_root
    for api in posix uring aio mmap; do
        # The first point passes; then another process allocates most of the free space.
        # shellcheck disable=SC2016
        run -1 run_on_private_mount tmpfs size=16M bash -c '
            iohop io dir --api "$0" --op write --writes append --volume 1M,12M --time 0.3 --json 2>/dev/null |
                while read -r record; do
                    [ -e dir/other ] || fallocate -l 8M dir/other
                    echo "$record"
                done
            status=${PIPESTATUS[0]}; rm dir/other; exit "$status"' $api
        assert_points 'map(.status) == ["ok", "failed"] and (.[1].reason | test("space"))' <<<"$output"
    done
}

@test "a signal keeps the finished points and leaves no files" {
    for signal in INT TERM; do
        iohop io dir --op write --volume 4M --time 0.01,600 -o $signal.jsonl >/dev/null 3>&- &
        wait_until grep -q '"point"' $signal.jsonl
        kill -$signal $!
        assert_exit_status $((128 + $(kill -l $signal))) $!
        assert_points '.[0].status == "ok" and (.[1:] | all(.reason == "interrupted"))' $signal.jsonl
        assert_records '.[-1].status == "interrupted"' $signal.jsonl
        assert_directory_empty
    done
}

@test "the next run removes the scratch directory of a killed run, and nothing else" {
    iohop io dir --volume 1M --time 600 3>&- &
    pid=$!
    wait_until has_data_file
    iohop io dir --volume 1M --repeat 1
    has_data_file # its owner is still running
    kill -KILL $pid
    assert_exit_status 137 $pid

    mkdir dir/.iohop-scratch-{mine,elsewhere} unrelated
    echo "iohop scratch on another-host" >dir/.iohop-scratch-elsewhere/.iohop-marker
    touch unrelated/file
    ln -s ../../unrelated "$(dirname "$(has_data_file)")/link"
    iohop io dir --volume 1M --repeat 1
    [ "$(find dir -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs)" = \
        ".iohop-scratch-elsewhere .iohop-scratch-mine" ]
    [ -e unrelated/file ]
}

@test "a closed standard output or a full output file is an error, and leaves no files" {
    run -1 bash -c 'iohop io dir --volume 1M --repeat 1 >/dev/full'
    assert_contains_text "$output" "standard output"
    run -1 iohop io dir --volume 1M --repeat 1 -o /dev/full
    assert_contains_text "$output" "No space left"
    assert_directory_empty
}
