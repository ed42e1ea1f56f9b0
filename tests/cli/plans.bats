#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # plans hold ${...}; bats' run sets stderr
load helpers
load storage
load mpi

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
}

# get_plan_steps FILE ARG...: prints the steps of the plan record of a dry run.
get_plan_steps() {
    iohop run "$@" --dry-run --json | jq -ecs '.[1].steps'
}

@test "steps take defaults, variables and the command line, in that order" {
    cat >plan.yaml <<'END'
variables:
  sizes: [4K, 8K]
  extra: no
defaults: {volume: 1M, time: 5ms, files: 10}
steps:
  - {name: data, command: io, op: read, size: "${sizes}"}
  - {name: names, command: meta, op: stat, repeat: 2}
  - {name: extra, command: io, api: "null", op: read, when: "${extra}"}
END
    run -0 --separate-stderr iohop run plan.yaml --dir dir
    assert_contains_text "$output" "data: io"
    assert_contains_text "$stderr" iohop-run-
    assert_points 'map([.step, .status, .params.size, .params.time, .params.repeat]) ==
        [["data", "ok", 4096, 0.005, null], ["data", "ok", 8192, 0.005, null], ["names", "ok", 0, null, 2]]
        and all(.path | endswith("/dir"))' iohop-run-*.jsonl
    iohop run plan.yaml --dir dir --set sizes=1K --set extra=yes --set threads=2 --repeat 1 --dry-run --json |
        assert_points 'length == 3 and .[0].params.size == 1024
        and all(.params | .threads == 2 and .repeat == 1 and .time == null)'
    assert_directory_empty
}

@test "expectations become verdicts, and an unmet one exits 3" {
    printf 'steps:\n- {command: io, api: "null", op: read, time: 5ms, expect: [1 KiB/s, "${more}"]}\nvariables: {more: p99 under 1 s}\n' >plan.yaml
    iohop run plan.yaml -o met.jsonl
    assert_records 'map(select(.type == "verdict").level) == ["ok", "ok"]' met.jsonl
    run -3 iohop run plan.yaml --set 'more=at least 100 PiB/s' -o missed.jsonl
    assert_contains_text "$output" "FAIL: step 1 misses 'at least 100 PiB/s'"
}

@test "--dry-run reports the point count, duration and disk space, and creates no files" {
    echo 'steps: {a: {command: io, size: 4K..16K, threads: [1, 2], volume: 8M, time: 10}}' >plan.yaml
    run -0 iohop run plan.yaml --dir dir --dry-run
    [[ $output =~ "total"\ +12\ +"2.0 min"\ +"16.0 MiB" ]]
    iohop run plan.yaml --dir dir --dry-run --json | assert_records '.[1] | .points == 12 and .disk_bytes == 16777216'
    [ "$(find . -mindepth 1 | sort | xargs)" = "./dir ./plan.yaml" ]
}

@test "all plan errors are reported together, with line numbers, before anything runs" {
    cat >plan.yaml <<'END'
defaults:
  verfy: full
steps:
  - name: fine
    command: io
  - name: fine
    command: oi
  - command: io
    treads: 4
    size: 4Q
    op: ${opp}
    expect: fast
  - command: io
    dir: /nowhere
  - {command: io, api: posix, depth: 4}
variables: {op: read}
job: {nods: 2}
defualts: {}
END
    run -2 --separate-stderr iohop run plan.yaml
    for diagnostic in "2: .*did you mean verify" "6: line 4 has a step named" "7: .*did you mean io" \
        "9: .*did you mean threads" "10: size: '4Q'" '11: .*did you mean ${op}' "12: expect: 'fast'" \
        "13: .*/nowhere" "15: .*supports only --depth 1" "17: .*did you mean nodes" "18: .*did you mean defaults"; do
        grep -q "^iohop: plan.yaml:$diagnostic" <<<"$stderr" || assert_contains_text "$stderr" "$diagnostic"
    done
    [ "$(wc -l <<<"$stderr")" = 11 ]
    [ -z "$(find . -name 'iohop-*')" ]
}

