#!/usr/bin/env bats
# report --from-time, --to-time, --path and --process, and the time breakdown's formats.
# shellcheck disable=SC2016,SC2086,SC2154 # child shells' variables; lists of options; bats sets stderr
load helpers
load profile

# assert_report FILTER ARG...: the jq FILTER is true of `iohop report --format json ARG...`.
assert_report() {
    iohop report --format json "${@:2}" >report.json
    jq -e "$1" report.json >/dev/null && return
    echo "assertion failed: $1"
    jq -c '{seconds, selection, notes, findings}, .files[:5][]' report.json
    return 1
}

# Two dd processes write "first" and then, after a pause whose middle is $MIDDLE, "data/second".
profile_two_phases() {
    mkdir -p data
    profile_command "$@" -- sh -c 'dd if=/dev/zero of=first bs=100 count=300; sleep 0.1
        dd if=/dev/zero of=data/second.tmp bs=5000 count=20; mv data/second.tmp data/second' 2>/dev/null
    MIDDLE=$(iohop report --format json "$PROFILE" | jq '[.by_process[] | select(.command | startswith("dd"))]
        | sort_by(.start) | (.[0].end + .[1].start) / 2')
}

@test "a window, a path and a process select the same calls, in every format" {
    for trace in "" --trace; do
        profile_two_phases $trace
        pid=$(iohop report --format json "$PROFILE" | jq '.by_process[] | select(.command | test("^dd.*bs=5000")).pid')
        assert_report '.totals.posix.writes == 300 and .selection.start == 0' --to-time "$MIDDLE" "$PROFILE"
        for filter in "--from-time $MIDDLE" "--path data" "--path=sec*" "--path $PWD/data/" "--process $pid"; do
            echo "$trace $filter"
            assert_report '.totals.posix | .writes == 20 and .bytes_written == 100000
                and (.write_sizes | map(.count) == [20])' $filter "$PROFILE"
            assert_report '(.by_site | map(.writes) | add) >= 20 and (.by_site | map(.writes) | add) < 300
                and .totals.posix.first_write_ns / 1e9 > '"$MIDDLE" $filter "$PROFILE"
        done
        for format in text csv html perfetto darshan; do
            iohop report --force --format $format --top 0 --from-time "$MIDDLE" -o narrowed "$PROFILE"
            [ $format != darshan ] || { iohop darshan-parser narrowed >parsed && mv parsed narrowed; }
            grep -q "$PWD/data/second" narrowed
            run -1 grep -E "$PWD/(first|data/second.tmp)" narrowed
        done
        iohop report --format perfetto --from-time "$MIDDLE" "$PROFILE" |
            jq -e "[.traceEvents[].ts | numbers] | min / 1e6 >= $MIDDLE - 1e-6"
    done
    assert_report '.processes == 2 and .totals.posix.writes == 320' --process dd "$PROFILE"
    assert_report '(.time_breakdown | add) / .seconds - 1 | fabs < 0.001' --from-time "$MIDDLE" "$PROFILE"
}

@test "a window of a log is exact with DXT, and is marked approximate without" {
    make-darshan-log traced.darshan ranks=3 calls=1000 trace # a call starts every 100 us
    make-darshan-log plain.darshan ranks=3 calls=1000
    assert_report '.seconds == 0.025 and .selection.approximate == false
        and (.totals.posix | .writes == 750 and .bytes_written == 750 * 4096 and .write_ns == 750000)' \
        --from-time 10ms --to-time 35ms traced.darshan
    assert_report '.selection.approximate and (.totals.posix.writes | . > 740 and . < 760)' \
        --from-time 10ms --to-time 35ms plain.darshan
    run -0 --separate-stderr iohop report --format csv --to-time 35ms plain.darshan
    assert_contains_text "$stderr" approximate
    iohop report --from-time 10ms --to-time 35ms --process 2 -o part.darshan traced.darshan
    iohop darshan-dxt-parser part.darshan | awk '$1 == "X_POSIX" { count[$2]++ } END { for (r in count) print r, count[r] }' |
        assert_stdin_equals "2 250"
}

@test "ranks that are not selected do not count as idle" {
    make-darshan-log even.darshan ranks=4 calls=100000 size=65536
    assert_report '.by_rank | map(.rank) == [1]' --process rank:1 even.darshan
    make-darshan-log busy.darshan ranks=4 calls=100000 size=1048576 files=3
    assert_report '.io_matters and all(.findings[]; .id != "single-writer")' --process 1 busy.darshan
}

@test "an empty selection, a reversed window, results and several jobs are errors" {
    make-darshan-log a.darshan trace
    make-darshan-log b.darshan job=78 uid=1001 path=/scratch/other
    assert_usage_error "--to-time 1.00 s is not after --from-time 2.00 s" report --from-time 2 --to-time 1 a.darshan
    assert_usage_error "not before the end of the run" report --from-time 1h a.darshan
    assert_usage_error "--path '*.h5' matches no file" report --path '*.h5' -o unwritten.json a.darshan
    [ ! -e unwritten.json ]
    assert_usage_error "--process '2' is not a PID, a rank (0 to 1)" report --process 2 a.darshan
    assert_usage_error "no I/O in the selection" report --path out --from-time 0.5 --to-time 0.6 a.darshan
    assert_usage_error "the input has 2 jobs" report --path out a.darshan b.darshan
    assert_usage_error "--by time needs samples" report --format csv --by time a.darshan
    iohop io . --api null --time 10ms -o results.jsonl >/dev/null
    assert_usage_error "not results" report --to-time 1 results.jsonl
}

@test "text, CSV and the page show the time breakdown, and are as private as the profile" {
    profile_command -- io-phases timed >/dev/null
    chmod 600 "$PROFILE"
    iohop report "$PROFILE" >report.txt
    grep -A9 '^Where the time went' report.txt | assert_stdin_contains "of which text conversion"
    grep -A9 '^Lines of the program' report.txt | assert_stdin_contains "io_phases.c:"
    iohop report --by time -o report.csv "$PROFILE"
    assert_report "$(awk -F, '$2 == "" { sum += $3 } END { print sum }' report.csv) / .seconds - 1 | fabs < 0.001" "$PROFILE"
    iohop report --from-time 1ms -o report.html "$PROFILE"
    grep -q 'of which text conversion' report.html
    iohop darshan-parser "$PROFILE" >parsed.txt
    stat -c %a report.txt report.csv report.html parsed.txt | uniq | assert_stdin_equals 600
}
