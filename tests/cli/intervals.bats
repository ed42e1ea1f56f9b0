#!/usr/bin/env bats
# Confidence intervals that carry no information appear in no report.
load helpers

@test "a stored interval from a single value, or wider than its value, is not reported" {
    iohop io --api null --op read --time 20ms --json >measured.jsonl
    for factors in "1, 1" "0, 3.93"; do
        jq -c "if .type == \"point\" then .interval = [.bytes_per_s * ($factors)] else . end" measured.jsonl >in.jsonl
        iohop report in.jsonl >report.txt
        iohop report --format html in.jsonl >page.html
        for file in report.txt page.html; do
            grep -q "did not settle" "$file"
            [ "$(grep -cE '±[0-9.]+%|Error bars are' "$file")" = 0 ]
        done
        iohop report --format csv in.jsonl | assert_stdin_contains ",bytes_per_s,,,"
        iohop report --format json in.jsonl | cmp - in.jsonl
    done
}

@test "a narrow interval is not rounded to zero" {
    iohop io --api null --op read --time 20ms --json |
        jq -c 'if .type == "point" then .interval = [.bytes_per_s * (0.9999, 1.0001)] else . end' >in.jsonl
    iohop report in.jsonl | assert_stdin_contains "±0.1%"
}
