# Sourced by every benchmark script.
# shellcheck shell=bash
set -euo pipefail

BENCH_DIR=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export IOHOP_BUILD=${IOHOP_BUILD:-$BENCH_DIR/../build}
export PATH=$IOHOP_BUILD/bin:$IOHOP_BUILD/tests/bin:$BENCH_DIR/../tests/rigs:$PATH:/usr/sbin:/sbin
export LC_ALL=C
ROUNDS=${ROUNDS:-5}

# DISK is on the disk under test (BENCH_DISK, or the build directory's), and MEMORY is on tmpfs.
DISK=$(mktemp -d "${BENCH_DISK:-$IOHOP_BUILD}/bench.XXXXXX")
MEMORY=$(mktemp -d /dev/shm/iohop-bench.XXXXXX)
trap 'rm -rf "$DISK" "$MEMORY"' EXIT

# is_selected NAME [COMMAND...]: NAME matches $ONLY, and each COMMAND is on PATH.
is_selected() {
    local name=$1 command
    shift
    [[ $name =~ ${ONLY:-.} ]] || return 1
    for command; do
        command -v "$command" >/dev/null || { printf '%-58s no %s on PATH\n' "$name" "$command" && return 1; }
    done
}

TORCH_PYTHON=${TORCH_PYTHON:-python3}

# has_torch NAME: otherwise prints the row NAME as skipped.
has_torch() {
    "$TORCH_PYTHON" -c 'import importlib.util as util; exit(not util.find_spec("torch"))' 2>/dev/null ||
        { printf '%-58s no PyTorch in %s\n' "$1" "$TORCH_PYTHON" && return 1; }
}

compute_median() {
    sort -g | awk '{ value[NR] = $1 }
        END { printf "%.10g\n", (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

# measure_seconds COMMAND...: prints the elapsed time of COMMAND.
measure_seconds() {
    local start=$EPOCHREALTIME
    "$@" >/dev/null 2>&1 || { echo "failed: $*" >&2 && return 1; }
    awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

# measure_metric KEY ARG...: prints KEY of the last point of `iohop ARG...`.
measure_metric() {
    iohop "${@:2}" --json 2>/dev/null | jq -es "map(select(.type == \"point\")) | last | .$1"
}

# print_row NAME VALUE TARGET [DETAIL]: TARGET is an awk condition on x, such as 'x >= 2'.
print_row() {
    awk -v name="$1" -v x="$2" -v target="$3" -v detail="${4:-}" \
        "BEGIN { printf \"%-58s %9.4g  %-4s (%s)  %s\\n\", name, x, ($3) ? \"ok\" : \"MISS\", target, detail }"
}

# compare_commands NAME TARGET A B: A and B are shell commands that each print one number. Runs them alternately,
# swapping their order each round, and prints the median of A / B.
compare_commands() {
    local round a b pairs=''
    for ((round = 0; round < ROUNDS; round++)); do
        if ((round % 2)); then
            b=$(eval "$4")
            a=$(eval "$3")
        else
            a=$(eval "$3")
            b=$(eval "$4")
        fi
        pairs+="$a $b"$'\n'
    done
    print_row "$1" "$(awk 'NF { print $1 / $2 }' <<<"$pairs" | compute_median)" "$2" "$(printf '%.4g / %.4g' \
        "$(awk 'NF { print $1 }' <<<"$pairs" | compute_median)" \
        "$(awk 'NF { print $2 }' <<<"$pairs" | compute_median)")"
}
