#!/usr/bin/env bats
# Runs each parser on deterministic mutations of the project's files. profile.bats and darshan.bats fuzz their own.
load helpers

# run_fuzzer TARGET RUNS SUBSTRING: RUNS mutations per seed. SUBSTRING in stderr shows that they reached the parser.
run_fuzzer() {
    "$TESTS/fuzz/make-seeds" "$1" seeds
    TMPDIR=$PWD timeout -s KILL 120 "fuzz-$1" "$2" seeds/* 2>errors || { tail -40 errors && return 1; }
    grep -aq -- "$3" errors
}

@test "mutated results cause no crash in report, compare or check" {
    run_fuzzer results 15 "is corrupt"
}

@test "mutated plans cause no crash" {
    run_fuzzer plan 80 "no such option"
}

@test "mutated site files cause no crash" {
    run_fuzzer site 300 "is not an integer"
}

@test "mutated expectations cause no crash" {
    run_fuzzer expectation 1000 "is not a size"
}

@test "mutated command lines cause no crash" {
    run_fuzzer options 60 "is too large"
}

@test "mutated RVS configurations cause no crash" {
    run_fuzzer rvs 1000 "is too large"
}

@test "mutated gdsio job files cause no crash" {
    run -0 iohop --version
    [[ $output == *inih* ]] || skip "needs inih"
    run_fuzzer gdsio 2000 "no such key"
}

@test "mutated manifests cause no crash" {
    run_fuzzer manifest 100 "is corrupt"
}

@test "mutated safetensors headers and indexes cause no crash" {
    run_fuzzer safetensors 300 "invalid JSON"
}

@test "mutated GGUF headers cause no crash" {
    run_fuzzer gguf 200 "truncated or corrupt"
}

@test "mutated Lustre layouts cause no crash" {
    run_fuzzer lustre 3000 "2 components, 2 stripes"
}

@test "mutated Zarr metadata, Parquet footers and symbols cause no crash" {
    run_fuzzer arrays 2000 "20 chunks"
    rm -r seeds
    run_fuzzer symbols 2000 "std::fs::File::write"
}

@test "mutated sysfs trees cause no crash" {
    run_fuzzer sysfs 10 "rows"
}

@test "missing or mistyped record keys and an overflowing MemTotal are handled" {
    "$TESTS/fuzz/make-seeds" results seeds
    jq -c 'if .hop == "storage" then del(.hop) else . end' seeds/check.jsonl >no-hops.jsonl
    run -1 iohop check --from no-hops.jsonl # one of its points failed
    assert_contains_text "$output" "The bottleneck is net"
    mkdir jobs
    jq -c '.notes = "text"' seeds/plan.jsonl | tee jobs/1.jsonl >jobs/2.jsonl
    iohop report --format json jobs | assert_points 'all(.between_jobs.jobs == 2)'
    mkdir -p root/proc && echo "MemTotal: 9223372036854775807 kB" >root/proc/meminfo
    IOHOP_SYSROOT=root iohop topo --json | assert_records 'any(.type == "numa" and .memory == 0)'
}

@test "mutated DLIO configurations cause no crash" {
    run_fuzzer dlio 300 "unknown DLIO key"
}
