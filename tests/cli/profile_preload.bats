#!/usr/bin/env bats
# The recorder beside other preloaded libraries, and in children that were started with another environment.
# shellcheck disable=SC2030,SC2031 # bats sets output
load helpers
load profile

@test "the recorder imports only functions that neither allocate nor lock" {
    grep -v '^#' "$PROGRAMS/recorder_imports.txt" | tr ' ' '\n' >allowed
    nm -D --undefined-only "$RECORDER" | sed 's/.* //; s/@.*//; s/^__isoc23_//' >imported
    grep -qx strlen imported
    run -1 grep -vxFf allowed imported

    # A call of a function that the recorder also wraps is not an import, but has a relocation.
    nm -D --defined-only "$RECORDER" | sed 's/.* //' | grep -v '^exec' >wrapped
    readelf -rW "$RECORDER" | awk '{ print $5 }' >relocated
    run -1 grep -xFf wrapped relocated
}

# assert_recorded_beside LIBRARY: with LIBRARY before or after the recorder, under iohop and under a bare LD_PRELOAD.
assert_recorded_beside() {
    local command=(sh -c 'sort -o out in; cat out | sh -c "cat >copy"') preload
    local expected='get_file("copy").bytes_written == 108894 and get_file("out"; "stdio").bytes_written == 108894'
    for preload in "$RECORDER:$1" "$1:$RECORDER"; do
        run -0 profile_command -- env LD_PRELOAD="$preload" "${command[@]}"
        [ -z "$output" ]
        assert_profile "$expected"
        local logs
        logs=$(mktemp -d "$BATS_TEST_TMPDIR/logs.XXXXXX")
        run -0 timeout -s KILL 60 env DARSHAN_LOGPATH="$logs" LD_PRELOAD="$preload" "${command[@]}"
        [ -z "$output" ]
        PROFILE=$logs assert_profile "$expected"
    done
}

@test "programs are recorded beside jemalloc, tcmalloc and mimalloc" {
    for library in libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
        [ -z "$(LD_PRELOAD=$library env true 2>&1)" ] || skip "$library is not installed"
        assert_recorded_beside $library
    done
}

@test "programs are recorded beside an allocator that does I/O under its lock" {
    cc -D_GNU_SOURCE -shared -fPIC -o allocator.so "$PROGRAMS/allocator.c"
    assert_recorded_beside "$PWD/allocator.so"
}

@test "a program built with AddressSanitizer runs with default options of its own" {
    require_command io-patterns-asan
    cc -fsanitize=address -o program -x c - <<'END'
#include <stdio.h>
const char *__asan_default_options(void) { return "detect_leaks=0"; }
int main(void) { return fputs("data", fopen("out", "w")) < 0; }
END
    profile_command -- ./program
    assert_profile 'get_file("out"; "stdio").bytes_written == 4'
}

@test "a child is recorded whatever its environment and however it was started" {
    cc -o program "$PROGRAMS/start_children.c"
    for case in {cleared,preload,large}:{system,vfork} cleared:{popen,wordexp,posix_spawn,syscall} preload:popen; do
        ./program "${case%:*}" "${case#*:}" | sort >../expected
        profile_command -- ./program "${case%:*}" "${case#*:}" | sed "s|^LD_PRELOAD=.*recorder.so:|LD_PRELOAD=|" |
            sort | diff ../expected -
        assert_profile '.complete and get_file("out").bytes_written == 1000'
    done
}

@test "concurrent calls of system() are all recorded, and the parent's environment is restored" {
    cc -o program "$PROGRAMS/start_children.c"
    run -0 profile_command -- ./program preload threads
    [ "$output" = 'parent: LD_PRELOAD=libm.so.6' ]
    assert_profile 'get_file("out").bytes_written == 20000'
}