@test "a plan parses identically in any encoding and YAML style" {
    printf 'steps:\n  - name: a\n    command: io\n    size: [1M]\n    threads: 2\n    keep: yes\n    time-limit: 2s\n' \
        >clean.yaml
    { printf '\xef\xbb\xbf' && sed 's/$/  \r/' clean.yaml; } >windows.yaml
    iconv -t UTF-16 clean.yaml >wide.yaml
    printf -- '---\nx-io: &io {command: IO, size: 1 MiB}\nsteps:\n  a: {<<: *io, threads: "2", keep: True, time_limit: 2000 ms}' >anchors.yaml
    printf 'steps: {name: a, command: io, size: 1m, --threads: [2], keep: on, time-limit: 2}' >single.yaml
    clean=$(get_plan_steps clean.yaml)
    for file in windows wide anchors single; do
        get_plan_steps $file.yaml | assert_stdin_equals "$clean"
    done
}

@test "a variable's value is not expanded recursively" {
    mkdir '${x}$(touch run)'
    printf 'variables: {x: a, where: dir}\nsteps:\n- {command: meta, dir: "${where}"}\n- {command: meta, dir: "$${x}$(touch run)"}\n' >plan.yaml
    get_plan_steps plan.yaml --set 'where=${x}$(touch run)' |
        jq -e 'all(.options.dir[0] | endswith("/${x}$(touch run)"))'
    assert_usage_error "did you mean where" run plan.yaml --set wher=dir
}

@test "duplicate keys and unused --set options are rejected" {
    printf 'steps:\n- command: meta\n  time_limit: 2\n  time-limit: 3\n' >twice.yaml
    assert_usage_error "twice.yaml:4: 'time-limit' was already given on line 3" run twice.yaml
    echo 'steps: {command: gdsio}' >plan.yaml
    assert_usage_error "command: 'gdsio' is not" run plan.yaml
    echo 'steps: {command: meta}' >plan.yaml
    assert_usage_error "no step of the plan has the option 'depth'" run plan.yaml --set depth=4
}

@test "an expectation's selector tolerates whitespace, and a step can clear the default expectation" {
    cat >plan.yaml <<'END'
defaults: {command: io, api: "null", op: read, time: 5ms, expect: 100 PiB/s}
steps:
  - {expect: []}
  - size: [4K, 1M]
    threads: [1, 2]
    expect: 1 op/s for size = 1 MiB threads=2 and op=read
END
    iohop run plan.yaml -o out.jsonl
    assert_records 'map(select(.type == "verdict")) | length == 1
        and (.[0].text | test("meets .*it has .* at size=1M threads=2"))' out.jsonl
}

@test "plans that exceed a size limit are rejected quickly" {
    echo 'steps: {command: io, size: 1..1G, threads: 1..1024, depth: 1..1024, volume: 1G..1T, op: [read, write, mixed]}' >points.yaml
    assert_usage_error "more than 100000 points" run points.yaml
    { echo 'x-0: &a0 [1, 1]' &&
        for i in {1..40}; do echo "x-$i: &a$i [*a$((i - 1)), *a$((i - 1))]"; done; } >aliases.yaml
    assert_usage_error "aliases.yaml:" run aliases.yaml
    { echo 'variables:' && echo '  a0: 1234' &&
        for i in {1..60}; do echo "  a$i: \${a$((i - 1))}\${a$((i - 1))}"; done &&
        echo 'steps: {command: meta}'; } >text.yaml
    assert_usage_error "at most 4096 bytes" run text.yaml
    { echo 'steps:' && printf -- '- command: meta\n%.0s' {1..1001}; } >steps.yaml
    assert_usage_error "at most 1000 steps" run steps.yaml
    : >empty.yaml
    assert_usage_error "no steps" run empty.yaml
    assert_usage_error "nor a bundled plan (gds, ibv" run sdd
}

@test "a step whose hardware is absent is skipped, with the reason" {
    printf 'steps:\n- {name: rdma, command: net, transport: verbs, size: 8, expect: under 2 us}\n- {command: io, api: "null", op: read, time: 5ms}\n' >plan.yaml
    IOHOP_SYSROOT=$PWD/dir run -0 iohop run plan.yaml -o out.jsonl
    assert_contains_text "$output" "rdma: skipped"
    assert_points 'map(.status) == ["skipped", "ok"] and (.[0].reason | contains("no InfiniBand"))' out.jsonl
    assert_records 'any(.level == "warn" and .step == "rdma")' out.jsonl
    IOHOP_SYSROOT=$PWD/dir run -2 iohop run ibv
    assert_contains_text "$output" "no step of ibv can run here"
}

