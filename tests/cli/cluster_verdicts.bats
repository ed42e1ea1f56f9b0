#!/usr/bin/env bats
# Verdicts and reports of a multi-node check, from synthetic records.
load helpers
load pages

setup() {
    cd "$BATS_TEST_TMPDIR" && require_command python3
}

# evaluate_check STATUS ARG...: evaluates the records of `made-up-check ARG...`, expecting exit status STATUS. Sets
# $output to the text report, and $verdicts to "level kind hosts" of each warning and failure.
evaluate_check() {
    made-up-check "${@:2}" >check.jsonl
    run "-$1" --separate-stderr iohop check --from check.jsonl ${BASELINE:+--baseline "$BASELINE"} --json
    verdicts=$(jq -rs 'map(select(.type == "verdict" and .level != "ok")
        | [.level, .kind] + (.hosts | sort) | join(" ")) | sort | join("; ")' <<<"$output")
    run "-$1" iohop check --from check.jsonl ${BASELINE:+--baseline "$BASELINE"}
}

@test "healthy nodes pass, including one with different hardware" {
    evaluate_check 0 8 node2:cpu=older node2:memory=0.3 node5:kernel=6.1
    [ -z "$verdicts" ]
    assert_contains_text "$output" "None of the 8 nodes is an outlier"
    assert_contains_text "$output" "No other node has the processor of node2"
    assert_contains_text "$output" "node5 differs in kernel 6.1 (usually 6.8)"
}

@test "a slow node is reported with its configuration differences, separately from a slow link" {
    evaluate_check 3 20 node17:net=0.24 node17:BIOS=1.0 node2:node9=0.5
    [ "$verdicts" = "fail link node2 node9; fail node node17" ]
    [[ $output =~ "node17: network through mlx5_0:1 at 2"[345]"% of its peers, to every other node" ]]
    assert_contains_text "$output" "It differs in BIOS 1.0 (usually 2.4)"
    assert_contains_text "$output" "--exclude=node17"
}

@test "one slow or missing port or GPU out of eight fails the node" {
    GPUS=8 PORTS=8 evaluate_check 3 8 node1:port5=0.5 node2:gpu=0.4 node3:GPUs=7 \
        "node4:active ports=7" node6:storage=0.2
    [ "$verdicts" = "fail missing node3; fail missing node4; fail node node1; fail node node2; fail node node6" ]
    assert_contains_text "$output" "node1: network through mlx5_5:1"
    assert_contains_text "$output" "--exclude='node[1-4],node6'"
}

@test "slow links with a common endpoint are attributed to that node" {
    evaluate_check 3 8 node1:node{2,3,4,5}=0.3
    [ "$verdicts" = "fail node node1" ]
    assert_contains_text "$output" "to 4 of 7 nodes"
}

@test "a node whose link tests were all skipped is reported with the reason" {
    made-up-check 8 node3:net=0.1 | jq -c 'if .test == "net" and (.hosts | index("node3"))
        then del(.bytes_per_s) + {status: "skipped", reason: "the memlock limit is 64 KiB"} else . end' >check.jsonl
    run -3 iohop check --from check.jsonl
    [[ $(tr -s ' \n' ' ' <<<"$output") == *"node3: network"*"at 0% of its peers"*"the memlock limit is 64 KiB"* ]]
}

@test "an outlier that was not retested gets only a warning" {
    RETESTS=0 evaluate_check 0 8 node3:memory=0.2 node4:node5=0.2
    [ "$verdicts" = "warn node node3" ]
    assert_contains_text "$output" "from node"
}

@test "a baseline detects a cluster-wide slowdown" {
    made-up-check 8 >before.jsonl
    evaluate_check 0 8 all:net=0.5
    BASELINE=before.jsonl evaluate_check 3 8 all:net=0.5 all:kernel=6.9
    [ "$verdicts" = "fail baseline" ]
    assert_contains_text "$output" "network is at 50% of the baseline, cluster-wide"
    assert_contains_text "$output" "changed in kernel 6.9 (was 6.8)"
    BASELINE=before.jsonl evaluate_check 0 12
    assert_contains_text "$output" "No slowdown since"
}

@test "a baseline must come from a check, and also applies to a single node" {
    iohop io --api null --time 5ms -o io.jsonl
    assert_usage_error "not the results of one 'iohop check'" check --baseline io.jsonl
    assert_usage_error "No such file" check --baseline nowhere
    iohop check --only memory -o now.jsonl
    jq -c 'if .bytes_per_s then .bytes_per_s *= 1000 | del(.interval) else . end' now.jsonl >faster.jsonl
    run -3 iohop check --from now.jsonl --baseline faster.jsonl
    assert_contains_text "$output" "memory is at 0% of the baseline"
}

@test "the page shows the nodes side by side and the matrix of links" {
    require_charts
    made-up-check 8 node3:net=0.25 >check.jsonl
    run -3 --separate-stderr iohop check --from check.jsonl --json
    echo "$output" >evaluated.jsonl
    page=$(iohop report evaluated.jsonl --format html)
    assert_contains_text "$page" "Fail: node3: network"
    assert_contains_text "$page" "Node comparison"
    # node3's column of the steps, and its row of the links
    assert_contains_text "$page" '{"x":2,"y":3,"value":25'
    [[ $page =~ '{"x":0,"y":2,"value":5'[0-9]{9} ]]
}
