#!/usr/bin/env bats
# A profile survives what its job, other jobs and the file system do, and never affects the job's status or signals.
# shellcheck disable=SC2016,SC2030,SC2031 # inner shells and jq expand their own; each test has its own PROFILE
load helpers
load mpi
load profile

has_both_files='.complete and get_file("a").bytes_written == 108894 and get_file("b").bytes_written == 108894'

# run_until_removed PATH: runs a later job, and succeeds if PATH is then gone.
run_until_removed() {
    iohop profile -q --force -o ../later -- true && [ ! -e "$1" ]
}

@test "a job that renames its directory keeps its profile" {
    iohop profile -q -o profile -- sh -c 'cp in a; mv ../work ../renamed; cp in b'
    [ ! -e ../work ]
    [ ! -e profile.live ]
    PROFILE=profile assert_profile '.complete and ([.files[] | select(.path | test("/[ab]$")).bytes_written] | add) == 217788'
}

@test "a job that deletes the profile or its directory keeps its profile" {
    mkdir ../node
    PROFILE=$PWD/logs/run/profile
    for options in "" "--spool ../node"; do
        for victim in 'logs/run/*' logs '../node/* logs'; do
            mkdir -p logs/run
            # shellcheck disable=SC2086
            profile_command $options -- sh -c "cp in a; rm -rf $victim; cp in b"
            assert_profile "$has_both_files"
            [ "$(ls logs/run)" = profile ]
        done
    done
}

