#!/usr/bin/env bats
# Runs every command under the same injected faults. Each must end in bounded time with the correct exit status, an
# error message if it failed, readable results and no leftover files.
# shellcheck disable=SC2016 # the wrappers expand these
load helpers
load storage
load mpi

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    iohop io --api null --time 0.01 -o results.jsonl >/dev/null
    iohop profile -q --trace -o dd.iohop -- dd if=/dev/zero of=synced bs=512 count=200 oflag=dsync
    iohop profile -q -o long.iohop -- dd if=/dev/zero of=unsynced bs=1 count=3M
    printf 'steps:\n  - name: small\n    command: io\n    volume: 1M\n    repeat: 1\n' >plan.yaml
    printf 'actions: [{name: a, module: pebb, device: all, block_size: 4096, duration: %s}]\n' 5 >short.conf
    sed 's/: 5/: 9000/' short.conf >long.conf
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    ln -s "$BATS_FILE_TMPDIR" in
    DIR=$'é a\ndirectory'
    mkdir "$DIR"
    export HDF5_PARAPREFIX=$DIR
    # Placeholders: DIR is the test directory, OUT a records file, and NEW any other output file.
    STORAGE_COMMANDS=(
        "io DIR --volume 1M --threads 2 --depth 1,4 --repeat 1 -o OUT"
        "meta DIR --files 20 --threads 2 --repeat 1 --sync none -o OUT"
        "run in/plan.yaml --dir DIR -o OUT"
        "gdsio -D DIR -x 1 -I 1 -s 1M -w 2"
        "h5perf -A posix -f 1M -x 1M -X 1M"
    )
    INPUT_COMMANDS=(
        "whatif in/dd.iohop --dir DIR --dry-run -o OUT"
        "report in/dd.iohop"
        "report in/results.jsonl --format html"
        "compare in/results.jsonl in/results.jsonl"
        "darshan-parser in/dd.iohop"
        "darshan-dxt-parser in/dd.iohop"
        "rvs -c in/short.conf --backend host"
    )
    COMMANDS=(
        "${STORAGE_COMMANDS[@]}" "${INPUT_COMMANDS[@]}"
        "copy --backend host --size 1M --volume 2M --repeat 1 -o OUT"
        "net --transport tcp --size 8 --time 0.01 -o OUT"
        "check DIR --dry-run -o OUT"
        "topo"
        "lab"
    )
    PROFILE_COMMAND="profile -q -o NEW -- dd if=in/synced of=/dev/null status=none"
    LESSON_COMMAND="lab 1 --ranks 2 --volume 64K --dir DIR -o NEW"
    LONG_COMMANDS=(
        "io DIR --threads 2 -o OUT"
        "meta DIR --sync none -o OUT"
        "copy --backend host --time 9 -o OUT"
        "net --transport tcp --size 8 --time 9 -o OUT"
        "check DIR -o OUT"
        "run ssd --dir DIR -o OUT"
        "whatif in/long.iohop --dir DIR -o OUT"
        "h5perf -A posix -f 8M -i 1000"
        "profile -q -o NEW -- sleep 1"
    )
}

# assert_clean_exit STATUSES COMMAND WRAPPER...: runs `WRAPPER... iohop COMMAND`, whose exit status must match the
# regular expression STATUSES. Sets $EXIT_STATUS.
assert_clean_exit() {
    local allowed_statuses=$1 words word arguments=() status=0 start_seconds=$SECONDS
    read -ra words <<<"$2"
    for word in "${words[@]}"; do
        word=${word/DIR/$DIR}
        word=${word/NEW/$DIR.new}
        arguments+=("${word/OUT/$DIR.jsonl}")
    done
    rm -rf "$DIR".*
    timeout -s KILL 40 "${@:3}" iohop "${arguments[@]}" </dev/null >stdout 2>stderr || status=$?
    EXIT_STATUS=$status
    echo "$2: status $status: $(<stderr)"
    [[ $status =~ ^($allowed_statuses)$ ]]
    ((SECONDS - start_seconds < 39))
    [[ $status != [12] ]] || grep -qE '^(iohop|gdsio)' stderr
    run ! grep -E 'Sanitizer|runtime error' stderr
    [ ! -s "$DIR.jsonl" ] || assert_records '.[0].type == "run"
        and all(.status != "failed" or has("bytes_per_s") == false)' "$DIR.jsonl"
    rm -f "$DIR"/gdsio.[01] # gdsio keeps its files by design
    # After SIGKILL the cleanup process removes the scratch files, or the next run does if it had not started yet.
    [ -z "${SENDS_SIGKILL:-}" ] || wait_until assert_directory_empty "$DIR" || iohop io "$DIR" --volume 1M --repeat 1
    assert_directory_empty "$DIR"
}

# assert_fault_reported STATUSES COMMAND FAULT STRACE-ARG...: if strace injects FAULT, the output names its errno.
assert_fault_reported() {
    local cause="No space left on device"
    [[ $3 != *EIO* ]] || cause="Input/output error"
    assert_clean_exit "$1" "$2" env ASAN_OPTIONS=detect_leaks=0 strace -f -qq -o trace -e "inject=$3" "${@:4}"
    ! grep -q INJECTED trace || assert_contains_text "$(cat stderr stdout | tr -s ' \n' ' ')" "$cause"
}

