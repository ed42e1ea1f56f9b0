#!/bin/bash
# Scores the diagnosis of real programs against independent measurements. apps/README.md describes the variables.
ROUNDS=${ROUNDS:-3}
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
export ROUNDS APPS_STEPS=${APPS_STEPS-truth profile whatif}
[ -z "${APPS_CONDA:-}" ] || PATH=${APPS_CONDA//://bin:}/bin:$PATH
output_directory=$(realpath -m "${APPS_KEEP:-$DISK}")

# score_part NAME DIRECTORY: prints a row for each selected case in DIRECTORY, and then the scores of those cases.
score_part() {
    local case_file name scores=$MEMORY/$1.jsonl
    for case_file in "$2"/*.sh; do
        name=$(basename "$case_file" .sh)
        if [ ! -e "$case_file" ] || ! is_selected "$1/$name"; then continue; fi
        [ -e "$scores" ] || echo "-- $1"
        {
            "$BENCH_DIR/apps/run-case" "$(realpath "$case_file")" "$output_directory/$name" </dev/null ||
                jq -n --arg name "$name" '{$name, error: "run-case failed"}'
        } | jq -c -L "$BENCH_DIR/apps" 'include "score"; score_case' | tee -a "$scores" |
            jq -r -L "$BENCH_DIR/apps" 'include "score"; format_case'
    done
    [ -e "$scores" ] || return 0
    jq -rs -L "$BENCH_DIR/apps" 'include "score"; summarize_cases | @tsv' "$scores" |
        while IFS=$'\t' read -r claim value target detail; do print_row "$1: $claim" "$value" "$target" "$detail"; done
    jq -es 'all(.error == null)' "$scores" >/dev/null || status=1
}

status=0
score_part development "$BENCH_DIR/apps/development"
score_part held-out "${APPS_HELD_OUT:-$BENCH_DIR/apps/held-out}"
exit "$status"
