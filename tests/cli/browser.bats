#!/usr/bin/env bats
load helpers
load pages

@test "pages work in Chromium, with no script error and no network request" {
    require_charts
    require_command node npm chromium
    "$TESTS/../scripts/web-tools" || skip "needs the npm registry"
    for kind in one routes check hostile; do
        make_results "$kind"
        iohop report "$kind.jsonl" -o "$kind.html"
    done
    make-darshan-log trace.darshan ranks=1 calls=20000 trace
    make-darshan-log large.darshan ranks=4096 calls=50 trace
    iohop report trace.darshan -o trace.html
    iohop report large.darshan -o large.html
    node --test "$TESTS/pages/pages.test.mjs"
}
