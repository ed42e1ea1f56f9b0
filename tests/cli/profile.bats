#!/usr/bin/env bats
# iohop profile: its options, and the contents of the profile.
# shellcheck disable=SC2016,SC2154 # inner shells and jq expand their own; bats sets stderr
load helpers
load profile

@test "profile prints a summary to standard error, and writes one file with a dated name" {
    run --separate-stderr -0 iohop profile head -n 1 in
    [ "$output" = 1 ]
    assert_contains_text "$stderr" "$PWD/in"
    files=(iohop-profile-20*)
    [ "${#files[@]}" = 1 ]
    assert_contains_text "$stderr" "iohop report ${files[0]}"
    mkdir logs
    iohop profile -q -o logs -- true
    iohop report logs/iohop-profile-20*.iohop
}

@test "invalid usage is rejected before the command runs" {
    assert_usage_error 'specify a command' profile
    assert_usage_error --force profile -o in -- touch ran
    assert_usage_error 'not a regular file' profile -o /dev/null -- touch ran
    assert_usage_error duration profile --duration 0 -- touch ran
    run -127 iohop profile -- no-such-program
    assert_contains_text "$output" 'cannot run no-such-program'
    run -126 iohop profile -- ./in
    [ "$(ls) $(wc -l <in)" = 'in 20000' ]
}

@test "profile warns that it cannot follow a program into a container" {
    ln -s /bin/true apptainer
    run -0 profile_command -- ./apptainer exec image.sif app
    assert_contains_text "$output" 'run iohop profile inside it'
}

@test "consecutive, strided and random access are distinguished" {
    profile_command -- io-patterns write_access_patterns
    assert_profile 'get_file("consecutive") | .writes == 300 and .consecutive_writes == 300 - 1 and .appends == 200
        and .misaligned == 0 and .write_sizes == [{least: 4096, most: 4096, count: 300}]
        and (.write_latency_ns | map(.count) | add) == 300'
    assert_profile 'get_file("strided") | .strided_writes == 198 and .seeks == 200 and .common_strides[0].least == 8192'
    assert_profile 'get_file("random") | .random_writes == 199 and .forward_writes == 200'
    assert_profile 'get_file("unaligned") | .misaligned == 200 and .consecutive_writes == 200'
}

@test "metadata calls are counted, including failed ones" {
    profile_command -- io-patterns run_metadata_calls
    assert_profile 'get_file("moved")
        | [.opens, .closes, .truncates, .allocates, .data_syncs, .maps, .renames] == [1, 1, 1, 1, 1, 1, 1]
        and .syncs == 2 and .stats == 3 and .bytes_mapped == 4096 and .open_flags == 4162'
    assert_profile 'get_file("moved").unlinks == 1 and (get_file("directory") | .mkdirs == 1 and .listings == 1)'
    assert_profile 'get_file("missing").failed_lookups == 2 and get_file("missing"; "stdio").failed_lookups == 1'
}

