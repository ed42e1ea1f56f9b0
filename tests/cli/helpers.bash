# Loaded by every bats file. Each test runs in its own temporary directory, with iohop on PATH.
# shellcheck disable=SC2154 # bats' run sets status, output and stderr
bats_require_minimum_version 1.5.0

# Makes `iohop ... | assert_*` assert exit status 0 too. Bash discards the status of $(iohop ...) in an argument, so
# use a pipeline or `run -N` instead. Avoid `head` and `grep -q` in pipelines: the writer may die of SIGPIPE.
set -o pipefail

TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export IOHOP_BUILD=${IOHOP_BUILD:-$TESTS/../build}
export PATH=$IOHOP_BUILD/bin:$IOHOP_BUILD/tests/bin:$TESTS/rigs:$PATH:/usr/sbin:/sbin

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

require_root() {
    [ "$(id -u)" = 0 ] || skip "needs root"
}

require_command() {
    local name
    for name; do
        command -v "$name" >/dev/null || skip "needs $name"
    done
}

require_plugin() {
    compgen -G "$IOHOP_BUILD/lib/iohop/$1*.so" >/dev/null || skip "needs the $1 plug-in"
}

# assert_contains_text TEXT SUBSTRING
assert_contains_text() {
    [[ $1 == *"$2"* ]] || { printf 'expected "%s" in:\n%s\n' "$2" "$1" && return 1; }
}

# assert_stdin_contains SUBSTRING
assert_stdin_contains() {
    assert_contains_text "$(cat)" "$1"
}

# assert_stdin_equals EXPECTED: ignores trailing newlines.
assert_stdin_equals() {
    local actual
    actual=$(cat)
    [ "$actual" = "$1" ] || { printf 'expected "%s", got:\n%s\n' "$1" "$actual" && return 1; }
}

# assert_exit_status EXPECTED PID: waits for the background job PID. EXPECTED is a status, or several, as in '1|143'.
assert_exit_status() {
    local actual=0
    wait "$2" || actual=$?
    [[ $actual =~ ^($1)$ ]] || { echo "expected exit status $1, got $actual" && return 1; }
}

# wait_until COMMAND...: polls until COMMAND succeeds; fails after about 30 s.
wait_until() {
    for _ in {1..600}; do
        "$@" >/dev/null 2>&1 && return
        sleep 0.05
    done
    echo "timed out waiting for: $*"
    return 1
}

# assert_records FILTER [FILE]: the jq FILTER is true of the array of all records in FILE or standard input.
assert_records() {
    local json
    json=$(cat "${2:--}")
    jq -es "$1" <<<"$json" >/dev/null || {
        printf 'assertion failed: %s\n' "$1"
        jq -c 'del(.histogram, .series)' <<<"$json"
        return 1
    }
}

# assert_points FILTER [FILE]: there is at least one point record, and FILTER is true of the array of them.
assert_points() {
    assert_records "map(select(.type == \"point\")) | length > 0 and ($1)" "${2:--}"
}

# assert_usage_error SUBSTRING ARG...: `iohop ARG...` exits 2, and prints only one line, to stderr, with SUBSTRING.
assert_usage_error() {
    local substring=$1
    shift
    run -2 --separate-stderr iohop "$@"
    assert_contains_text "$stderr" "$substring"
    [ -z "$output" ]
    [ "$(wc -l <<<"$stderr")" = 1 ]
}
