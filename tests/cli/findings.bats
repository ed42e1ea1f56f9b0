# Findings on real programs. unit/findings.c tests the rules' arithmetic, and bench/whatif.sh runs every program of
# tests/injected at full size.
load helpers

# assert_findings FILTER PROFILE: the jq FILTER is true of the JSON report of PROFILE.
assert_findings() {
    iohop report --format json "$2" | jq -c '{headline, io_matters, findings, phases}' | assert_records ".[0] | $1"
}

# assert_fault_detected PROGRAM: its fault is the first finding, on the marked line, and its repaired variant lacks it.
assert_fault_detected() {
    local finding line
    finding=$(awk -v program="$1" '$1 == program { print $2 }' "$TESTS/injected/programs.txt")
    line=$(find "$TESTS/injected" -name "$1.c" -exec grep -n '// injected fault' {} + | cut -d: -f1)
    mkdir "$1" "$1.repaired"
    (cd "$1" && "$TESTS/injected/profile-program" "$1" faulty quick profile)
    (cd "$1.repaired" && "$TESTS/injected/profile-program" "$1" repaired quick profile)
    assert_findings ".findings[0] | .id == \"$finding\" and .site.line == $line
        and (.site.file | endswith(\"$1.c\"))" "$1/profile"
    assert_findings "all(.findings[]; .id != \"$finding\")" "$1.repaired/profile"
    rm -r "$1" "$1.repaired"
}

@test "small requests are detected" {
    for program in unbuffered_log small_reads random_phase; do
        assert_fault_detected "$program"
    done
}

@test "redundant metadata operations are detected" {
    for program in reopen_per_line repeated_stats search_path; do
        assert_fault_detected "$program"
    done
}

@test "excessive syncs are detected" {
    [ "$(stat -fc %T .)" != tmpfs ] || skip "needs a disk"
    assert_fault_detected sync_per_record
    assert_fault_detected file_per_sample
}

@test "faults in parallel I/O are detected" {
    require_command mpirun.mpich injected_independent_writes
    assert_fault_detected interleaved_writes
    assert_fault_detected independent_writes
}

@test "programs without a fault get no finding" {
    for mode in faulty repaired; do
        for program in clean_copy clean_checkpoints; do
            "$TESTS/injected/profile-program" "$program" "$mode" quick "$program.$mode"
            assert_findings '.findings == []' "$program.$mode"
        done
    done
}

@test "the summary and the text report start with the headline and the findings" {
    run -0 iohop profile -o p -- dd if=/dev/zero of=out bs=64 count=200k status=none
    assert_contains_text "${lines[0]}" "I/O matters in this run"
    assert_contains_text "${lines[1]}" "1. small-requests"
    iohop report p | sed -n 1,12p | assert_stdin_contains "Fix: Give dd a block size"
    assert_findings '.findings[0] | (.path | endswith("/out")) and .start < .end and .seconds <= .end - .start' p
}

@test "an interval of random writes within one file is a separate phase" {
    "$TESTS/injected/profile-program" random_phase faulty quick p
    assert_findings 'any(.phases[]; .pattern == "random writes of 256 B" and .site.function == "write_particles")' p
}

@test "a stripped program's call site is reported by module and offset" {
    strip -o stripped "$(command -v injected_repeated_stats)"
    touch input
    run -0 iohop profile -o p -- ./stripped faulty 100000
    assert_contains_text "$output" "in stripped+0x"
    assert_contains_text "$output" "compile with -g"
}

@test "a run without I/O is reported as such" {
    iohop profile -q -o p -- true
    assert_findings '.findings == [] and (.io_matters | not) and (.headline | contains("does not matter"))' p
}

@test "Darshan logs get findings too" {
    make-darshan-log a.darshan files=5 calls=100000 size=100
    assert_findings '.findings[0].id == "small-requests"' a.darshan
    [ -n "${IOHOP_TEST_DATA:-}" ] || return 0
    cd "$IOHOP_TEST_DATA/darshan"
    assert_findings '.findings[0].id == "rank-imbalance"' imbalanced-io.darshan
    assert_findings '.findings | length == 1 and .[0].id == "slow-target"
        and (.[0].evidence | contains("OST 14"))' sample-badost.darshan
    assert_findings '.findings == []' sample-goodost.darshan
    iohop report dxt.darshan | assert_stdin_contains "named pipes"
}
