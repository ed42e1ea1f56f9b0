#!/bin/bash
# Multi-host checks on the rig of network namespaces, and the gds plan. Needs root, and takes about 35 minutes;
# ONLY=4096 selects the quick rows.
. "$(dirname "$0")/lib.sh"
cd "$DISK"

# time_cluster_check HOST_COUNT: runs a full check into check.jsonl, and prints the elapsed seconds.
time_cluster_check() {
    local start=$EPOCHREALTIME
    rm -f check.jsonl check.html
    # shellcheck disable=SC2016 # each rank expands it
    HOSTS_RATE=100mbit with-hosts "$1" timeout 1200 mpirun.openmpi -n "$1" \
        sh -c 'exec time -qf %M -o "peak-$OMPI_COMM_WORLD_RANK" iohop check -o check.jsonl' \
        </dev/null >check.log 2>&1 || true
    awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

# list_host_verdicts LEVEL: prints the text of each verdict of LEVEL that names hosts.
list_host_verdicts() {
    jq -r --arg level "$1" 'select(.level == $level and .hosts != []).text' check.jsonl
}

# bench_slow_host HOST_COUNT RATE MAX_SECONDS: limits node3 to RATE; it must be the only host that fails.
bench_slow_host() {
    local elapsed failed_hosts
    elapsed=$(HOSTS_SLOW=node3=$2 time_cluster_check "$1")
    failed_hosts=$(jq -rs 'map(select(.level == "fail").hosts[]) | unique | join(",")' check.jsonl)
    print_row "$1 hosts, one at $2 of 100mbit: seconds" "$elapsed" "x < $3"
    print_row "$1 hosts, one at $2 of 100mbit: it alone fails" "$([ "$failed_hosts" = node3 ] && echo 1 || echo 0)" \
        'x == 1' "$(list_host_verdicts fail) $(list_host_verdicts warn)"
}

if is_selected "8 hosts, one slow" mpirun.openmpi tc; then
    bench_slow_host 8 25mbit 60
    bench_slow_host 8 70mbit 60
fi

# bench_link_fault HOST_COUNT MPI EXPECTED FAULT: FAULT is a shell command that runs in the rig beside the check.
# EXPECTED is the list to exclude; no verdict may name another host.
bench_link_fault() {
    local excluded named_count transport=mpi
    [ "$2" != mpich ] || transport=tcp # on the rig, MPICH's own messages use shared memory
    rm -f check.jsonl check.html
    HOSTS_RATE=200mbit with-hosts "$1" bash -c "($4) & timeout 300 mpirun.$2 -n $1 \
        iohop check --only net --transport $transport -o check.jsonl
        kill \$!" </dev/null >check.log 2>&1 || true
    excluded=$(jq -r '.exclude // empty' check.jsonl)
    named_count=$(jq -s '[.[] | select(.level and .level != "ok").hosts[]] - [.[] | select(.level == "fail" and
        .kind != "link").hosts[]] | length' check.jsonl)
    print_row "$1 hosts, $2, $4: only $3 fails" "$([ "$excluded $named_count" = "$3 0" ] && echo 1 || echo 0)" \
        'x == 1' "$(list_host_verdicts fail) $(list_host_verdicts warn)"
}

if is_selected "link faults" mpirun.openmpi mpirun.mpich tc nft; then
    for percent in 1 3 10; do
        bench_link_fault 3 openmpi node1 "drop-packets node1 in $percent"
        bench_link_fault 5 mpich node2 "drop-packets node2 out $percent"
        bench_link_fault 8 openmpi node3,node4 "drop-packets node3 in 1; drop-packets node4 out $percent"
    done
    for record in node link_probes stream; do
        bench_link_fault 4 openmpi node1 "until grep -qs $record check.jsonl; do sleep 0.1; done
            ip link set port1 down; sleep 10; ip link set port1 up"
    done
    bench_link_fault 4 openmpi node3 \
        'while sleep 2; do drop-packets node3 in 100; sleep 0.5; drop-packets node3 in 0; done'
fi

if is_selected "64 hosts" mpirun.openmpi tc; then
    bench_slow_host 64 10mbit 600
    print_row "64 hosts: rank 0's peak beyond rank 1's, MB" $((($(cat peak-0) - $(cat peak-1)) / 1024)) 'x < 100' \
        "$(grep -c . check.jsonl) records"
fi

if is_selected "8 healthy hosts" mpirun.openmpi tc; then
    for _ in $(seq "${RUNS:-20}"); do
        time_cluster_check 8 >>seconds
        summary_count=$(jq -s 'map(select(.exclude)) | length' check.jsonl)
        [ "$summary_count" = 1 ] || echo "no verdict" >>failures
        list_host_verdicts fail >>failures
        list_host_verdicts warn >>warnings
    done
    print_row "8 healthy hosts, ${RUNS:-20} runs: failures" "$(wc -l <failures)" 'x == 0' "$(cat failures)"
    print_row "8 healthy hosts, ${RUNS:-20} runs: warnings" "$(wc -l <warnings)" 'x <= 1' "$(cat warnings)"
    print_row "8 healthy hosts: seconds of the median run" "$(compute_median <seconds)" 'x < 60' \
        "longest $(sort -g seconds | tail -1)"
fi

evaluate_records() {
    iohop check --from "$1" "${@:2}" || [ $? = 3 ]
}

measure_peak_memory() {
    { command time -qf %M iohop check --from "$1" >/dev/null || true; } 2>&1
}

if is_selected "4096 nodes" python3; then
    GPUS=4 made-up-check 1024 node17:net=0.24 >1024.jsonl
    GPUS=4 made-up-check 4096 node17:net=0.24 >4096.jsonl
    evaluate_records 4096.jsonl --json >evaluated.jsonl
    print_row "4096 nodes with 4 GPUs: verdicts and text, seconds" "$(measure_seconds evaluate_records 4096.jsonl)" \
        'x < 5' "$(wc -l <4096.jsonl) records"
    print_row "4096 nodes with 4 GPUs: the page, seconds" \
        "$(measure_seconds iohop report evaluated.jsonl -o page.html)" 'x < 5'
    print_row "4096 nodes: memory against that of 1024" \
        "$(awk "BEGIN { print $(measure_peak_memory 4096.jsonl) / $(measure_peak_memory 1024.jsonl) }")" \
        'x <= 4.2' "$(($(measure_peak_memory 4096.jsonl) / 1024)) MB"
fi

# Without a GPU this uses an OpenCL CPU device, and POSIX instead of cuFile.
if is_selected "gds plan"; then
    fallback_options=()
    iohop run gds --dry-run --json | jq -es '.[1].points > 0' >/dev/null ||
        fallback_options=(--backend opencl --set api=posix)
    elapsed=$(measure_seconds iohop run gds "${fallback_options[@]}" -o gds.jsonl)
    print_row "gds plan: seconds, layout included" "$elapsed" 'x < 300' \
        "$(jq -rs 'map(select(.bytes)) | "\(length) points, \(map(.seconds) | add | round) s measured"' gds.jsonl)"
fi
