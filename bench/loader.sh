#!/bin/bash
# The targets of `iohop loader`. TORCH_PYTHON names a Python with PyTorch, and the paced disk needs root.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# create_files DIRECTORY COUNT SIZE
create_files() {
    mkdir "$1"
    head -c $(($2 * $3)) /dev/urandom | split -a 5 -b "$3" - "$1/"
    sync -f "$1"
}

# run_loader ARG...: prints the point, with the CPU time of the whole command. It includes generating the dataset, and
# the warm-up, whose bytes are not counted.
run_loader() {
    local TIMEFORMAT='{"cpu": [%U, %S]}'
    { time iohop loader "$@" --json 2>/dev/null; } 2>&1 |
        jq -s 'map(select(.type == "point"))[0] + last | .cpu_seconds_per_gb = (.cpu | add) / .bytes * 1e9'
}

# print_ratio NAME TARGET KEY IOHOP_JSON TORCH_JSON
print_ratio() {
    local ours theirs
    ours=$(jq ".$3" <<<"$4") theirs=$(jq ".$3" <<<"$5")
    print_row "$1" "$(jq -n "$ours / $theirs")" "$2" "$(printf '%.4g / %.4g' "$ours" "$theirs")"
}

measure_paced_disk() {
    local workload=(--sample-size 512K --batch-size 4 --workers 2) ours theirs
    # Each accelerator needs 15.6 MiB/s, so 7 are at 91% and 8 at 80%.
    iohop loader "$PACED_DISK" "${workload[@]}" --step-time 128ms --accelerators auto --json 2>/dev/null >"$DISK/auto"
    print_row "paced disk: accelerators from auto" "$(jq 'select(.type == "verdict").accelerators' "$DISK/auto")" 'x == 7'
    print_row "paced disk: worst error of the utilization" "$(jq -s 'map(select(.type == "point") |
        .accelerator_utilization / ([6.4 / .accelerators, 1] | min) - 1 | fabs) | max' "$DISK/auto")" 'x <= 0.05'

    has_torch "paced disk: utilization minus PyTorch's" || return 0
    create_files "$PACED_DISK/data" 128 524288
    ours=$(measure_metric accelerator_utilization loader "$PACED_DISK/data" --dataset "${workload[@]:2}" --step-time 12ms)
    theirs=$("$TORCH_PYTHON" "$BENCH_DIR/loader/train.py" "$PACED_DISK/data" 2 4 0.012 3 | jq .accelerator_utilization)
    print_row "paced disk: utilization minus PyTorch's" "$(jq -n "$ours - $theirs")" 'x >= -0.05 && x <= 0.05' \
        "$(printf '%.3f - %.3f' "$ours" "$theirs")"
}

if [ -n "${PACED_DISK:-}" ]; then
    measure_paced_disk
    exit
fi

if is_selected "paced disk" && [ "$(id -u)" = 0 ]; then
    with-paced-disk "100 1000" bash "$0"
fi

if is_selected "tmpfs" && has_torch tmpfs; then
    create_files "$MEMORY/data" 2000 110000
    theirs=$("$TORCH_PYTHON" "$BENCH_DIR/loader/train.py" "$MEMORY/data" 2 64 0 4)
    rm -r "$MEMORY/data"
    ours=$(run_loader "$MEMORY" --sample-size 110000 --samples 2000 --workers 2 --batch-size 64 --step-time 0 --time 4)
    print_ratio "tmpfs: samples per second / DataLoader's" 'x >= 3' samples_per_s "$ours" "$theirs"
    print_ratio "tmpfs: CPU time per GB / DataLoader's" 'x <= 1 / 3' cpu_seconds_per_gb "$ours" "$theirs"
fi

if is_selected "ten million samples" /usr/bin/time; then
    /usr/bin/time -f %M -o "$DISK/memory" iohop loader "$MEMORY" --model resnet50 --sample-size 16 --samples 10000000 \
        --time 1 >/dev/null 2>&1
    print_row "ten million samples: peak memory in MB" "$(jq '. * 1024 / 1e6' "$DISK/memory")" 'x < 200'
fi
