#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and run sets stderr
load helpers
load storage

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
}

@test "check measures each hop, reports the bottleneck and saves its records" {
    run -0 --separate-stderr iohop check dir
    for line in "streaming write" "streaming read" "depth 1" "saturated" "write and sync" "every byte" \
        "create an empty file" "The bottleneck is"; do
        assert_contains_text "$output" "$line"
    done
    saved=$(echo iohop-check-*.jsonl)
    assert_contains_text "$stderr" "$saved"
    assert_points 'all(.status != "failed") and any(.hop == "memory" and .bytes_per_s > 0)' "$saved"
    assert_records '(map(select(.on_path and .status == "ok")) | min_by(.bytes_per_s).hop) as $slowest
        | any(.bottleneck and .hop == $slowest)' "$saved"
    assert_directory_empty
}

@test "--only restricts the check to the given hops" {
    iohop check dir --only metadata -o out.jsonl
    assert_points 'all(.hop == "metadata")' out.jsonl
    assert_usage_error "did you mean storage" check dir --only stroage
}

@test "a missing directory is rejected before any measurement" {
    assert_usage_error "No such file" check dir nowhere
    [ -z "$(find . -name 'iohop-*')" ]
    assert_directory_empty
}

# bats test_tags=unsanitized
@test "a rate far below the baseline is retested twice, and fails" {
    iohop check dir --only metadata -o first.jsonl
    jq -c 'if .type != "point" then . else del(.interval, .sustained_ops_per_s)
        | .ops_per_s *= (if .params.op == "create" then 1000 else 0.001 end) end' first.jsonl >baseline.jsonl
    run -3 iohop check dir --only metadata --baseline baseline.jsonl -o out.jsonl
    assert_points 'map(select(.params.op == "create").again) == [null, 1, 2]' out.jsonl
    assert_records 'map(select(.level == "fail") | [.kind, .step, .metric, .value < .usual])
        == [["baseline", "create an empty file", "ops_per_s", true]]' out.jsonl
    assert_directory_empty
}
