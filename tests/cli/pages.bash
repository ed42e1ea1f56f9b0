# Helpers for the tests of HTML pages, charts and comparisons.

# make_results KIND: writes KIND.jsonl, with synthetic metric values.
make_results() {
    jq -nc --arg kind "$1" -f "$TESTS/pages/make-results.jq" >"$1.jsonl"
}

require_charts() {
    local page
    make_results one
    page=$(iohop report --format html one.jsonl)
    [[ $page != *"built without ECharts"* ]] || skip "needs ECharts"
}

# assert_charts FILTER PAGE: the jq FILTER is true of the array of the charts embedded in PAGE.
assert_charts() {
    sed -n 's|^<script type="application/json">\(.*\)</script>$|\1|p' "$2" | jq -es "$1" >/dev/null ||
        { echo "assertion failed: $1" && return 1; }
}
