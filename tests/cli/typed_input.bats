#!/usr/bin/env bats
# Input as people, their editors and their scripts for other tools write it.
load helpers

@test "a comma that may be part of one size is refused, and lists stay valid" {
    assert_usage_error "65B,536B" io --size 65,536
    assert_usage_error "ambiguous" io --volume 1,5G
    assert_usage_error "ambiguous" io --volume 1,048,576
    iohop io --api null --op write --size 65B,536B,512,4K --threads 1,128 --dry-run --json |
        assert_points 'length == 8'
}

@test "an invalid IOHOP_ variable is an error, and an empty one is unset" {
    for name in GPU_TIMEOUT MPI_TIMEOUT MPI MPI_GPU_AWARE SYSROOT; do
        run -2 env "IOHOP_$name=invalid" iohop topo
        assert_contains_text "$output" "IOHOP_$name"
    done
    IOHOP_MPI_TIMEOUT='' iohop topo
}

@test "a plan may have no-break spaces, CR line ends and a home directory" {
    mkdir data
    printf 'steps:\r-\xc2\xa0command:\xc2\xa0io\r\xc2\xa0 size: 4\xe2\x80\xafK\r  dir: ~/data\r' >plan.yaml
    HOME=$PWD iohop run plan.yaml --dry-run --json | assert_points 'length > 0 and all(.params.size == 4096)'
}

@test "rewritten results are read, or the error names the rewrite" {
    iohop io --api null --op write --time 0.01 -o out.jsonl
    tr '\n' '\r' <out.jsonl >cr.jsonl
    iohop report cr.jsonl --format json | cmp - out.jsonl
    jq -s . out.jsonl >array.json
    assert_usage_error "JSON array" report array.json
    jq . out.jsonl >indented.json
    assert_usage_error "indented" report indented.json
}

@test "C1 control characters are escaped in JSON and CSV" {
    printf 'steps:\n- {name: "a\\x9bb", command: io, api: "null", op: write, time: 0.01}\n' >plan.yaml
    iohop run plan.yaml -o out.csv
    assert_stdin_contains 'a\u009bb' <out.jsonl
    assert_stdin_contains 'a\xc2\x9bb' <out.csv
}

@test "gdsio ignores empty arguments, reads MB as MiB, and changes no user's file" {
    iohop gdsio -D . -s 2MB -x 1 -I 1 "" | assert_stdin_contains "2048/2048(KiB)"
    { head -c 1M /dev/zero && seq 300000; } >image
    assert_usage_error "--force" gdsio -f image -s 1M -x 1 -I 1
    mv image gdsio.0
    assert_usage_error "--force" gdsio -D . -s 1M -x 1 -I 1
    assert_usage_error "--force" gdsio -D . -s 4M -x 1 -I 0
}

@test "gdsio recognizes its files in a copy without extended attributes" {
    mkdir first second
    iohop gdsio -D first -w 2 -s 1M -x 1 -I 1
    cp first/* second
    iohop gdsio -D second -w 2 -s 1M -x 1 -I 1
}

@test "h5perf has h5perf's default sizes, and caps them as h5perf does" {
    iohop h5perf -A posix "" -i 0 -X 1M | awk '/Transfer Buffer Size/ { print $4 }' | xargs |
        assert_stdin_equals "131072 262144"
}

@test "rvs ends with a verdict for each action" {
    printf 'actions:\n- {name: up, module: pebb, device: all, duration: 10, block_size: 1024}\n' >rvs.conf
    printf -- '- {name: absent, module: pebb, device: 99}\n- {name: stress, module: gst}\n' >>rvs.conf
    run -2 --separate-stderr iohop rvs -c rvs.conf --backend host -q -n 2
    awk '$2 ~ /^(up|absent|stress)$/ { print $4, $6 }' <<<"$output" | xargs |
        assert_stdin_equals "PEBB PASS PEBB FAIL GST SKIPPED PEBB PASS PEBB FAIL GST SKIPPED"
}
