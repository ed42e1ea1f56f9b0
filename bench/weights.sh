#!/bin/bash
# The targets of `iohop checkpoint` and `iohop model-load`. TORCH_PYTHON names a Python with PyTorch and safetensors,
# and the paced disk needs root.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# print_rate_errors NAME FILE EXPECTED: the jq filter EXPECTED gives the MiB/s of a point in FILE.
print_rate_errors() {
    local label ratio
    jq -r "select(.type == \"point\") | \"\(.params.method // .params.op) \(.bytes_per_s / 1048576 / ($3))\"" "$2" |
        while read -r label ratio; do
            print_row "paced disk: $1 $label / the device's rate" "$ratio" 'x >= 0.95 && x <= 1.05'
        done
}

measure_paced_disk() {
    iohop checkpoint "$PACED_DISK" --scale 0.001 --repeat 1 --json >"$DISK/out" 2>/dev/null
    print_rate_errors checkpoint "$DISK/out" 'if .params.op == "write" then 50 else 100 end'
    iohop model-load "$PACED_DISK" --model llama3-8b --scale 0.008 --json >"$DISK/out" 2>/dev/null
    print_rate_errors model-load "$DISK/out" 100

    has_torch "2 ms of latency: best method / safetensors" || return 0
    local ours theirs
    echo 1000 1000 2 >"$PACED_DISK_CONTROL"
    theirs=$("$TORCH_PYTHON" "$BENCH_DIR/weights/peers.py" load "$PACED_DISK/model.safetensors")
    iohop model-load "$PACED_DISK" --repeat 1 --json >"$DISK/out" 2>/dev/null
    ours=$(jq 'select(.type == "verdict").bytes_per_s' "$DISK/out")
    print_row "2 ms of latency: best method / safetensors" "$(jq -n "$ours / $theirs")" 'x >= 2' \
        "$(jq -rs --argjson theirs "$theirs" 'map(select(.type == "point") | [.params.method, .bytes_per_s]) +
            [["safetensors", $theirs]] | map("\(.[0]) \(.[1] / 1048576 | round)") | join(", ") + " MiB/s"' "$DISK/out")"
}

if [ -n "${PACED_DISK:-}" ]; then
    measure_paced_disk
    exit
fi

if is_selected "paced disk" && [ "$(id -u)" = 0 ]; then
    with-paced-disk "100 50" bash "$0"
fi

# measure_checkpoint_rate ARG...
measure_checkpoint_rate() {
    measure_metric bytes_per_s checkpoint "$MEMORY" --op write --repeat 3 "$@"
}

if is_selected "tmpfs"; then
    ROUNDS=3 compare_commands "tmpfs: checkpoint / io" 'x >= 0.9' "measure_checkpoint_rate --parameters 48M --threads 1" \
        "measure_metric bytes_per_s io $MEMORY --op write --writes append --volume 672M --repeat 3"
fi

if is_selected "tmpfs" && has_torch "tmpfs: checkpoint / torch.save"; then
    theirs=$("$TORCH_PYTHON" "$BENCH_DIR/weights/peers.py" save "$MEMORY" $((48 << 20)))
    ROUNDS=1 compare_commands "tmpfs: checkpoint / torch.save" 'x >= 2' "measure_checkpoint_rate --parameters 48M" \
        "echo $theirs"
fi
