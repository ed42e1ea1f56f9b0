#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats' run sets stderr
load helpers
load pages

QUICK=(io . --op write --volume 1M --repeat 1)

@test "a sweep's page starts with its best point, and charts each swept parameter" {
    require_charts
    make_results routes
    iohop report routes.jsonl -o page.html
    assert_contains_text "$(grep '<h1>' page.html)" \
        "at best 6.00 GiB/s, 82% of 7.34 GiB/s (size 64M, threads 32, cufile, direct)"
    grep -qx '<pre>iohop run gds</pre>' page.html
    assert_charts 'map(.title) == ["Speed by size", "Mean latency by size", "Speed by threads",
        "Mean latency by threads", "Latency percentiles", "Speed over time"]' page.html
    assert_charts 'map(.panels[0].kind) == ["lines", "lines", "bars", "bars", "lines", "curves"]' page.html
    assert_charts '[.[0].panels[].series[].dataPoints[].state | values]
        | unique == ["failed", "not steady", "skipped"]' page.html
}

@test "thousands of points get a bounded number of panels, and all their rows" {
    require_charts
    make_results thousands
    iohop report thousands.jsonl -o page.html
    assert_charts 'all(.panels | length <= 12) and any(.title == "Speed by depth")' page.html
    [ "$(grep -c '^<tr><td>\(read\|write\)' page.html)" = 3024 ]
}

@test "several files overlay, as series named after them" {
    require_charts
    cp one.jsonl two.jsonl
    iohop report one.jsonl two.jsonl -o page.html
    assert_charts '.[0].panels[0].series | map(.name) == ["one", "two"]' page.html
}

@test "GPU pairs form a matrix, and a hundred hosts are binned into its rows" {
    require_charts
    make_results peers
    make_results pairs
    iohop report peers.jsonl -o peers.html
    iohop report pairs.jsonl -o pairs.html
    assert_charts '.[0].panels[0] | .kind == "matrix" and .x.names[3] == "GPU 3" and (.cells | length == 12)' peers.html
    assert_charts '.[0].panels[0] | (.x.names | length == 50)
        and all(.cells[] | select(.y == 1); .value == 6e9)' pairs.html
}

@test "a truncated file is shown up to its last record, and invalid files are rejected" {
    make_results routes
    head -c 5000 routes.jsonl >cut.jsonl
    iohop report cut.jsonl -o page.html
    grep -q "This run is incomplete" page.html
    head -n 1 routes.jsonl >header.jsonl
    iohop report --format html header.jsonl | assert_stdin_contains "Nothing was measured"
    : >empty.jsonl
    assert_usage_error "empty" report empty.jsonl -o no.html
    assert_usage_error "neither" report page.html -o no.html
    sed 's/"format":1/"format":2/' routes.jsonl >new.jsonl
    assert_usage_error "newer" report new.jsonl -o no.html
    [ ! -e no.html ]
}

@test "every format tolerates records with any key missing or mistyped" {
    make_results check
    jq -c 'if .type == "point" and .hop != "net" or .params.pair == "0:1" or .type == "verdict"
        then . as $record | ., del(.hop), (paths | select(length < 3 and . != ["type"] and .[0] != "series")) as $path
            | (null, "x", -1, [{}]) as $value | $record | setpath($path; $value)
        else . end' check.jsonl | awk '!seen[$0]++' >odd.jsonl
    jq -c 'del(.hop)' odd.jsonl >sweep.jsonl
    for file in odd.jsonl sweep.jsonl; do
        for format in html csv prometheus; do
            iohop report --format "$format" "$file" >/dev/null
        done
        iohop compare "$file" "$file" >/dev/null
    done
}

