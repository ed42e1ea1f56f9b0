#!/usr/bin/env bats
# Reading and writing Darshan logs, and the two compatible parsers. bench/darshan.sh compares them with Darshan's.
load helpers

# sum_counter COUNTER LOG: prints the sum of COUNTER over darshan-parser's data lines.
sum_counter() {
    iohop darshan-parser --show-incomplete "$2" |
        awk -F'\t' -v name="$1" '$4 == name { sum += $5 } END { printf "%.0f\n", sum }'
}

# Prints a line per log: path, rank count, whether truncated, and the bytes read and written by POSIX, MPI-IO and stdio.
list_expected_totals() {
    if [ -n "${IOHOP_TEST_DATA:-}" ]; then
        tail -n +2 "$IOHOP_TEST_DATA/darshan/expected.tsv" | cut -f 1,6- |
            awk -v directory="$IOHOP_TEST_DATA/darshan/" '{ print directory $0 }'
    fi
    make-darshan-log made.darshan ranks=3 parallel trace capped
    echo made.darshan 3 yes 0 122880 0 122880 0 122880
}

@test "totals match the expected values, also after a round trip through the writer" {
    list_expected_totals >expected
    while read -r log rank_count truncated bytes; do
        iohop report --force -o rewritten.darshan "$log" 2>/dev/null
        for input in "$log" rewritten.darshan; do
            echo "$log, as $input"
            iohop report --format json "$input" | jq -r '[.ranks, (if .complete then "no" else "yes" end),
                (.totals | (.posix, .mpiio, .stdio) | (.bytes_read, .bytes_written) | . // 0)] | join(" ")' |
                assert_stdin_equals "$rank_count $truncated ${bytes//$'\t'/ }"
        done
    done <expected
}

@test "darshan-parser prints the columns that scripts read" {
    make-darshan-log a.darshan parallel
    run -0 iohop darshan-parser a.darshan
    assert_contains_text "$output" $'# exe: ./app -n 4\n# uid: 1000\n# jobid: 77\n'
    assert_contains_text "$output" $'\tPOSIX_BYTES_WRITTEN\t40960\t/scratch/out\t/scratch\tlustre\n'
    assert_contains_text "$output" $'\tMPIIO_F_WRITE_TIME\t0.000010\t/scratch/out\t'
    assert_contains_text "$output" $'\tH5D_WRITES\t10\t/scratch/out:/grid:x\t'
    assert_contains_text "$output" $'\tLUSTRE_COMP1_OST_ID_1\t9\t'
    [ "$(grep -c $'^POSIX\t1\t' <<<"$output")" = 86 ]
    sum_counter POSIX_SIZE_WRITE_1K_10K a.darshan | assert_stdin_equals 20
    [ "$(awk '$4 ~ /HEATMAP_WRITE/ { sum += $5 } END { print sum }' <<<"$output")" = 81920 ]
}

@test "darshan-parser sums with --total, --perf and --file, also through a symlink" {
    make-darshan-log a.darshan ranks=4 files=2 calls=1000 size=1048576
    ln -s "$(command -v iohop)" darshan-parser
    run -0 ./darshan-parser --total --perf --file a.darshan
    assert_contains_text "$output" $'total_POSIX_WRITES: 8000\n'
    assert_contains_text "$output" $'total_POSIX_ACCESS1_COUNT: 8000\n'
    assert_contains_text "$output" $'# write_only: 2 8388608000 0\n'
    assert_contains_text "$output" "# agg_perf_by_slowest: 4000000.000000 # MiB/s"
    run -1 grep -c $'^POSIX\t' <<<"$output"
    assert_usage_error "no option '--totl'" darshan-parser --totl a.darshan
    assert_usage_error "takes one" darshan-parser
}

@test "darshan-dxt-parser prints each operation with its OSTs and thread" {
    make-darshan-log a.darshan trace parallel threads=2 size=6000
    run -0 iohop darshan-dxt-parser a.darshan
    assert_contains_text "$output" \
        $'# DXT, rank: 1, hostname: node1\n# DXT, number of threads: 2\n# DXT, write_count: 10, read_count: 0\n'
    assert_contains_text "$output" \
        " X_POSIX       0  write        1            6000            6000      0.0002      0.0002   [5] [9]      1"
    [ "$(grep -c '^ X_MPIIO' <<<"$output")" = 20 ]
    make-darshan-log b.darshan
    iohop darshan-dxt-parser b.darshan | assert_stdin_contains "no DXT module data"
}

@test "a log that hit Darshan's memory limit is reported as incomplete, and the parsers require --show-incomplete" {
    make-darshan-log a.darshan capped trace
    iohop report a.darshan | assert_stdin_contains "Incomplete: "
    for parser in darshan-parser darshan-dxt-parser; do
        run -2 iohop $parser a.darshan
        assert_contains_text "$output" "add --show-incomplete"
        run -0 iohop $parser --show-incomplete a.darshan
        assert_contains_text "$output" "incomplete data"
    done
}

@test "the error for an invalid log names the file and the cause" {
    make-darshan-log a.darshan trace
    head -c 100 a.darshan >head.darshan
    head -c -1 a.darshan >cut.darshan
    { head -c -6 a.darshan && printf 'damage'; } >damaged.darshan
    { printf 4.00 && tail -c +5 a.darshan; } >future.darshan
    printf '2.06\0\0\0\0' | gzip >old.darshan.gz
    gzip <a.darshan >packed.gz
    echo text | tee text.darshan >text
    : >empty.darshan
    for command in report darshan-parser; do
        assert_usage_error "head.darshan: the log is truncated" $command head.darshan
        assert_usage_error "cut.darshan: the log is truncated" $command cut.darshan
        assert_usage_error "future.darshan: Darshan format version 4.00 is newer" $command future.darshan
        assert_usage_error "old.darshan.gz: the log is from Darshan version 2" $command old.darshan.gz
        assert_usage_error "run gunzip" $command packed.gz
        assert_usage_error "text.darshan: not a Darshan log" $command text.darshan
        assert_usage_error "text: it is neither" $command text
        assert_usage_error "empty.darshan: the file is empty" $command empty.darshan
        assert_usage_error "missing.darshan: No such file" $command missing.darshan
    done
    assert_usage_error "damaged.darshan: the DXT_POSIX region is corrupt" report damaged.darshan
    run -2 iohop darshan-dxt-parser damaged.darshan
}

@test "mutated logs cause no crash" {
    make-darshan-log raw.darshan raw ranks=1 calls=3 trace parallel
    make-darshan-log zlib.darshan trace parallel threads=2
    fuzz-darshan 1000 raw.darshan zlib.darshan 2>errors || { tail -40 errors && return 1; }
    grep -q corrupt errors
}
