#!/usr/bin/env bats
# Profiling does not change a program's behaviour, and the profile survives every kind of termination.
# shellcheck disable=SC2016,SC2154 # inner shells and jq expand their own; bats sets stderr
load helpers
load profile

# capture_behaviour COMMAND...: prints its exit status, its output and the checksums of the resulting files.
capture_behaviour() {
    local status=0
    "$@" </dev/null >../output 2>&1 || status=$?
    echo "status $status"
    sed -E "/\.bash: line |^Terminated|^Segmentation/d" ../output # omits this shell's messages about signals
    find . -type f -exec cksum {} + | sort
}

# assert_same_behaviour COMMAND...: COMMAND behaves identically with and without the profiler.
assert_same_behaviour() {
    echo "$*"
    reset_work_directory
    capture_behaviour timeout -k 5 60 "$@" >../unprofiled
    reset_work_directory
    capture_behaviour profile_command -- "$@" >../profiled
    diff ../unprofiled ../profiled
    run ! grep -E '^status (99|124|127)$' ../unprofiled
}

@test "each io-hazards case behaves identically, and its I/O is recorded" {
    for name in $(io-hazards); do
        assert_same_behaviour io-hazards "$name"
        assert_profile '.complete and get_file("out").bytes_written == 1000'
    done
}

@test "io-hazards cases behave identically with an allocator that does I/O under its lock" {
    for name in list_open_descriptors print_errno_values write_in_signal_handler cancel_threads write_outside_main; do
        assert_same_behaviour io-hazards-allocator $name
        assert_profile 'get_file("out").bytes_written == 1000'
    done
}

@test "real programs give the same results" {
    require_command python3
    assert_same_behaviour sh -c \
        'sort -r in | gzip -n | tee out | gzip -d | awk "{ s += \$1 } END { print s }"; ls /proc/self/fd'
    assert_same_behaviour sh -c "cc -D_GNU_SOURCE -c '$PROGRAMS/allocator.c' && ls missing"
    assert_same_behaviour python3 -c \
        'import os, subprocess; print(subprocess.getoutput("wc in"), os.listdir("/proc/self/fd"))'
    assert_same_behaviour env -i A=1 env
    # Signal 32 is glibc's own. posix_spawn() leaves it ignored, and the CPU timer handles it.
    # shellcheck disable=SC2016 # the inner shell expands these
    assert_same_behaviour sh -c 'trap "" INT; grep -E "^Sig(Blk|Ign)" /proc/self/status |
        while read -r name mask; do echo "$name $((0x$mask & ~(1 << 31)))"; done'
}

@test "a program built with AddressSanitizer runs" {
    require_command io-patterns-asan
    profile_command -- io-patterns-asan write_from_call_sites
    assert_profile 'get_file("out"; "stdio").writes == 300'
}

@test "a signal to iohop reaches the program" {
    iohop profile -q -o "$PROFILE" -- sh -c \
        'trap "echo got it >out; exit 5" TERM; : >ready; while :; do sleep 0.05; done' 3>&- &
    wait_until test -e ready
    kill $!
    assert_exit_status 5 $!
    assert_profile '(.complete | not) and get_file("out").bytes_written == 7 and .exit_status == 5'
}

@test "a signal to the whole job reaches the program once" {
    setsid iohop profile -q -o "$PROFILE" -- io-patterns count_signals >count 3>&- &
    wait_until test -e ready
    kill -USR1 -- -$!
    wait_until test -e signalled
    kill -USR2 $!
    wait $!
    [ "$(cat count)" = 1 ]
}

# start_job OPTION...: profiles a job in its own process group, and returns once it has written. Sets $job to its pid.
start_job() {
    use_private_registry
    setsid iohop profile -o "$PROFILE" "$@" -- sh -c 'cp in out; io-patterns write_from_call_sites; touch ready; sleep 60' 3>&- &
    job=$!
    wait_until test -e ready
}

partial_profile_filter='(.complete | not) and get_file("out").bytes_written == 108894
    and any(.by_site[]; .function == "log_rows")'

