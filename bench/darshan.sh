#!/bin/bash
# Reading and writing Darshan logs, compared with darshan-parser, darshan-dxt-parser and PyDarshan. $LOGS lists
# directories of real logs (default: $IOHOP_TEST_DATA/darshan), and $PYDARSHAN is the command that runs PyDarshan
# (default: pydarshan if it is on PATH, else python3 -m darshan).
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

read -ra directories <<<"${LOGS:-${IOHOP_TEST_DATA:+$IOHOP_TEST_DATA/darshan}}"
read -ra pydarshan <<<"${PYDARSHAN:-$(command -v pydarshan || echo python3 -m darshan)}"
make-darshan-log "$MEMORY/made.darshan" ranks=4 files=3 calls=100 threads=2 trace parallel
mapfile -t logs < <(find "${directories[@]}" "$MEMORY" -name '*.darshan' ! -name 'Makefile*' -type f)

# print_data_lines COMMAND...: keeps the lines that scripts parse: data, DXT's headings and the values of --perf.
print_data_lines() {
    { "$@" 2>/dev/null || true; } | awk '/^(BG\/Q|MDHIM|AP|(total_)?(DFS|DAOS))/ { next }
        / module data$/ { skipped = $2 ~ /DFS|DAOS/ }
        !skipped && /^([^#]|#\t|# (DXT,|total|read_|write_|unique|shared|agg_))/'
}

count_differing_logs() {
    local log
    for log in "${logs[@]}"; do
        cmp -s <(print_data_lines "$@" "$log") <(print_data_lines iohop "$@" "$log") || echo "$log"
    done | tee /dev/stderr | wc -l
}

print_totals() {
    print_data_lines darshan-parser --total --show-incomplete "$1" | grep -E 'OPENS|READS|WRITES|_BYTES_|_SIZE_' |
        grep -v FDOPENS || true
    print_data_lines darshan-dxt-parser --show-incomplete "$1" |
        awk '/^ X_/ { count++; sum += $6 } END { printf "%d %.0f\n", count, sum }'
}

count_changed_round_trips() {
    local log
    for log in "${logs[@]}"; do
        iohop report --force -o "$MEMORY/rewritten.darshan" "$log" 2>/dev/null
        cmp -s <(print_totals "$log") <(print_totals "$MEMORY/rewritten.darshan") || echo "$log"
    done | tee /dev/stderr | wc -l
}

# measure_report_max FORMAT: prints the maximum, over all logs, of GNU time's FORMAT for `iohop report`.
measure_report_max() {
    local log
    for log in "${logs[@]}"; do
        command time -f "$1" iohop report "$log" 2>&1 >/dev/null | tail -1
    done | sort -g | tail -1
}

# bench_parser NAME LOG PARSER [OPTION...]
bench_parser() {
    is_selected "speed: $1" "$3" || return 0
    compare_commands "speed: $1, original / iohop" 'x >= 2' "measure_seconds ${*:3} ${2@Q}" \
        "measure_seconds iohop ${*:3} ${2@Q}"
}

if is_selected "agreement: parsers" darshan-parser darshan-dxt-parser; then
    print_row "agreement: darshan-parser, logs that differ" "$(count_differing_logs darshan-parser --all)" 'x == 0' \
        "of ${#logs[@]}"
    print_row "agreement: darshan-dxt-parser, logs that differ" \
        "$(count_differing_logs darshan-dxt-parser --show-incomplete)" 'x == 0' "of ${#logs[@]}"
fi
if is_selected "agreement: writer" darshan-parser darshan-dxt-parser; then
    print_row "agreement: written logs whose totals differ" "$(count_changed_round_trips)" 'x == 0' "of ${#logs[@]}"
fi
if is_selected "pydarshan" "${pydarshan[0]}" && "${pydarshan[@]}" --help >/dev/null 2>&1; then
    compare_commands "pydarshan: summary of a log that we wrote / our report" 'x >= 25' \
        "measure_seconds ${pydarshan[*]@Q} summary --output $MEMORY/summary.html $MEMORY/made.darshan" \
        "measure_seconds iohop report $MEMORY/made.darshan"
fi

if is_selected "speed: report"; then
    print_row "speed: report, slowest log, seconds" "$(measure_report_max %e)" 'x < 0.2'
    print_row "speed: report, largest memory, MB" "$(($(measure_report_max %M) / 1000))" 'x < 50'
fi
for parser in darshan-parser darshan-dxt-parser; do
    for log in "${logs[@]}"; do
        echo "$(iohop "$parser" --show-incomplete "$log" | wc -c) $log"
    done | sort -rnu | sed -n 1,3p >"$MEMORY/longest"
    while read -r _ log; do
        bench_parser "${parser#darshan-}, $(basename "$log" .darshan | cut -c-20)" "$log" "$parser" --show-incomplete
    done <"$MEMORY/longest"
done
make-darshan-log "$MEMORY/long.darshan" ranks=8 calls=100000 threads=2 trace
bench_parser "dxt-parser, 800,000 operations" "$MEMORY/long.darshan" darshan-dxt-parser
make-darshan-log "$MEMORY/wide.darshan" ranks=64 files=2000
bench_parser "--total --perf, 128,000 records" "$MEMORY/wide.darshan" darshan-parser --total --perf

if is_selected "speed: 1,000 small logs"; then
    mkdir "$MEMORY/jobs" "$MEMORY/workflow"
    for i in {1..1000}; do
        make-darshan-log "$MEMORY/jobs/$i.darshan" job="$i" ranks=4 files=3 parallel trace
        make-darshan-log "$MEMORY/workflow/$i.darshan" path="/scratch/$i-" ranks=4 files=3 parallel trace
    done
    print_row "speed: 1,000 small logs of 1,000 jobs, seconds" "$(measure_seconds iohop report "$MEMORY/jobs")" 'x < 1'
    print_row "speed: 1,000 small logs of one workflow, seconds" "$(measure_seconds iohop report "$MEMORY/workflow")" \
        'x < 1'
fi

# bench_large_log NAME MAX_SECONDS OPTION...
bench_large_log() {
    local format elapsed memory
    is_selected "scale: $1" || return 0
    make-darshan-log "$MEMORY/large.darshan" "${@:3}"
    for format in text json; do
        read -r elapsed memory < <(
            command time -f '%e %M' iohop report --format $format "$MEMORY/large.darshan" 2>&1 >/dev/null
        )
        print_row "scale: $1, $format, seconds" "$elapsed" "x < $2" "$((memory / 1000)) MB"
    done
}
bench_large_log "10 million operations" 2 ranks=10 calls=1000000 trace
bench_large_log "a million files" 5 ranks=1 files=1000000
