#!/bin/bash
# Runs the programs of tests/injected on the throttled disk (as root, about ten minutes). Checks that each fault is the
# first finding, that the repaired variant lacks it, and that `iohop whatif` predicts the repaired variant's I/O time.
if [ -z "${SLOW_DISK:-}" ]; then
    [ "$(id -u)" = 0 ] || { echo "whatif: the throttled disk needs root" && exit 0; }
    SLOW_DISK_IOPS=${SLOW_DISK_IOPS:-1000} exec "$(dirname "$0")/../tests/rigs/with-slow-disk" bash "$0"
fi
# shellcheck source=bench/lib.sh
. "$(dirname "$0")/lib.sh"
INJECTED=$BENCH_DIR/../tests/injected
export FAST_DIRECTORY=$MEMORY

# profile_program PROGRAM MODE: writes the profile $DISK/MODE, and deletes the program's files.
profile_program() {
    mkdir -p "$SLOW_DISK/run"
    (cd "$SLOW_DISK/run" && "$INJECTED/profile-program" "$1" "$2" full "$DISK/$2")
    find "$SLOW_DISK/run" "$MEMORY" -type f -delete
    sync -f "$SLOW_DISK"
}

# query_profile MODE FILTER
query_profile() {
    iohop report --format json "$DISK/$1" | jq -r "$2"
}

prediction_count=0 accurate_count=0
while read -r program finding rank_count _; do
    is_selected "$program" || continue
    rm -f "$DISK"/{faulty,repaired}
    profile_program "$program" faulty
    profile_program "$program" repaired
    if [ "$finding" = - ]; then
        print_row "$program: findings" \
            $(($(query_profile faulty '.findings | length') + $(query_profile repaired '.findings | length'))) 'x == 0'
        continue
    fi
    line=$(find "$INJECTED" -name "$program.c" -exec grep -n '// injected fault' {} + | cut -d: -f1)
    print_row "$program: first finding, absent once repaired" \
        $(($(query_profile faulty "[.findings[:1][] | select(.id == \"$finding\" and .site.line == $line)] | length") -
            $(query_profile repaired "[.findings[] | select(.id == \"$finding\")] | length"))) 'x == 1' "$finding"

    launcher=()
    [ "$rank_count" = 1 ] || launcher=(mpirun.mpich -n "$rank_count")
    repaired=$(query_profile repaired .io_seconds) start_seconds=$SECONDS
    read -r recorded replayed fixed outcome < <(
        "${launcher[@]}" iohop whatif "$DISK/faulty" --top 1 --json 2>/dev/null </dev/null |
            jq -rs 'map(select(.type == "whatif"))[0]
                | [.recorded_seconds, .replayed_seconds, .fixed_seconds | . // 0] + [.outcome // .reason] | @tsv'
    )
    # I/O outside the finding remains in the repaired variant, so add its time.
    fixed=$(query_profile faulty "[.io_seconds - $recorded, 0] | max + $fixed")
    error=$(jq -n "($fixed - $repaired | fabs) / ([$repaired, 0.6] | max)")
    print_row "$program: error of the prediction" "$error" 'x <= 0.25' \
        "$(printf 'recorded %.2f, replayed %.2f, fixed %.2f, repaired %.2f; %s, in %d s' \
            "$recorded" "$replayed" "$fixed" "$repaired" "$outcome" $((SECONDS - start_seconds)))"
    prediction_count=$((prediction_count + 1))
    accurate_count=$((accurate_count + $(jq -n "if $error <= 0.25 then 1 else 0 end")))
done < <(grep -v '^#' "$INJECTED/programs.txt")
((prediction_count == 0)) || print_row "fraction of predictions within 25% or 0.15 s" \
    "$(jq -n "$accurate_count / $prediction_count")" 'x >= 0.9' "$accurate_count of $prediction_count"
