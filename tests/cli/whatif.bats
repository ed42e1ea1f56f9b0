# iohop whatif. whatif_speed.bats tests its accuracy.
load helpers
load mpi

# assert_whatif_record FILTER: the jq FILTER is true of the first whatif record on standard input.
assert_whatif_record() {
    assert_records "map(select(.type == \"whatif\")) | .[0] | $1"
}

profile_dd() {
    mkdir data
    iohop profile -q -o p -- dd if=/dev/zero of=data/out bs=64 count=100k status=none
}

@test "whatif replays a finding and its fix, and accesses none of the program's files" {
    require_command strace
    profile_dd
    ASAN_OPTIONS=detect_leaks=0 strace -f --seccomp-bpf -o calls -e trace=%file iohop whatif p -o saved.jsonl >text
    assert_whatif_record '.finding == "small-requests" and .status == "ok" and .recorded_seconds > 0
        and .replayed_seconds > 0 and .fixed_seconds > 0
        and (.replayed_trials[0].command | test("size=64 .*sync=none"))
        and (.fixed_trials[0] | (.command | test("size=1M .*sync=none")) and .share > 0.98)' <saved.jsonl
    assert_contains_text "$(cat text)" "with sequential requests of 1 MiB"
    iohop report saved.jsonl | grep Fixed | assert_stdin_equals "$(grep Fixed text)"
    run ! grep -F data/out calls
    [ "$(ls -A data)" = out ]
}

@test "each kind of finding is replayed with its own parameters" {
    [ "$(stat -fc %T .)" != tmpfs ] || skip "needs a disk"
    while read -r program replayed fixed; do
        mkdir "$program"
        (cd "$program" && "$TESTS/injected/profile-program" "$program" faulty quick p)
        iohop whatif "$program/p" --top 1 --time-limit 1 --json | assert_whatif_record ".status == \"ok\" and
            (.replayed_trials[0].command | test(\"$replayed\")) and (.fixed_trials[0].command | test(\"$fixed\"))"
    done <<'END'
sync_per_record sync-call=fsync.*sync=each sync=end
reopen_per_line reopen=yes size=64
file_per_sample meta.*op=create.*sync=each io.*sync=end
search_path op=miss files=50
END
}

@test "MPI-IO is replayed by ranks, which whatif can start itself, or by threads" {
    require_mpi
    "$TESTS/injected/profile-program" independent_writes faulty quick p
    MPI=mpich launch_ranks 2 iohop whatif p --top 1 --time-limit 1 --json |
        assert_whatif_record '(.fixed_trials[0].command | test("api=mpiio.*collective=yes.*ranks=2"))
        and (.paste | test("write_all"))'
    SLURM_NTASKS=2 IOHOP_MPI=mpich iohop whatif p --top 1 --time-limit 1 --json |
        assert_whatif_record '.fixed_trials[0].command | test("api=mpiio.*ranks=2")'
    iohop whatif p --no-launch --top 1 --time-limit 1 --json |
        assert_whatif_record '(.replayed_trials[0].command | test("threads=2"))
        and any(.notes[]; test("had 2 ranks and this has 1"))'
}

@test "a log from another machine keeps its findings" {
    make-darshan-log a.darshan files=5 calls=100000 size=100 path=/no/such/out
    run -2 iohop whatif a.darshan
    assert_contains_text "$output" "does not exist here"
    assert_contains_text "$output" "Fix: "
}

@test "a missing, read-only or full directory is reported, and --dir relocates the trials" {
    profile_dd
    rm -r data
    run -2 iohop whatif p
    assert_contains_text "$output" "data does not exist here"
    assert_contains_text "$output" "small-requests"
    assert_usage_error "cannot open the directory nowhere" whatif p --dir nowhere
    iohop whatif p --dir . --dry-run --json |
        assert_whatif_record '.status == "planned" and (has("fixed_seconds") | not)'

    require_root
    mkdir data
    run -2 unshare -m sh -c 'mount -t tmpfs -o ro none data && iohop whatif p'
    assert_contains_text "$output" "is read-only here"
    run -2 unshare -m sh -c 'mount -t tmpfs -o size=1m none data && iohop whatif p'
    assert_contains_text "$output" "is nearly full"
    unshare -m sh -c 'mount -t tmpfs none data && iohop whatif p --dir data --json' |
        assert_whatif_record '.moved and .expected_run_seconds > 0'
}

@test "a profile without findings runs no trial" {
    iohop profile -q -o p -- true
    run -0 iohop whatif p
    assert_contains_text "$output" "no fix to test"
    assert_usage_error "takes one profile" whatif
    assert_usage_error "nowhere" whatif nowhere
}
