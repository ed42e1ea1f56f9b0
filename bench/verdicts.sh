#!/bin/bash
# The error rates of `check --baseline` on a paced disk. Needs root, and takes about 15 minutes.
. "$(dirname "$0")/lib.sh"
cd "$DISK"

RUN_COUNT=${RUN_COUNT:-20}

# check_against_baseline MODEL...: checks a healthy paced disk into baseline.jsonl, and then the same disk with each
# MODEL against that baseline, into check-1.jsonl and so on.
check_against_baseline() {
    rm -f ./*.jsonl ./*.html
    # shellcheck disable=SC2016 # the rig's variables are expanded inside it
    with-paced-disk "100 50" bash -c 'iohop check "$PACED_DISK" --only storage,metadata -o baseline.jsonl || exit
        for model; do
            echo "$model" >"$PACED_DISK_CONTROL"
            iohop check "$PACED_DISK" --only storage,metadata --baseline baseline.jsonl -o "check-$((++index)).jsonl"
            [[ $? = [03] ]] || exit 1
        done' - "$@" >check.log 2>&1
}

# count_checks LEVELS: prints the number of checks with a verdict whose level matches the pattern LEVELS.
count_checks() {
    jq -r --arg levels "$1" 'select(.level // "" | test($levels)) | input_filename' check-*.jsonl | sort -u | wc -l
}

if is_selected "healthy disk" losetup; then
    mapfile -t models < <(seq "$RUN_COUNT" | sed 's/.*/100 50/')
    check_against_baseline "${models[@]}"
    print_row "healthy disk: checks of $RUN_COUNT with a warning" "$(count_checks 'warn|fail')" 'x <= 1' \
        "$(jq -r 'select(.level == "warn" or .level == "fail").text' check-*.jsonl)"
fi

if is_selected "faulty disk" losetup; then
    check_against_baseline "100 50 1" "100 50 0 100 10" "100 50 0 0 0 6 2"
    print_row "faulty disk (latency, full cache, stalls): failed checks" "$(count_checks fail)" 'x == 3'
fi
