#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
load helpers
load pages

setup() {
    cd "$BATS_TEST_TMPDIR" && make_results routes
}

# modify_point FILTER: copies routes.jsonl to new.jsonl, applying the jq FILTER to one point.
modify_point() {
    jq -c 'def scale($factor): .bytes_per_s *= $factor | .interval |= map(. * $factor);
        if .params == {op: "read", api: "posix", cache: "cold", size: 4194304, threads: 4}
        then '"$1"' else . end' routes.jsonl >new.jsonl
}

@test "equal runs have no regression" {
    jq -c 'select(.status != "failed")' routes.jsonl >old.jsonl
    run -0 iohop compare old.jsonl old.jsonl --tolerance 6%
    assert_contains_text "$output" "No regression: of 94 points, 94 unchanged"
}

@test "a point is unknown if its interval admits a loss beyond the tolerance, or if it fails in both runs" {
    run -0 iohop compare routes.jsonl routes.jsonl
    assert_contains_text "$output" "Inconclusive: of 95 points, 95 unknown"
    assert_contains_text "$output" "0.949 to 1.05  unknown: too noisy to exclude a loss"
    assert_contains_text "$output" "unknown: failed in both runs"
}

@test "a slowdown beyond the noise and the tolerance exits 3, and a speedup exits 0" {
    modify_point 'scale(0.85)'
    run -3 iohop compare routes.jsonl new.jsonl
    [[ $(grep 'worse$' <<<"$output") =~ size\ 4M,\ threads\ 4,\ posix,\ cold.*0.850\ +0.806\ to\ 0.896 ]]
    iohop compare routes.jsonl new.jsonl --tolerance 20%
    iohop compare new.jsonl routes.jsonl --json | assert_records 'map(select(.outcome == "better")) | length == 1'
    modify_point 'scale(0.85) | .interval = [.bytes_per_s * (0.8, 1.2)]'
    iohop compare routes.jsonl new.jsonl
}

@test "a wide interval does not hide an estimated loss of over 20%" {
    modify_point 'scale(0.26) | .interval = [.bytes_per_s * (0.1, 1.9)]'
    run -3 iohop compare routes.jsonl new.jsonl --json
    assert_records 'map(select(.regression).outcome) == ["unknown"]' <<<"$output"
    run -3 iohop compare routes.jsonl new.jsonl
    assert_contains_text "$output" "the estimate is 74% worse"
    iohop compare routes.jsonl new.jsonl --tolerance 80%
    modify_point 'scale(0)'
    run -3 iohop compare routes.jsonl new.jsonl
}