has_finished_points() {
    [ "$(grep -c finishes out.jsonl)" -ge "$1" ]
}

# signal_after_points SIGNAL POINT_COUNT ARG...: starts `iohop ARG...` in the background, and sends it SIGNAL once
# POINT_COUNT points have finished.
signal_after_points() {
    iohop "${@:3}" >log 2>&1 3>&- &
    wait_until has_finished_points "$2"
    kill "-$1" $!
}

@test "--resume repeats no finished point, after SIGKILL, SIGUSR1 or a partial last line" {
    echo 'steps: {a: {command: io, op: read, volume: 1M, size: [4K, 8K], time: [10ms, 11ms]},
        b: {command: io, api: "null", op: read, size: 1K..8K, time: 0.5, expect: 1 op/s}}' >plan.yaml
    signal_after_points KILL 2 run plan.yaml --dir dir -o out.jsonl
    assert_exit_status 137 $!
    grep -m 2 finishes out.jsonl >before
    printf '{"type":"poi' >>out.jsonl
    signal_after_points USR1 5 run plan.yaml --dir dir -o out.jsonl --resume
    assert_exit_status 1 $!
    assert_contains_text "$(cat log)" "iohop run plan.yaml --dir dir -o out.jsonl --resume"
    assert_records 'last.status == "interrupted" and all(.status != "failed" and .type != "verdict")' out.jsonl

    iohop run plan.yaml --dir dir --resume out.jsonl
    assert_records 'map(.type) == ["run", "plan"] + [range(8) | "point"] + ["verdict", "end"]' out.jsonl
    assert_points 'unique_by([.key, .params.time]) | length == 8' out.jsonl
    grep -m 2 finishes out.jsonl | cmp - before
    cp out.jsonl completed
    iohop run plan.yaml --dir dir --resume -o out.jsonl
    cmp out.jsonl completed
}

@test "--resume rejects a changed plan, an unrelated file and a run in progress" {
    echo 'steps: {a: {command: io, api: "null", op: read, size: [4K, 8K], time: 5ms}}' >plan.yaml
    assert_usage_error "no saved run of plan" run plan.yaml --resume
    iohop run plan.yaml
    cp iohop-run-*.jsonl completed
    echo '# a comment changes nothing' >>plan.yaml
    iohop run plan.yaml --resume
    assert_usage_error "'size' of step 'a' differs" run plan.yaml --resume --size 4K
    run -2 flock iohop-run-*.jsonl iohop run plan.yaml --resume
    assert_contains_text "$output" "still writing"
    cmp iohop-run-*.jsonl completed
    iohop io --api null --time 5ms -o other.jsonl
    assert_usage_error "cannot be resumed" run plan.yaml --resume -o other.jsonl
    assert_usage_error "cannot name a report" run plan.yaml --resume -o page.html
    assert_usage_error "exists" run plan.yaml -o other.jsonl
}

@test "ranks share one plan, and report its errors once" {
    require_mpi
    echo 'steps: {a: {command: io, op: read, volume: 1M, size: 4K, time: 5ms, threads: "${job-ranks}"}}' >plan.yaml
    launch_ranks 2 iohop run plan.yaml --dir dir -o out.jsonl
    assert_points 'length == 1 and .[0].params.threads == 2' out.jsonl
    assert_usage_error "started with 2 rank(s)" run plan.yaml --dir dir --resume -o out.jsonl
    run -2 launch_ranks 2 iohop run plan.yaml --size 4Q
    [ "$(grep -c 4Q <<<"$output")" = 1 ]
}

@test "the shipped plans have the documented point counts" {
    assert_point_count() { iohop run "${@:2}" --dir dir --dry-run --json | assert_points "length == $1"; }
    assert_point_count 96 gds
    assert_point_count 96 gds --set op=write --set pattern=seq
    assert_point_count 24 pio
    assert_point_count 60 pcie --backend host --gpu 0 --numa 0
    assert_point_count 112 ibv
    assert_point_count 4 ssd --set depth=1 --set cache=cold
    assert_point_count 5 ssd --set depth=1 --set cache=cold --set sustained=yes --set sustained-volume=1M
    assert_point_count 11 io500-shapes
    run -0 iohop run io500-shapes --dir dir --time 5ms --volume 4M --set files=20
    assert_contains_text "$output" "no official IO500 score"
    assert_directory_empty
}