@test "paths with spaces, accents and newlines" {
    for command in "${COMMANDS[@]}" "$PROFILE_COMMAND" "report DIR/../in/dd.iohop -o NEW"; do
        assert_clean_exit 0 "$command" env
    done
}

@test "standard output is closed or full" {
    for command in "${COMMANDS[@]}"; do
        assert_clean_exit 1 "$command" sh -c 'exec "$@" >&-' -
        assert_contains_text "$(<stderr)" "standard output: Bad file descriptor"
        assert_clean_exit 1 "$command" sh -c 'exec "$@" >/dev/full' -
        assert_contains_text "$(<stderr)" "standard output: No space left on device"
    done
    assert_clean_exit 0 "$PROFILE_COMMAND" sh -c 'exec "$@" >&-' -
}

@test "low limits on descriptors, locked memory and address space" {
    for command in "${COMMANDS[@]}" "$PROFILE_COMMAND"; do
        assert_clean_exit '[012]' "$command" env ASAN_OPTIONS=detect_leaks=0 prlimit --nofile=9 --memlock=0
        [ "$EXIT_STATUS" = 0 ] || assert_contains_text "$(<stderr)" "Too many open files"
        # A sanitizer needs terabytes of address space to start.
        [ -n "$IOHOP_SANITIZE" ] || assert_clean_exit '[012]' "$command" prlimit --as=$((40 << 20))
    done
}

@test "ENOSPC and EIO at pseudorandom system calls" {
    require_command strace
    RANDOM=1
    for command in "${STORAGE_COMMANDS[@]}" "whatif in/dd.iohop --dir DIR -o OUT" "check DIR --only storage -o OUT" \
        "$PROFILE_COMMAND"; do
        for fault in pwrite64,fdatasync,mkdirat:error=ENOSPC fdatasync,fsync,renameat,ftruncate:error=EIO; do
            assert_fault_reported '[012]' "$command" "$fault:when=$((1 + RANDOM % 3))+"
            [[ $EXIT_STATUS != 0 || $command == "$PROFILE_COMMAND" ]] || run ! grep INJECTED trace
        done
    done
}

@test "ENOSPC on the output file" {
    require_command strace
    for command in "${COMMANDS[@]}" "report in/dd.iohop -o NEW" "h5perf -A posix -f 1M -x 1M -X 1M -o NEW" \
        "rvs -c in/short.conf --backend host -l NEW" "rvs -c in/short.conf --backend host -j NEW"; do
        [[ $command == *OUT || $command == *NEW ]] || continue
        assert_fault_reported 1 "$command" write:error=ENOSPC -P "$PWD/$DIR.jsonl" -P "$PWD/$DIR.new"
    done
}

@test "EIO on the input file" {
    require_command strace
    for command in "${INPUT_COMMANDS[@]}" "run in/plan.yaml --dir DIR"; do
        [[ $command =~ in/([a-z.]+) ]]
        assert_fault_reported 2 "$command" read,pread64,mmap:error=EIO -P "$BATS_FILE_TMPDIR/${BASH_REMATCH[1]}"
    done
}

@test "a signal after a pseudorandom delay" {
    RANDOM=2
    signals=(HUP INT TERM)
    for command in "${LONG_COMMANDS[@]}" "gdsio -D DIR -x 1 -I 1 -s 1M -T 9" "rvs -c in/long.conf --backend host"; do
        signal=${signals[RANDOM % 3]}
        assert_clean_exit "0|$((128 + $(kill -l "$signal")))" "$command" \
            timeout -s "$signal" --preserve-status "0.$((10 + RANDOM % 50))"
    done
}

# bats test_tags=unsanitized
@test "SIGKILL to one rank after a pseudorandom delay" {
    require_mpi
    RANDOM=3
    SENDS_SIGKILL=yes
    for command in "${LONG_COMMANDS[@]}"; do
        assert_clean_exit '9|137' "$command" env UCX_TLS=self,sm mpirun.mpich -n 2 sh -c \
            '[ "$PMI_RANK" != "$0" ] || { sleep "$1" && kill -KILL $$; } & shift && exec "$@"' \
            $((RANDOM % 2)) "0.$((30 + RANDOM % 40))"
        for saved in "$DIR".{jsonl,new}; do
            [ ! -s "$saved" ] || iohop report "$saved" >/dev/null
        done
    done
}

# bats test_tags=unsanitized
@test "a lesson with special characters in its directory, with ENOSPC, and with SIGTERM" {
    require_mpi
    require_command mpicc.mpich strace
    export IOHOP_MPI=mpich UCX_TLS=self,sm
    assert_clean_exit 0 "$LESSON_COMMAND" env
    assert_fault_reported 1 "$LESSON_COMMAND" pwrite64:error=ENOSPC
    assert_clean_exit '0|143' "$LESSON_COMMAND" timeout --preserve-status 0.3
}
