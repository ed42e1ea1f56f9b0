# Advice in the terms of the profiled program, and where and how iohop whatif makes its predictions.
load helpers

# assert_first_finding PROFILE FILTER
assert_first_finding() {
    iohop report --format json "$1" >report.json
    jq -e ".findings[0] | $2" report.json || { jq .findings report.json && false; }
}

# assert_whatif_record FILTER: the jq FILTER is true of the first whatif record on standard input.
assert_whatif_record() {
    assert_records "map(select(.type == \"whatif\")) | .[0] | $1"
}

@test "the advice for small writes names the idiom of the program's language" {
    require_command python3
    iohop profile -q -o python -- python3 -c '
with open("log", "w") as log:
    for index in range(100000): print(index, file=log, flush=True)'
    assert_first_finding python '.id == "small-requests" and (.fix | test("buffering=.*flush=True"))'
    iohop profile -q -o dd -- dd if=/dev/zero of=out bs=64 count=100k status=none
    assert_first_finding dd '.fix | test("bs=1M")'
}

@test "all calls of SQLite's transactions are one finding" {
    require_command python3
    iohop profile -q -o p -- python3 -c '
import sqlite3
connection = sqlite3.connect("rows.db", isolation_level=None)
connection.execute("PRAGMA synchronous = OFF")
connection.execute("CREATE TABLE numbers (value)")
for index in range(1500): connection.execute("INSERT INTO numbers VALUES (?)", (index,))'
    iohop report --format json p >report.json
    [ "$(jq '[.findings[] | select(.fix | test("transaction.*BEGIN"))] | length' report.json)" = 1 ]
}

@test "one cached stat for each path is no finding" {
    mkdir tree
    (cd tree && seq 3000 | xargs touch)
    iohop profile -q -o p -- find tree -size +1
    # A stalled host can make the calls look uncached, which has other advice.
    iohop report --format json p | jq -e 'all(.findings[]; .fix | test("Query each path once") | not)'
}

@test "no trial runs inside a software installation" {
    mkdir -p conda/conda-meta conda/share venv/data lib/site-packages/package
    touch venv/pyvenv.cfg
    for directory in conda/share venv/data lib/site-packages/package; do
        iohop profile -q --force -o p -- dd if=/dev/zero of=$directory/out bs=64 count=50k status=none
        iohop whatif p --dry-run --json |
            assert_whatif_record ".status == \"planned\" and (.dir | test(\"$directory\") | not)"
        assert_usage_error "software installation" whatif p --dir $directory
    done
    ln -s conda/share link
    assert_usage_error "software installation" whatif p --dir link
}

@test "failed lookups are predicted from the profile where no trial can run" {
    require_command python3
    iohop profile -q -o p -- python3 -c '
import os
for index in range(100000): os.path.exists("/missing-directory/module")'
    iohop whatif p --top 1 --json | assert_whatif_record '.finding == "failed-lookups" and .outcome == "helps"
        and .expected_run_seconds < .run_seconds and (.basis | test("^the profile")) and (has("dir") | not)'
}