@test "a point that was skipped, or that a truncated run lacks, is a regression" {
    modify_point '{type, test, params, status: "skipped", reason: "no space"}'
    run -3 iohop compare routes.jsonl new.jsonl
    assert_contains_text "$output" "missing: skipped: no space"
    for line_count in 1 2; do
        head -"$line_count" routes.jsonl >new.jsonl
        run -3 --separate-stderr iohop compare routes.jsonl new.jsonl --json
        assert_records "map(select(.regression and .side == \"old\").reason)
            | length == 96 - $line_count and unique == [\"the new run did not finish\"]" <<<"$output"
    done
    iohop compare new.jsonl routes.jsonl
}

@test "a point that differs only by a changed default is not comparable, and fails nothing" {
    iohop io . --op write --pattern random --size 4K --volume 1M --time 10ms -o measured.jsonl
    for cache in cold warm direct; do
        jq -c --arg cache "$cache" 'if .type == "point" then .params.cache = $cache | del(.key) else . end' \
            measured.jsonl >"$cache.jsonl"
    done
    run -0 iohop compare cold.jsonl direct.jsonl
    assert_contains_text "$output" "not comparable: the default of --cache differs; --cache cold restores it"
    iohop compare cold.jsonl direct.jsonl --json |
        assert_records 'map(select(.side == "old") | [.option, .regression]) == [["--cache cold", null]]'
    jq -c 'if .type == "run" then .command += ["--cache=direct"] else . end' direct.jsonl >explicit.jsonl
    run -2 iohop compare cold.jsonl explicit.jsonl
    run -2 iohop compare warm.jsonl direct.jsonl
}

@test "a metadata rate that iohop 0.1 took from a cache fails nothing" {
    modify_point '.test = "meta"' && mv new.jsonl old.jsonl
    modify_point '.test = "meta" | scale(0.01) | .cached_op_fraction = 0'
    run -0 iohop compare old.jsonl new.jsonl
    assert_contains_text "$output" "the old point may have measured a client's cache"
}

@test "the steps of two checks match whatever depth and volume each chose" {
    jq -c 'if .type == "point" and .params.size == 4194304 and .params.threads == 4 and .params.cache == "cold"
        then .hop = "storage" | .step = "4K random read, saturated at 4" | .params += {depth: 1, volume: 8192}
        else select(.type != "point") end' routes.jsonl >old.jsonl
    jq -c 'if .step then .step += "0" | .params += {depth: 10, volume: 4096} else . end' old.jsonl >new.jsonl
    run -0 iohop compare old.jsonl new.jsonl
    assert_contains_text "$output" "of 1 point, 1 unchanged"
}

@test "a higher latency is a regression" {
    modify_point '.metric = "latency_ns" | .interval = [.latency_ns.mean * (0.99, 1.01)]'
    mv new.jsonl old.jsonl
    modify_point '.metric = "latency_ns" | .latency_ns.mean *= 2 | .interval = [.latency_ns.mean * (0.99, 1.01)]'
    run -3 iohop compare old.jsonl new.jsonl
}

@test "a point that now fails is a regression, and one without a confidence interval is unknown" {
    modify_point '{type, test, params, status: "failed", reason: "wrong data"}'
    run -3 iohop compare routes.jsonl new.jsonl
    assert_contains_text "$output" "failed: wrong data"
    modify_point 'scale(0.85) | del(.interval)'
    run -0 iohop compare routes.jsonl new.jsonl
    assert_contains_text "$output" "unknown: no confidence interval"
    modify_point 'scale(0.5) | del(.interval)'
    run -3 iohop compare routes.jsonl new.jsonl
}

@test "compare lists unmatched points and configuration differences" {
    modify_point '.params.threads = 5'
    jq -c 'if .type == "point" then .path = "/a" | .filesystem.options = "rw,noatime" else . end' routes.jsonl \
        >old.jsonl
    jq -c 'if .type == "point" then .path = "/b" | .filesystem.options = "rw,sync"
        elif .type == "run" then .hosts[0].kernel = "6.8.0" else . end' new.jsonl >moved.jsonl
    run -3 iohop compare old.jsonl moved.jsonl
    [[ $output =~ Only\ in\ the\ old.*threads=4.*Only\ in\ the\ new.*threads=5 ]]
    [[ $output =~ kernel\ +6.1.0\ +6.8.0 && $output =~ options\ +noatime\ +sync ]]
}

@test "two profiles are compared by their I/O time" {
    make-darshan-log small.darshan calls=1000000 size=512
    make-darshan-log large.darshan calls=500 size=1024000
    run -0 iohop compare small.darshan large.darshan
    assert_contains_text "$output" "I/O time went from 1.00 s to 500 us"
    [[ $output =~ posix\ writes\ +2.00M\ +1.00k ]]
    run -3 iohop compare large.darshan small.darshan
    iohop compare small.darshan small.darshan
    assert_usage_error "two profiles or two results files" compare small.darshan routes.jsonl
}

@test "invalid usage and runs with no common point exit 2" {
    make_results one
    assert_usage_error "specify two" compare one.jsonl
    assert_usage_error "No such file" compare one.jsonl nowhere
    assert_usage_error "5% or 0.05%" compare one.jsonl one.jsonl --tolerance 0.05
    assert_usage_error "not a percentage" compare one.jsonl one.jsonl --tolerance much
    run -2 iohop compare one.jsonl routes.jsonl
    assert_contains_text "$output" "nothing was compared"
}