@test "a running job's profile is readable, also after SIGKILL to the job and iohop" {
    start_job --trace
    assert_profile "$partial_profile_filter"
    kill -KILL -- -$job
    assert_exit_status 137 $job
    assert_profile "$partial_profile_filter and .traced"
    iohop report --format json .. | jq -e .totals # the directory is read as one job
    [ "$(stat -c %a "$PROFILE" "$PROFILE.live" "$PROFILE".live/*)" = $'600\n700\n600' ]
    profile_command -- true
    [ ! -e "$PROFILE.live" ]
    assert_profile '.complete and .processes == 1'
}

@test "a spool in another directory is read directly, and its copy is read once the original is deleted" {
    mkdir ../node
    start_job --trace --spool ../node
    assert_profile "$partial_profile_filter"
    wait_until grep -qr "$PWD/ready" "$PROFILE.live"
    kill -KILL -- -$job
    assert_exit_status 137 $job
    rm ../node/*
    assert_profile "$partial_profile_filter"
}

@test "on a network file system the spool is node-local, and is removed at exit" {
    mkdir -p ../root/proc/self ../node
    { cat /proc/self/mountinfo && echo "999 1 $(stat -c %Hd:%Ld .) / $PWD rw - nfs4 server:/ rw"; } \
        >../root/proc/self/mountinfo
    PROFILE=$PWD/profile
    run -0 env IOHOP_SYSROOT="$PWD/../root" TMPDIR="$(realpath ../node)" \
        iohop profile -q -o profile -- sh -c 'cp in out; echo $IOHOP_SPOOL'
    assert_contains_text "$output" /node/iohop-
    [ -z "$(ls ../node)" ]
    [ ! -e profile.live ]
    assert_profile '.complete and get_file("out").bytes_written == 108894'
}

@test "with a missing output directory the program still runs, with one warning" {
    run --separate-stderr -3 iohop profile -o missing/profile -- sh -c 'echo ran; exit 3'
    [ "$output" = ran ]
    assert_contains_text "$stderr" 'without a profile'
    [ "$(wc -l <<<"$stderr")" = 1 ]
    run --separate-stderr -0 env LD_PRELOAD="$RECORDER" DARSHAN_LOGPATH=missing sh -c '/bin/echo ran; /bin/true'
    [ "$output" = ran ]
    [ "$(grep -c missing <<<"$stderr") $(wc -l <<<"$stderr")" = '1 1' ]
}

@test "with a disk that is or becomes full the program still runs, with one warning" {
    require_root
    mkdir ../small
    for size in 4k 8k 64k 300k; do
        run --separate-stderr -0 unshare --mount sh -c "mount -t tmpfs -o size=$size tmpfs ../small &&
            iohop profile --trace -o ../small/profile -- io-loop create 3000 2 ."
        [[ $output =~ ^[0-9.]+$ ]]
        assert_contains_text "$stderr" 'iohop: '
        [ "$(wc -l <<<"$stderr")" = 1 ]
    done
}

@test "RLIMIT_FSIZE raises no signal in the program" {
    run -0 profile_command -- sh -c 'ulimit -f 200; io-hazards list_open_descriptors'
    assert_profile '(.complete | not) and has_note("could not grow")'
}

@test "processes that outlive the command continue recording" {
    use_private_registry
    mkfifo gate
    profile_command -- sh -c '(read -r _ <gate; cp in out) >/dev/null 2>&1 &' 3>&-
    assert_profile '.complete | not'
    echo >gate
    wait_until assert_profile '.complete and get_file("out").bytes_written == 108894'
}

@test "processes with the same pid in two containers are recorded separately" {
    require_root
    profile_command -- sh -c 'for n in 1 2; do
        unshare --pid --fork --mount-proc --uts sh -c "hostname box$n; exec cp in out$n" & done; wait'
    assert_profile '.complete and .notes == [] and get_file("out1").bytes_written == 108894
        and get_file("out2").bytes_written == 108894
        and (.by_process | map(select(.pid == 1).host) | sort) == ["box1", "box2"]'
}
