#!/usr/bin/env bats
# The sampler changes neither what a program does nor its exit status.
# shellcheck disable=SC2016,SC2154 # inner shells expand their own; bats sets stderr
load helpers
load profile

@test "small stacks, forks from threads and seccomp filters are safe from the CPU timers" {
    for name in $(sampling-hazards); do
        echo "$name"
        profile_command -- sampling-hazards "$name"
    done
}

@test "a low RLIMIT_SIGPENDING is left to the program's own timers" {
    run -0 profile_command -- bash -c 'ulimit -i 8; exec cat /proc/self/timers'
    [ -z "$output" ]
}

@test "iohop keeps no file of a sampled program open or mapped" {
    cp "$(command -v sampling-hazards)" program
    profile_command -- sh -c './program fork_from_thread
        ! { cat /proc/$PPID/maps; ls -l /proc/$PPID/fd; } | grep -F "$PWD/program"'
}

# The sampler's thread is the only one beside the main thread. A signal from outside is the job's.
@test "SIGABRT that arrives at the sampler's thread is forwarded to the job" {
    run -5 profile_command -- sh -c 'trap "exit 5" ABRT
        until thread=$(ls /proc/$PPID/task | grep -vx $PPID); do sleep 0.02; done
        (env kill -ABRT "$thread"); while :; do sleep 0.02; done'
}

@test "SIGTSTP stops the job and iohop, and SIGCONT resumes both" {
    set -m # the kernel discards SIGTSTP in an orphaned process group
    iohop profile -q -o "$PROFILE" -- sh -c 'echo $$ >pid; until [ -e resumed ]; do sleep 0.05; done; exit 3' 3>&- &
    set +m
    wait_until test -s pid
    kill -TSTP $!
    wait_until grep -q '^State:.T' /proc/$!/status
    wait_until grep -q '^State:.[TD]' "/proc/$(<pid)/status" # D while it waits for a stopped vfork child
    touch resumed
    kill -CONT $!
    assert_exit_status 3 $!
}