@test "each call is attributed to its call site, also through stdio's frames" {
    cp "$(command -v io-patterns)" program
    profile_command -- ./program write_from_call_sites
    rm program
    line=$(grep -n 'line of the row' "$PROGRAMS/io_patterns.c" | cut -d: -f1)
    assert_profile '.by_site | map(select(.writes > 0) | [.function, .writes, .line]) | sort
        == [["log_headers", 100, '$((line - 5))'], ["log_rows", 200, '"$line]]"
}

@test "memory mappings produce a note" {
    profile_command -- io-patterns run_metadata_calls
    assert_profile 'has_note("mapped into memory")'
}

@test "a program that sets its own LD_PRELOAD is still followed" {
    profile_command -- env LD_PRELOAD=libm.so.6 sh -c 'grep -c libm.so /proc/self/maps >out'
    assert_profile 'get_file("out"; "stdio").writes == 1'
}

@test "a stripped program's call sites are a module and an offset" {
    strip -o program "$(command -v io-patterns)"
    profile_command -- ./program write_from_call_sites
    assert_profile '.by_site | map(select(.writes > 0)) | length == 2
        and all(.function == null and .offset > 0 and (.module | endswith("/program")))'
}

list_traced_writes() {
    iohop report --format perfetto "$PROFILE" | jq -r --arg directory "$PWD/" '.traceEvents[]
        | select(.cat == "posix" and .name == "write" and .args.offset).args
        | "\(.file | ltrimstr($directory)) \(.offset) \(.bytes)"'
}

@test "a trace holds every operation, in order" {
    profile_command --trace -- io-patterns write_scattered_blocks >../expected
    list_traced_writes | cmp - ../expected
}

@test "--delay and --duration limit the trace, and not the counters" {
    for window in '--delay 1h:' '--duration 1us:' '--delay 1us --duration 1h:early middle late'; do
        # shellcheck disable=SC2086 # several options
        profile_command ${window%:*} -- io-patterns write_in_three_stages < <(yes)
        assert_profile 'get_file("early").writes == 1 and get_file("late").writes == 1'
        list_traced_writes 2>/dev/null | cut -d' ' -f1 | xargs | assert_stdin_equals "${window#*:}"
    done
    rm early
    profile_command --delay 0.5 -- io-patterns write_in_three_stages < <(wait_until test -e early && sleep 0.5 && yes)
    list_traced_writes | cut -d' ' -f1 | xargs | assert_stdin_contains 'middle late'
}

@test "totals are exact for many files, whether recorded individually or aggregated" {
    profile_command -- io-loop create 3000 2 . >/dev/null
    assert_profile '.files | map(select(.bytes_written == 100)) | length == 6000'
    profile_command --memory 1M -- io-loop create 3000 2 . >/dev/null
    assert_profile '.complete and has_note("rolled up") and get_file("*").writes > 3000
        and (.totals.posix | .writes == 6002 and .bytes_written == 600000 + 8192)'
}

@test "names with special characters, unlinked files and files in /dev/shm are counted" {
    memory=$(mktemp /dev/shm/iohop-test.XXXXXX)
    profile_command -- sh -c "cp in $memory; cp in 'a
\"b'; exec 5>gone; rm gone; /bin/echo x >&5"
    rm "$memory"
    assert_profile 'get_file("a\n\"b").writes > 0 and get_file("gone"; "stdio").bytes_written == 2
        and any(.files[]; .path == "'"$memory"'" and .bytes_written == 108894 and .system != true)'
}

@test "a process has its CPU time, and counts once across exec" {
    profile_command -- sh -c 'exec env awk "BEGIN { while (i < 1e6) i++ }"'
    assert_profile '.processes == 1
        and (.by_process[0] | .cpu_seconds > 0.005 and .finished and (.command | startswith("awk")))'
}

@test "ranks come from Slurm and torchrun" {
    profile_command -- sh -c 'RANK=0 WORLD_SIZE=2 cp in a; SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 head -c 5 in >b'
    assert_profile '.ranks == 2 and .complete and (.by_rank[] | select(.rank == 1)).bytes_written == 5'
}

@test "ranks that never overlap still make one profile, and a later job does not join it" {
    export SLURM_JOB_ID=77 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2
    run -0 env SLURM_PROCID=1 iohop profile -o "$PROFILE" -- cp in a
    [ -z "$output" ]
    assert_profile '(.complete | not) and has_note("1 of the 2 ranks")'
    run -0 env SLURM_PROCID=0 iohop profile -o "$PROFILE" -- cp in b
    assert_contains_text "$output" "$PWD/a"
    assert_profile '.complete and .ranks == 2 and get_file("a").writes > 0 and get_file("b").writes > 0'
    SLURM_PROCID=0 assert_usage_error --force profile -o "$PROFILE" -- true
}

@test "cuFile calls are linked to their nested POSIX calls" {
    profile_command -- io-cufile
    assert_profile '(get_file("out"; "cufile") | .bytes_written == 4096 and .bytes_read == 4000)
        and (get_file("out") | .bytes_read == 4000 and .nested_ns == .read_ns + .write_ns)'
}

@test "a bare LD_PRELOAD honours Darshan's variables, and leaves one file" {
    mkdir ../logs
    LD_PRELOAD=$RECORDER DARSHAN_LOGPATH=../logs DXT_ENABLE_IO_TRACE=1 sh -c 'cd /; cp "$OLDPWD/in" "$OLDPWD/out"; true'
    mv ../logs/sh-*.iohop "$PROFILE"
    rmdir ../logs
    assert_profile '.complete and .traced and .processes == 2 and .unexplained_bytes == 0
        and get_file("out").bytes_written == 108894'
}

@test "neither the environment nor file contents are recorded" {
    echo contents-marker >in
    SECRET=environment-marker profile_command --trace -- sh -c 'cat in >out; cp "$IOHOP_SPOOL" ../spool'
    grep -q "$PWD/out" ../spool
    run ! grep -q -- -marker ../spool
}

@test "a truncated or corrupted profile is rejected with the cause" {
    profile_command -- cp in out
    head -c -10 "$PROFILE" >short
    assert_usage_error 'short: the profile is damaged: the file is truncated' report short
    head -c 100 "$PROFILE" >stub
    assert_usage_error 'the file is truncated' report stub
    cp "$PROFILE" flipped
    printf 'XXXX' | dd of=flipped bs=1 seek=$(($(stat -c %s flipped) - 40)) conv=notrunc status=none
    assert_usage_error 'damaged' report flipped
    printf '\x09' | dd of="$PROFILE" bs=1 seek=8 conv=notrunc status=none
    assert_usage_error 'format version 9' report "$PROFILE"
}

@test "mutated profiles cause no crash" {
    profile_command --trace -- io-patterns run_metadata_calls
    LD_PRELOAD=$RECORDER DXT_ENABLE_IO_TRACE=1 io-patterns write_access_patterns
    fuzz-profile 500 "$PROFILE" io-patterns-*.iohop 2>errors || { tail -40 errors && return 1; }
}

@test "a system-wide sync is counted against the working directory" {
    iohop profile -q -o sync.iohop -- sync
    iohop report --format json sync.iohop | jq -e '.totals.posix.syncs == 1'
}
