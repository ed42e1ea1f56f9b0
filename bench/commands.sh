#!/bin/bash
# Every command and report format on a small input, a large one, and ten times the large one. A row gives the seconds
# and peak memory of each, and checks the growth from the second to the third.
# shellcheck disable=SC2016 # commands are expanded when they run
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"
cd "$MEMORY"

# make_KIND_input SIZE FILE
make_points_input() {
    iohop io --api null --op read --size "$(seq -s, 512 512 $((512 * $1 / 10)))" --volume 64M --time 1ms \
        --pattern seq,random --threads 1,2,3,4,5 -o "$2"
}
make_nodes_input() { made-up-check "$1" node1:net=0.24 >"$2"; }
make_files_input() { iohop profile -o "$2" -- io-loop create "$1" 1 "$(mktemp -dp .)" && rm -r tmp.*; }
make_operations_input() { iohop profile --trace -o "$2" -- io-loop random "$1" 1 "$(mktemp -dp .)" && rm -r tmp.*; }
make_ranks_input() { make-darshan-log "$2" ranks="$1" files=4 calls=30 trace parallel; }
make_steps_input() {
    seq "$1" | awk 'BEGIN { print "steps:" }
        { print "  - {name: s" $1 ", command: io, op: write, size: 4K, volume: 4K, repeat: 1}" }' >"$2"
}
make_actions_input() {
    seq "$1" | awk 'BEGIN { print "actions:" } { print "- {name: a" $1 ", module: pebb, device: all}" }' >"$2"
}
make_count_input() { :; }

# bench_scaling KIND "SMALL LARGE" COMMAND: in COMMAND, $n is the size and $in the input file.
bench_scaling() {
    is_selected "$1: $3" || return 0
    local small large n in measurements=()
    read -r small large <<<"$2"
    for n in "$small" "$large" $((10 * large)); do
        in=$1-$n
        [ -e "$in" ] || "make_$1_input" "$n" "$in" >/dev/null 2>&1
        rm -rf out*
        # Exit status 3 reports a failed verdict, not an error.
        elapsed=$(measure_seconds eval "command time -qf %M -o peak $3 || [ \$? = 3 ]")
        measurements+=("$elapsed" $(($(<peak) / 1000)))
    done
    print_row "$1: ${3#*iohop }" \
        "$(jq -n "[${measurements[4]} / ${measurements[2]}, ${measurements[5]} / ${measurements[3]}] | max")" \
        'x <= 15' "$(printf '%s, %s, %s:' "$small" "$large" "$n" && printf '  %.3f s %d MB' "${measurements[@]}")"
}

# bench_reports KIND SIZES FORMAT...
bench_reports() {
    for format in "${@:3}"; do
        bench_scaling "$1" "$2" "iohop report --format $format -o out \$in"
    done
    bench_scaling "$1" "$2" 'iohop compare $in $in'
}

bench_reports points '10 1000' text json csv html svg png prometheus
bench_reports nodes '8 400' text json csv html svg prometheus
bench_scaling nodes '8 400' 'iohop check --from $in'
for input in 'files 100 30000' 'operations 1000 1000000' 'ranks 4 400'; do
    bench_reports "${input%% *}" "${input#* }" text json csv html svg darshan perfetto
    for command in darshan-parser darshan-dxt-parser 'whatif --dry-run --dir .'; do
        bench_scaling "${input%% *}" "${input#* }" "iohop $command \$in"
    done
done

bench_scaling steps '3 100' 'iohop run $in -o out.jsonl'
bench_scaling steps '3 100' 'iohop run $in --sbatch'
bench_scaling actions '3 100' 'iohop rvs -c $in --dry-run'
bench_scaling count '1 400' 'iohop io . --volume ${n}M --repeat 1'
bench_scaling count '1 400' 'iohop io . --api mpiio,hdf5 --volume ${n}M --repeat 1'
bench_scaling count '10 30000' 'iohop meta . --files $n --repeat 1'
bench_scaling count '1 100' 'iohop copy --backend host --size 16M --repeat $n'
bench_scaling count '1 3' 'iohop net --transport tcp --size 64K --repeat $n'
bench_scaling count '100 30000' 'iohop profile -o out -- io-loop open $n 1 .'
bench_scaling count '1 200' 'iohop h5perf -e ${n}M'
bench_scaling count '1 200' 'iohop gdsio -f out -x 1 -I 1 -s ${n}M'
bench_scaling count '1 20' 'iohop lab 2 --volume ${n}M -o out.html'
bench_scaling count '1 1' 'iohop topo'
