#!/usr/bin/env bats
# The profile's byte counts for each file equal those that strace records in the same run.
load helpers
load profile

# assert_matches_strace COMMAND...
assert_matches_strace() {
    require_command strace
    local logs=$BATS_TEST_TMPDIR/strace json
    rm -f "$logs".*
    profile_command -- strace -ff -y -s 0 -o "$logs" -e signal=none \
        -e trace=read,write,pread64,pwrite64,readv,writev,preadv,pwritev,preadv2,pwritev2,copy_file_range,sendfile,splice \
        "$@" >/dev/null </dev/null
    awk -v directory="$PWD" -f "$PROGRAMS/strace_bytes.awk" "$logs".* | sort >../expected
    json=$(iohop report --format json "$PROFILE")
    jq -r --arg directory "$PWD/" '.files | map(select(.path | startswith($directory))) | group_by(.path)[]
        | (.[0].path | ltrimstr($directory)) as $name
        | "read \($name) \(map(.bytes_read) | add)", "written \($name) \(map(.bytes_written) | add)"' \
        <<<"$json" | grep -v ' 0$' | sort >../actual
    echo "$*"
    [ -s ../expected ]
    diff ../expected ../actual
    jq -e '.complete and .unexplained_bytes == 0' <<<"$json" >/dev/null || { jq .notes <<<"$json" && return 1; }
    reset_work_directory
}

@test "every variant of a call" {
    for name in $(io-calls); do
        assert_matches_strace io-calls "$name"
    done
}

@test "fortified and 64-bit calls" {
    nm -D "$(command -v io-calls-fortified)" >../symbols
    grep -q __read_chk ../symbols
    grep -q __open64_2 ../symbols
    for name in use_read_write use_vectored_io use_stdio_streams use_dprintf; do
        assert_matches_strace io-calls-fortified "$name"
    done
}

@test "cp, cat, sort and sha256sum" {
    assert_matches_strace cp in out
    assert_matches_strace sh -c 'cat in >out; cat <in >>out; cat in | cat >piped'
    assert_matches_strace sort -r -o out in
    assert_matches_strace sha256sum in
}

@test "tar, dd and a redirected gzip" {
    assert_matches_strace sh -c 'tar -cf out.tar in && mkdir back && tar -xf out.tar -C back'
    assert_matches_strace dd if=in of=out bs=512 status=none
    assert_matches_strace sh -c 'gzip <in >out.gz && gzip -d out.gz'
}

@test "a shell's own redirections" {
    assert_matches_strace bash -c 'exec 7>>log; echo a >&7; { echo b; echo c >other; echo d; } >out; read -r _ <in'
}

@test "Python's copies, subprocesses and pools" {
    require_command python3
    local python
    python=$(python3 -c 'import sys; print(sys.executable)')
    assert_matches_strace "$python" -c 'import shutil, subprocess
shutil.copy("in", "out")
subprocess.run(["cat", "in"], stdout=open("out2", "w"), env={}, cwd=".")'
    for method in fork spawn forkserver; do
        assert_matches_strace "$python" "$PROGRAMS/pool.py" $method
    done
}

@test "C++ streams, with the program's own function as the site" {
    require_command g++
    g++ -g -O2 -o ../streams "$PROGRAMS/streams.cc"
    assert_matches_strace ../streams
    assert_profile '.by_site | max_by(.bytes_written) | .function == "copy_lines" and .line == 8'
}

@test "a Fortran unit left open, with the program's own line as the site" {
    require_command gfortran
    gfortran -g -o ../units "$PROGRAMS/units.f90"
    assert_matches_strace ../units
    assert_profile '.by_site | max_by(.bytes_written) | (.file | endswith("units.f90")) and .line == 6'
}

# strace shows no byte counts for these calls, so the expected values are the program's known totals.
@test "POSIX AIO, libaio and liburing count the bytes transferred" {
    require_command io-async
    for name in use_posix_aio use_libaio use_liburing use_liburing_registered; do
        profile_command -- io-async $name
        assert_profile '.unexplained_bytes == 0 and (get_file("out") | .async_writes == 16 and .async_reads == 17
            and .bytes_written == 65536 and .bytes_read == 65536)'
    done
}

@test "io_uring without liburing produces a note" {
    require_command io-async
    profile_command -- io-async set_up_raw_io_uring
    assert_profile 'has_note("io_uring")'
}

@test "a program that bypasses libc, as Go programs do, has unexplained bytes and an unknown CPU time" {
    cc -o ../bypass "$PROGRAMS/bypass.c" -ldl
    profile_command -- ../bypass
    assert_profile '.complete and (.unexplained_bytes - 16777216 | fabs) < 10000 and .cpu_seconds == null
        and first(.findings[] | select(.id == "unexplained-io")).end == .seconds'
}

@test "a static program's bytes are unexplained, excluding its pipes" {
    require_command io-loop-static
    profile_command -- io-loop-static random 500 1 . >/dev/null
    assert_profile '(.unexplained_bytes - 500 * 4096 | fabs) < 10000 and has_note("static")'
    echo '#include <unistd.h>
        int main(void) { static char b[65536]; for (int i = 0; i < 99; i++) write(1, b, sizeof b); }' |
        cc -w -static -xc -o ../talker -
    profile_command -- sh -c '../talker | wc -c'
    assert_profile '.unexplained_bytes == 0'
    profile_command -- sh -c 'exec ../talker >out'
    assert_profile '(.unexplained_bytes - 99 * 65536 | fabs) < 1000 and has_note("talker could not be followed")'
}