@test "an output directory with a trailing slash is created" {
    iohop profile -q -o logs/new/ -- cp in out
    PROFILE=$(echo logs/new/*.iohop) assert_profile '.complete and get_file("out").writes > 0'
}

@test "--force keeps the old profile until the new one exists" {
    profile_command -- cp in a
    cp "$PROFILE" ../old
    run -127 profile_command -- ./missing
    [ ! -e "$PROFILE.live" ]
    profile_command -- cmp "$PROFILE" ../old
    assert_profile '.complete and (.command | startswith("cmp"))'
}

@test "--force does not replace a profile that is being recorded" {
    mkfifo gate
    profile_command -- sh -c 'cp in a; read -r _ <gate; cp in b' 3>&- &
    wait_until test -e a
    assert_usage_error 'another job is recording' profile --force -o "$PROFILE" -- touch ran
    echo >gate
    wait $!
    [ ! -e ran ]
    assert_profile "$has_both_files"
}

@test "--force does not replace a profile that another node is recording" {
    require_root
    use_private_registry
    mkfifo gate
    profile_command -- sh -c 'cp in a; read -r _ <gate; cp in b' 3>&- &
    wait_until test -s a
    touch ../started
    wait_until test "$PROFILE".live/*.spool -nt ../started # the heartbeat has begun
    cat /proc/sys/kernel/random/uuid >../boot_id
    run -2 unshare --mount sh -c "mount --bind ../boot_id /proc/sys/kernel/random/boot_id &&
        iohop profile --force -o '$PROFILE' -- touch ran"
    assert_contains_text "$output" 'another job is recording'
    echo >gate
    wait $!
    assert_profile "$has_both_files"
}

@test "a process keeps recording new files after setuid() or chroot()" {
    require_root
    chmod 777 .
    for call in '$> = 65534' 'chroot "."'; do
        profile_command -- perl -e "$call;"' for (1..60) { open my $file, ">", "out$_" or die; syswrite $file, "x" }'
        assert_profile '[.files[] | select(.path | test("/out[0-9]+$")).bytes_written] | add == 60'
    done
}

@test "a file that takes the profile's name during the run is kept" {
    run -0 profile_command -- sh -c "rm '$PROFILE'; cp in '$PROFILE'"
    cmp in "$PROFILE"
    assert_contains_text "$output" 'was replaced during the run'
    PROFILE=$(echo "$PROFILE".??????) assert_profile .complete
}

@test "a later run merges a killed job's spool, but not while a process uses it" {
    use_private_registry
    mkdir ../node
    mkfifo gate
    iohop profile -q --spool ../node -o "$PROFILE" -- sh -c 'cp in a; kill -9 $PPID; read -r _ <gate; cp in b' 3>&- &
    assert_exit_status 137 $!
    run ! run_until_removed "$PROFILE.live"
    echo >gate
    wait_until test -s b
    wait_until run_until_removed "$PROFILE.live"
    [ -z "$(ls -A ../node)$(ls -A "$TMPDIR")" ]
    assert_profile '(.complete | not) and get_file("a").bytes_written == 108894 and get_file("b").bytes_written == 108894'
}

@test "a later run deletes the spool of a deleted profile" {
    use_private_registry
    mkdir ../node
    run -137 iohop profile -q --spool ../node -o "$PROFILE" -- sh -c 'kill -9 $PPID'
    rm -r "$PROFILE" "$PROFILE.live"
    wait_until run_until_removed ../node/iohop-*
    [ ! -e "$PROFILE" ]
}

@test "an incomplete profile does not claim that I/O is insignificant" {
    use_private_registry
    run -137 iohop profile -q -o "$PROFILE" -- sh -c 'kill -9 $PPID'
    cp "$PROFILE" ../copy
    for PROFILE in "$PROFILE" ../copy; do
        assert_profile '(.complete | not) and .io_matters != false and (.headline | contains("not matter") | not)'
    done
}

@test "the spool takes less than 2 KiB for a short process" {
    profile_command -- sh -c 'for n in $(seq 200); do (: >out); done; stat -c %s "$IOHOP_SPOOL" >size'
    (($(cat size) < 200 * 2048))
}

@test "the spool leaves most of a small disk to the job" {
    require_root
    mkdir ../small
    run -0 unshare --mount sh -c "mount -t tmpfs -o size=4M tmpfs ../small && cd ../small &&
        iohop profile -q --trace --spool . -o '$PROFILE' -- sh -c \
        'dd if=/dev/zero of=a bs=1 count=600000 status=none
        head -c 2M /dev/zero >b'"
    assert_profile '(.complete | not) and has_note("could not grow")'
}

@test "every catchable signal reaches the program" {
    for signal in PWR PROF ABRT RTMIN+1; do
        iohop profile -q --force -o "$PROFILE" -- bash -c \
            "trap 'exit 5' $signal; : >ready; while :; do sleep 0.05; done" 3>&- &
        wait_until test -e ready
        kill -s $signal $!
        assert_exit_status 5 $!
        rm ready
    done
}

# AddressSanitizer cannot start under RLIMIT_DATA.
# bats test_tags=unsanitized
@test "a summary that runs out of memory does not change the exit status" {
    run -7 bash -c 'ulimit -Sd 12000; exec iohop profile -o "$0" -- sh -c "$1"' "$PROFILE" \
        'ulimit -Sd unlimited; perl -e "stat for 1..15000"; exit 7'
    assert_contains_text "$output" 'the profile is saved, but its summary failed'
    iohop report --format json "$PROFILE" | jq -e '.complete and .exit_status == 7'
}

# The range covers the packer's allocations.
# bats test_tags=unsanitized
@test "running out of memory while packing never leaves a damaged profile" {
    use_private_registry
    for limit_kib in $(seq 6000 250 8000); do
        bash -c "ulimit -Sd $limit_kib; exec iohop profile -q -o profile$limit_kib -- \
            sh -c 'ulimit -Sd unlimited; exec perl -e \"stat for 1..3000\"'" || true # the limit may also stop sh
        iohop report "profile$limit_kib" >/dev/null
    done
}

@test "a profile directory that is stalled at the start does not hold SIGTERM" {
    require_root
    require_command bindfs
    mkdir server mount
    export -f wait_until
    run -143 timeout 60 unshare --mount bash -c 'bindfs -f server mount & daemon=$!
        trap "kill -CONT $daemon; umount -l mount" EXIT
        wait_until mountpoint -q mount
        kill -STOP $daemon
        iohop profile -q -o mount/profile -- sleep 100 & job=$!
        wait_until grep -q . /proc/$job/task/$job/children
        kill $job
        wait $job' 3>&-
    assert_contains_text "$output" 'does not respond; the command runs without a profile'
}

@test "a stalled profile directory delays neither SIGTERM nor the exit status" {
    require_root
    require_command bindfs
    use_private_registry
    mkdir server mount
    export -f wait_until
    run -143 timeout 60 unshare --mount bash -c 'bindfs -f server mount & daemon=$!
        trap "kill -CONT $daemon; umount -l mount" EXIT
        wait_until mountpoint -q mount
        iohop profile -q -o mount/profile -- sh -c ": >ready; exec sleep 100" & job=$!
        wait_until test -e ready
        kill -STOP $daemon
        sleep 1.2
        kill $job
        wait $job' 3>&-
    assert_contains_text "$output" 'does not respond'
}

@test "nodes whose locks and caches are local make one complete profile" {
    require_root
    require_mpi
    require_command bindfs
    mkdir server mount
    for _ in 1 2; do
        run -0 mpirun-network-fs 4 "$PWD/server" "$PWD/mount" iohop profile --force -o "$PWD/mount/profile" -- \
            sh -c 'cp in out$PMI_RANK'
        [ "$(grep -c 'iohop report' <<<"$output")" = 1 ]
        [ "$(ls -A server)" = profile ]
        PROFILE=server/profile assert_profile '.complete and .ranks == 4 and get_file("out3").bytes_written == 108894'
    done
}

@test "ranks of a launcher that exports no size make one profile" {
    export PALS_APID=one
    PALS_RANKID=0 iohop profile -q -o "$PROFILE" -- cp in a
    PALS_RANKID=1 iohop profile -q -o "$PROFILE" -- cp in b
    assert_profile "$has_both_files and .ranks == 2"
    PALS_APID=two PALS_RANKID=0 assert_usage_error --force profile -o "$PROFILE" -- true
}

@test "secret arguments are in neither the spool nor the profile" {
    echo CHILD-MARKER >token
    profile_command -- sh -c '/bin/echo "Authorization: Bearer $(cat token)"; cp "$IOHOP_SPOOL" ../spool' --key=MARKER
    run ! grep -q MARKER ../spool
    assert_profile '(tostring | contains("MARKER") | not) and any(.by_process[]; .command == "/bin/echo Authorization: ***")'
}
