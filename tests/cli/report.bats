#!/usr/bin/env bats
# iohop report, on Darshan logs that make-darshan-log writes.
# shellcheck disable=SC2154 # bats' run sets stderr
load helpers

# assert_report FILTER ARG...: the jq FILTER is true of the output of `iohop report --format json ARG...`.
assert_report() {
    iohop report --format json "${@:2}" | assert_records ".[0] | $1"
}

@test "JSON has the fixed keys, and omits those that the log cannot supply" {
    make-darshan-log a.darshan ranks=3 files=2 calls=10 size=4096 parallel
    assert_report '.ranks == 3 and .processes == 3 and .complete and .findings == [] and .seconds > 1' a.darshan
    assert_report '.totals.posix | .writes == 60 and .bytes_written == 245760 and .reads == 0
        and .seconds == 6e-5' a.darshan
    assert_report '.totals | keys == ["hdf5", "mpiio", "pnetcdf", "posix", "stdio"]' a.darshan
    assert_report '.files | length == 10 and all(.writes == 30 and .bytes_written == 122880)' a.darshan
    assert_report '.unexplained_bytes == null and (.totals.posix | has("random_writes") | not)' a.darshan
    assert_report '.by_object[0] | .name == "/grid:x" and .path == "/scratch/out"' a.darshan
    assert_report '(.by_rank | length) == 3 and .by_folder[0].files == 2' a.darshan
    assert_report '.files[0] | .stripe_targets == [5, 9] and .common_sizes[0].least == 4096' a.darshan --detail
}

@test "text starts with the summary, and --top limits the tables" {
    make-darshan-log a.darshan files=12 calls=1000 size=1024
    run -0 iohop report a.darshan
    assert_contains_text "$output" "2 processes ran for 1.10 s, read 0 B and wrote 23.4 MiB in 12 files."
    assert_contains_text "$output" "I/O does not matter in this run: it took 12.0 ms of 1.10 s (1.1%)"
    assert_contains_text "$output" "Files (the top 10 of 12 by time)"
    iohop report --top 0 a.darshan | grep -c /scratch/out | assert_stdin_equals 12
}

@test "CSV has one row per file, or per group of --by" {
    make-darshan-log a.darshan files=2
    run -0 iohop report --format csv a.darshan
    assert_contains_text "${lines[0]}" "path,layer,reads,writes,bytes_read,bytes_written,seconds,"
    assert_contains_text "${lines[1]}" "/scratch/out,posix,0,20,0,81920,0.000020000,"
    for grouping in file layer folder rank site; do
        iohop report --format csv --by $grouping a.darshan | awk -F, '{ print NF }' | uniq | wc -l |
            assert_stdin_equals 1
    done
    iohop report --format csv --by rank a.darshan | tail -1 | assert_stdin_equals 1,0,20,0,81920,0.000020000
}

@test "special characters in names are escaped in every format" {
    make-darshan-log a.darshan trace path=$'=a,"b"\n\e[2J\xff' command=$'x\e[2J'
    for format in text json csv perfetto; do
        iohop report --format $format a.darshan >out
        run -1 grep -c $'\e' out
        iconv -f utf-8 -t utf-8 out >/dev/null
    done
    assert_report '.files[0].path == "=a,\"b\"\n\u001b[2J\\xff"' a.darshan
    iohop report --format csv a.darshan | assert_stdin_contains "\"'=a,\"\"b\"\""
    iohop darshan-parser a.darshan | awk -F'\t' '/^POSIX/ { print NF }' | uniq | assert_stdin_equals 8
}

@test "the output's extension selects the format, and no file is overwritten" {
    make-darshan-log a.darshan
    iohop report -o out.json a.darshan
    assert_records '.[0].ranks == 2' out.json
    assert_usage_error "out.json exists" report -o out.json a.darshan
    iohop report --force --format csv -o out.json a.darshan
    grep -q ^path, out.json
    assert_usage_error "is an input" report --force -o a.darshan a.darshan
    assert_usage_error "'xml' is not one of text" report --format xml a.darshan
    assert_usage_error "specify a results file" report
    run -1 iohop report -o /dev/full a.darshan
}

@test "results are shown as text and JSON" {
    cat >r.jsonl <<'END'
{"type":"run","format":1,"id":"x","command":["iohop","io","."],"hosts":[{"name":"n1"}]}
{"type":"point","test":"io","params":{"op":"read"},"status":"ok","metric":"bytes_per_s","bytes_per_s":104857600}
{"type":"end","status":"ok"}
END
    iohop report r.jsonl | assert_stdin_contains "100 MiB/s"
    iohop report --format json r.jsonl <(cat r.jsonl) | assert_points 'length == 2'
    assert_usage_error "for profiles" report --format darshan r.jsonl
    make-darshan-log a.darshan
    assert_usage_error "a.darshan is a profile" report r.jsonl a.darshan
}

