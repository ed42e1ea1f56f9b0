#!/usr/bin/env bats
# The sampler. Programs time their own phases, so that the expected values hold on a loaded machine too.
# shellcheck disable=SC2016,SC2154 # rigs' variables are expanded inside them; bats sets stderr
load helpers
load profile

IS_NEAR='def is_near($expected): . / $expected | . > 0.5 and . < 1.5;'

@test "the time breakdown follows the main thread, and a thread that it waits for" {
    for mode in "timed" "timed in-thread"; do
        # shellcheck disable=SC2086 # several words
        expected=$(profile_command -- io-phases $mode)
        assert_profile "$IS_NEAR $expected as \$expected | .time_breakdown as \$actual
            | ((\$actual | add) / .seconds | . > 0.999 and . < 1.001)
            and (\$actual.compute | is_near(\$expected.compute))
            and (\$actual.io_library + \$actual.io | is_near(\$expected.io_library))
            and (\$actual.other_wait | is_near(\$expected.other_wait))"
    done
}

@test "work that the main thread does not wait for costs nothing" {
    profile_command -- io-phases hidden
    assert_profile '.time_breakdown.other_wait > 0.7 * .seconds and .findings == []'
}

@test "sampling interrupts no call, and takes no signal" {
    profile_command -- io-phases interruptible
    profile_command -- io-phases unusual
}

@test "a Python program's site is its own line" {
    cat >größe.py <<'END'
import pathlib

def write_rows(file):
    for _ in range(400000):
        file.write(
            b"row\n")

write_rows(pathlib.Path("rows").open("wb", buffering=0))
END
    for python in /usr/bin/python3 ${IOHOP_TEST_PYTHONS:-}; do
        profile_command -- "$python" größe.py
        assert_profile '.findings[0].site | .function == "write_rows" and .line == 5 and (.file | endswith("größe.py"))'
    done
}

# bats test_tags=unsanitized
@test "a static program, an observed process and page faults get their time on a slow file" {
    require_root
    require_command io-phases-static
    with-paced-disk "16 1000" bash -ec 'cd "$PACED_DISK"
        for name in static attached mapped; do dd if=/dev/urandom of=$name bs=1M count=16 oflag=direct status=none; done
        iohop profile -q -o "$0/static" -- io-phases-static read static >"$0/static.seconds"
        iohop profile -q -o "$0/mapped" -- io-phases map mapped >"$0/mapped.seconds"
        (until [ -e "$0/attached" ]; do sleep 0.02; done; sleep 0.2; io-phases read attached >"$0/attached.seconds") &
        iohop profile -q -o "$0/attached" --pid $!' "$PWD"
    for name in static attached; do
        PROFILE=$name assert_profile "$IS_NEAR"'.files[] | select(.path | endswith("/'$name'"))
            | .sampled and (.seconds | is_near('"$(<$name.seconds)"')) and (.bytes_read | is_near(16 * 1048576))'
    done
    PROFILE=mapped assert_profile "$IS_NEAR"'.time_breakdown.page_fault | is_near('"$(<mapped.seconds)"')'
}

@test "--pid observes for --time, stores no secret, and leaves the process running" {
    sh -c 'sleep 60; :' sh --password hunter2 3>&- &
    until pgrep -P $! sleep; do sleep 0.02; done
    iohop profile -q -o "$PROFILE" --pid $! --time 0.3
    pkill -P $! sleep
    wait $!
    assert_profile '.complete and .seconds >= 0.3 and .seconds < 5 and has_note("observed from outside")
        and (.command | endswith("--password ***")) and (tostring | contains("hunter2") | not)'
}

@test "--pid of another user's process measures what it may, and says so" {
    require_root
    require_command setpriv
    sleep 60 3>&- &
    directory=$(mktemp -d) && chmod 777 "$directory"
    cp -r "$IOHOP_BUILD/bin" "$IOHOP_BUILD/lib" "$directory"
    TMPDIR=$directory setpriv --reuid 65534 --regid 65534 --clear-groups \
        "$directory/bin/iohop" profile -q -o "$directory/profile" --pid $! --time 0.3
    kill $!
    mv "$directory/profile" "$PROFILE" && rm -r "$directory"
    assert_profile 'has_note("did not let iohop see") and .time_breakdown.other_wait > 0.2'
}

@test "--pid rejects a process that is gone, and options that need a command" {
    assert_usage_error "no such process" profile --pid "$(sh -c 'echo $$')"
    assert_usage_error "not both" profile --pid $$ -- true
    assert_usage_error "cannot trace" profile --pid $$ --trace
    assert_usage_error "--time needs --pid" profile --time 1 -- true
}