@test "every Darshan log gets a page" {
    make-darshan-log made.darshan files=3 trace parallel
    for log in made.darshan ${IOHOP_TEST_DATA:+"$IOHOP_TEST_DATA"/darshan/*.darshan}; do
        iohop report --format html "$log" | grep -a '<h1>' | assert_stdin_contains "I/O"
    done
    make-darshan-log other.darshan job=78 uid=1001
    iohop report --format html made.darshan other.darshan | grep '<h1>' |
        assert_stdin_contains "most I/O time is made.darshan"
}

@test "a profile's page has its layers, heat map, trace and files" {
    require_charts
    name=$'a<b>\n\xff'
    iohop profile --trace -o run.iohop -- dd if=/dev/zero "of=$name" bs=1k count=100
    iohop report run.iohop -o page.html
    assert_charts 'map(.title) | contains(["Time by layer", "Bytes by process", "Request sizes", "Access pattern"])' \
        page.html
    assert_charts '.[] | select(.title == "Offset against time").panels | last.operations
        | [.[range(2; length; 5)]] == [range(100) * 1024]' page.html
    grep -qF 'a&lt;b>\x0a\xff</td>' page.html
}

@test "SVG is one sheet or one file per chart, and is well formed for any name" {
    require_charts
    require_plugin duktape
    require_command xmllint
    make_results hostile
    make_results check
    make-darshan-log made.darshan ranks=8 calls=500 trace
    iohop report hostile.jsonl -o hostile.svg
    iohop report --format svg made.darshan >log.svg
    iohop report --format svg check.jsonl -o figures
    xmllint --noout hostile.svg log.svg figures/*
    grep -q '2.00 GiB/s, 27% of 7.34 GiB/s' figures/01-speed-of-each-hop.svg
    run -1 grep -l 'NaN\|undefined\|<img' hostile.svg log.svg figures/*
    assert_usage_error "--force" report --format svg check.jsonl -o figures
}

@test "PNG is converted by rsvg-convert, whose absence is reported" {
    require_charts
    require_plugin duktape
    require_command rsvg-convert
    iohop report one.jsonl -o one.png
    [ "$(head -c 4 one.png | tail -c 3)" = PNG ]
    run -2 env PATH="$IOHOP_BUILD/bin" iohop report one.jsonl -o none.png
    assert_contains_text "$output" "PNG needs rsvg-convert"
    [ ! -e none.png ]
}

@test "CSV has one row per point, with the records' values, and escapes formulas" {
    make_results routes
    make_results hostile
    iohop report routes.jsonl -o routes.csv
    jq -Rne --slurpfile records routes.jsonl '[inputs | split(",")] | .[0] as $titles
        | ($titles | index("bytes_per_s")) as $speed | all(length == ($titles | length))
        and (.[1:] | map(.[$speed] | tonumber? // null)) == [$records[] | select(.type == "point").bytes_per_s]' \
        routes.csv
    iohop report --format csv hostile.jsonl | assert_stdin_contains "\"'=1</script>"
}

@test "Prometheus gets each series once, with escaped labels" {
    make_results hostile
    make_results check
    iohop report check.jsonl hostile.jsonl hostile.jsonl -o out.prom
    grep -qF 'step="streaming write",path="/scratch",op="write",size="1048576"} 2147483648' out.prom
    grep -qx 'iohop_verdicts{level="fail"} 1' out.prom
    [ -z "$(sed 's/ [^ ]*$//' out.prom | sort | uniq -d)" ]
    label='[a-z_]+="([^"\\]|\\["\\])*"'
    run -1 grep -Ev "^(# (HELP|TYPE) .*|iohop_[a-z0-9_]+(\{$label(,$label)*\})? [0-9.e+-]+)$" out.prom
}

@test "-o selects a report format on a benchmark command, and the records are saved next to it" {
    echo mine >out.jsonl
    run -0 --separate-stderr iohop "${QUICK[@]}" -o out.html --force
    assert_contains_text "$stderr" "the records in out-2.jsonl"
    grep -q '<h1>Storage' out.html
    assert_points 'length == 1' out-2.jsonl
    [ "$(cat out.jsonl)" = mine ]
    iohop "${QUICK[@]}" -o table.csv
    [ "$(wc -l <table.csv)" = 2 ]
    assert_usage_error "--force" "${QUICK[@]}" -o table.csv
    assert_usage_error "for profiles" "${QUICK[@]}" -o out.darshan
}

@test "check writes its page automatically, and overwrites only a page that it generated" {
    echo mine >out.html
    run -0 --separate-stderr iohop check --only memory -o out.jsonl
    assert_contains_text "$stderr" "out-2.html"
    grep -q '<h1>.*memory' out-2.html
    [ "$(cat out.html)" = mine ]
    mv out-2.html out.html
    iohop check --only memory -o out.jsonl --force
    [ "$(echo out*)" = "out.html out.jsonl" ]
}
