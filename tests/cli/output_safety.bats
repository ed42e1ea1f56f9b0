#!/usr/bin/env bats
# What --force may replace, who may read an output, and how signals and suspensions end a measurement.
load helpers

SHORT_RUN=(--api null --op write --time 0.01)

has_entries() {
    [ -n "$(ls -A "$1")" ]
}

@test "--force replaces no input, under any of its names" {
    seq 300000 >data
    ln data link
    printf 'steps:\n- {command: io, file: data, repeat: 1}\n' >plan.yaml
    printf 'actions:\n- {name: a, module: pebb, device: all, duration: 10, block_size: 1024}\n' >rvs.conf
    mkdir runs
    iohop io "${SHORT_RUN[@]}" -o runs/a.jsonl
    checksums=$(cksum data plan.yaml rvs.conf runs/a.jsonl)
    assert_usage_error "is an input" io --file data -o link --force
    assert_usage_error "is an input" run plan.yaml -o plan.yaml --force
    assert_usage_error "is an input" run plan.yaml -o data --force
    assert_usage_error "is an input" report runs -o runs/a.jsonl --force
    assert_usage_error "is an input" check --from runs/a.jsonl -o runs/a.jsonl --force
    assert_usage_error "is an input" rvs -c rvs.conf -a -l rvs.conf --backend host
    [ "$(cksum data plan.yaml rvs.conf runs/a.jsonl)" = "$checksums" ]
}

@test "neither a dry run nor a second run replaces results" {
    iohop io "${SHORT_RUN[@]}" -o out.jsonl
    cp out.jsonl expected
    iohop io "${SHORT_RUN[@]}" -o out.jsonl --force --dry-run
    run -2 flock out.jsonl iohop io "${SHORT_RUN[@]}" -o out.jsonl --force
    assert_contains_text "$output" "still writing"
    cmp out.jsonl expected
}

@test "an export is no more readable than its profile" {
    umask 022
    iohop profile -q -o app.iohop -- dd if=/dev/zero of=data count=1 status=none
    touch replaced.csv
    for name in app.html app.json replaced.csv; do
        iohop report app.iohop -o "$name" --force
    done
    iohop report app.iohop >redirected
    stat -c %a app.html app.json replaced.csv redirected | sort -u | assert_stdin_equals 600
    chmod 644 app.iohop
    iohop report app.iohop -o shared.json
    stat -c %a shared.json | assert_stdin_equals 644
}

@test "a point is measured again after a suspension" {
    iohop io --api null --op write --time 2 -o out.jsonl >/dev/null 2>stderr 3>&- &
    pid=$!
    suspend_until_noticed() {
        kill -STOP "$pid" && kill -CONT "$pid"
        grep -q "was suspended" stderr
    }
    wait_until test -s out.jsonl
    wait_until suspend_until_noticed
    wait "$pid"
    assert_records '[.[] | select(.type == "point") | .status] == ["ok"]' <out.jsonl
}

@test "SIGQUIT removes the scratch files" {
    mkdir data
    ulimit -c 0
    iohop io data --op write --volume 1M --time 600 >/dev/null 3>&- &
    wait_until has_entries data
    kill -QUIT $!
    assert_exit_status 131 $!
    [ -z "$(ls -A data)" ]
}
