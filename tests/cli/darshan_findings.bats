#!/usr/bin/env bats
# The conclusions about Darshan logs, against the counters that darshan-parser prints.
load helpers

# Reads darshan-parser's output, and prints each file's sums by module as JSON. `seconds` bounds the slowest rank's.
sum_files() {
    awk -F'\t' '$4 ~ /_BYTES_(READ|WRITTEN)$|_F_(READ|WRITE|META|SLOWEST_RANK)_TIME$/ && $5 > 0 {
            key = $1 "\t" $6; keys[key]
            if ($4 ~ /BYTES_READ/) read[key] += $5
            else if ($4 ~ /BYTES_WRITTEN/) written[key] += $5
            else if (($2 < 0) == ($4 ~ /SLOWEST/) && (time[key, $2] += $5) > slowest[key]) slowest[key] = time[key, $2]
        } END { for (key in keys) printf "%s\t%.0f\t%.0f\t%f\n", key, read[key], written[key], slowest[key] }' |
        jq -Rn '[inputs / "\t" | {module: .[0], path: .[1], read: .[2], written: .[3], seconds: .[4]}
            | (.read, .written, .seconds) |= tonumber]'
}

# Prints the findings that the counters of their own files contradict.
# shellcheck disable=SC2016 # jq's variables
FIND_CONTRADICTIONS='
    def list_totals: scan("(?:moved|moved [0-9]+% of|read and|wrote) ([0-9.]+) ([KMGT])iB(?!/)") as [$number, $unit]
        | ($number | tonumber) * pow(1024; "BKMGT" | index($unit));
    .seconds as $run | .io_seconds as $io | .findings as $findings
    | if ($findings | map(.seconds) | add // 0) > 1.001 * $run then "the findings exceed the run" else empty end,
      ($findings[] | . as $finding
        | [$files[0][] | select(.path | if $finding.paths then IN($finding.paths[])
            else . == $finding.path or startswith($finding.path + "/") end)]
        | group_by(.module) as $modules
        | [$modules[] | (map(.read) | add), (map(.written) | add), (map(.read + .written) | add)] as $totals
        | select($finding.seconds > 1.001 * ($modules | map(map(.seconds) | add) | max // 0)
            or any($finding.evidence | list_totals; . as $bytes | all($totals[]; . / $bytes - 1 | fabs > 0.01)))
        | $finding)'

@test "a finding's bytes and time are those of the files that it names" {
    make-darshan-log made.darshan ranks=2 calls=100000 size=100 files=4
    for log in made.darshan ${IOHOP_TEST_DATA:+"$IOHOP_TEST_DATA"/darshan/*.darshan}; do
        echo "$log"
        iohop report --force -o report.json "$log"
        jq -e '.io_seconds <= .seconds' report.json
        jq -e '.findings == []' report.json >/dev/null && continue
        iohop darshan-parser --show-incomplete "$log" 2>/dev/null | sum_files >files.json
        jq --slurpfile files files.json "$FIND_CONTRADICTIONS" report.json | assert_stdin_equals ""
    done
    [ -n "${IOHOP_TEST_DATA:-}" ] || return 0
    iohop report --format json "$IOHOP_TEST_DATA/darshan/imbalanced-io.darshan" |
        jq -e '.findings[0] | .id == "rank-imbalance" and .path == "/lus/theta-fs0/3981085427"'
    iohop report --format json "$IOHOP_TEST_DATA/darshan/dxt.darshan" |
        jq -e '.io_matters == false and .io_seconds < 1 and .totals.posix.seconds < 1'
}

@test "the wait for a named pipe's peer is not I/O time" {
    make-darshan-log pipe.darshan ranks=1 path=/scratch/pipe_7 open=900ms
    iohop report --format json pipe.darshan | jq -e '.io_matters == false and .totals.posix.seconds < 0.01
        and any(.notes[]; contains("named pipes"))'
    make-darshan-log slow.darshan ranks=1 path=/scratch/pipeline.log open=900ms
    iohop report --format json slow.darshan | jq -e '.io_matters and .totals.posix.seconds > 0.9'
}