@test "CSV of results keeps every digit of a number, and distinguishes a metric from a parameter of its name" {
    cat >r.jsonl <<'END'
{"type":"run","format":1,"id":"x"}
{"type":"point","test":"io","params":{"ops":7},"status":"ok","ops":5,"seconds":0.1,"bytes_per_s":715827882.6666666}
{"type":"end","status":"ok"}
END
    run -0 iohop report --format csv r.jsonl
    assert_contains_text "${lines[0]}" ",hosts,ops,status,bytes,measured_ops,seconds,bytes_per_s,"
    assert_contains_text "${lines[1]}" "r.jsonl,x,,io,,,,,7,ok,,5,0.1,715827882.6666666,"
}

@test "the logs of one job become one report" {
    mkdir logs
    make-darshan-log logs/a.darshan ranks=1 trace
    make-darshan-log logs/b.darshan ranks=2 start=1700000010 trace
    assert_report '.ranks == 3 and .seconds > 11 and (.files | length) == 1 and .totals.posix.writes == 30' logs
    assert_report '.jobs | length == 1 and .[0].logs == 2' logs --group jobs
    iohop darshan-dxt-parser logs | grep -E 'X_POSIX +2 +write +0 +40960 +4096 +10.0001 '
}

@test "a job that reads another job's files joins its workflow" {
    make-darshan-log a.darshan job=1
    make-darshan-log b.darshan job=2 op=read
    assert_report '.totals.posix | .reads == 20 and .writes == 20' a.darshan b.darshan
    make-darshan-log c.darshan job=3 op=read uid=5
    assert_report '.jobs | length == 3' .
}

@test "separate jobs give a table, sorted by I/O time" {
    mkdir -p logs/2024/1
    make-darshan-log logs/a.darshan job=1 calls=5
    make-darshan-log logs/2024/1/b.darshan job=2 calls=50
    make-darshan-log logs/renamed job=1 calls=20 start=1800000000
    echo notes >logs/README
    assert_report '[.jobs[].writes] == [100, 40, 10]' logs
    iohop report logs | assert_stdin_contains "3 jobs"
    iohop report --format csv logs | cut -d, -f1,3 | sed -n 1,2p | xargs |
        assert_stdin_equals "path,job_id logs/2024/1/b.darshan,2"
    assert_report '.ranks == 6' logs --group workflow
    assert_usage_error "3 jobs" report --format perfetto logs
    assert_usage_error "3 separate jobs" darshan-parser logs
}

@test "in a directory, an invalid log is reported and the others are read" {
    mkdir logs empty
    make-darshan-log logs/a.darshan
    head -c 1400 logs/a.darshan >logs/cut.darshan
    mkfifo logs/pipe.darshan
    run -0 --separate-stderr iohop report --format json logs
    assert_contains_text "$stderr" "logs/cut.darshan: the log is truncated"
    assert_records '.[0] | .totals.posix.writes == 20 and .complete == false' <<<"$output"
    assert_usage_error "empty: the directory contains no profile" report empty
}

@test "Perfetto gets a slice for each operation, on a track for each rank and thread" {
    make-darshan-log a.darshan trace threads=2
    iohop report -o a.perfetto a.darshan
    assert_records '.[0].traceEvents | map(select(.ph == "X")) | length == 20 and (map(.args.bytes) | add) == 81920
        and (map([.pid, .tid]) | unique | length) == 4 and (.[0] | .ts == 100 and .dur == 1)' a.perfetto
    assert_records '.[0].traceEvents | any(.args.name == "rank 1 on node1")' a.perfetto
    make-darshan-log b.darshan
    iohop report --format perfetto b.darshan |
        assert_records '.[0].traceEvents | map(select(.ph == "b").args.bytes) | add == 81920'
}

@test "every format treats a null or mistyped member of a record as absent" {
    cat >absent.jsonl <<'EOF'
{"type":"run","format":1}
{"type":"point","test":"net","params":{"pairs":"all","pair":"0:1"},"status":"ok","ends":[{"rank":0},{"rank":1}]}
{"type":"point","test":"net","params":{"pairs":"all","pair":"0:2"}}
{"type":"point","hop":"gpu","on_path":true}
{"type":"ranking","fastest":[{}],"crossovers":[{}]}
{"type":"whatif"}
{"type":"absent"}
{"type":"verdict"}
{"type":"end"}
EOF
    for value in null '[[]]'; do
        jq -c --argjson v "$value" '{reason: $v, step: $v, bytes: $v, bytes_per_s: $v, metric: $v, latency_ns: $v,
            filesystem: $v, level: $v, text: $v, site: $v, started: $v} + .' absent.jsonl >mistyped.jsonl
        for format in text csv prometheus html; do
            iohop report --format $format absent.jsonl >expected
            iohop report --format $format mistyped.jsonl >actual
            sed 's/^mistyped\.jsonl/absent.jsonl/' actual | diff expected -
        done
    done
}
