#!/bin/bash
# Compares MPI messages with OSU and NetPIPE over shared memory, and verbs with perftest on Soft-RoCE.
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

launch_two_ranks() {
    mpirun.openmpi -n 2 "$@" </dev/null
}

# measure_mpi KEY ARG...
measure_mpi() {
    launch_two_ranks iohop net --transport mpi "${@:2}" --json 2>/dev/null |
        jq -es "map(select(.type == \"point\")) | last | .$1"
}

# measure_osu PROGRAM SIZE SCALE
measure_osu() {
    launch_two_ranks "$1" | awk -v size="$2" -v scale="$3" '$1 == size { print $2 * scale }'
}

run_netpipe() {
    launch_two_ranks NPopenmpi -o "$MEMORY/netpipe" "$@" >/dev/null 2>&1
}

measure_netpipe_latency() {
    run_netpipe -l 8 -u 8 -p 0
    awk '{ print $1 * 8 / ($2 * 1048576) * 1e9 }' "$MEMORY/netpipe"
}

bench_mpi() {
    local name='MPI latency, 8 B: iohop / osu_latency'
    if is_selected "$name" osu_latency; then
        compare_commands "$name" 'x <= 1.05' 'measure_mpi latency_ns.mean --size 8' 'measure_osu osu_latency 8 1e3'
    fi
    name='MPI latency, 8 B: iohop / NetPIPE'
    if is_selected "$name" NPopenmpi; then
        compare_commands "$name" 'x <= 1.05' 'measure_mpi latency_ns.mean --size 8' measure_netpipe_latency
    fi
    name='MPI bandwidth, 4 MiB: iohop / osu_bw'
    if is_selected "$name" osu_bw; then
        compare_commands "$name" 'x >= 0.95' 'measure_mpi bytes_per_s --mode stream --size 4M' \
            'measure_osu osu_bw 4194304 1e6'
    fi
    name='MPI sweep time: iohop / osu_latency'
    if is_selected "$name" osu_latency; then
        compare_commands "$name" 'x <= 0.5' 'measure_seconds launch_two_ranks iohop net --transport mpi' \
            'measure_seconds launch_two_ranks osu_latency'
    fi
    name='MPI sweep time: iohop / NetPIPE'
    if is_selected "$name" NPopenmpi; then
        ROUNDS=1 compare_commands "$name" 'x <= 0.05' 'measure_seconds launch_two_ranks iohop net --transport mpi' \
            'measure_seconds run_netpipe -l 8 -u 4194304'
    fi
}

# measure_perftest COLUMN SCALE PROGRAM ARG...: from $NIC to $PEER_NIC.
measure_perftest() {
    local common=("${@:3}" -x 1 -F)
    taskset -c 1 "${common[@]}" -d "$PEER_NIC" >/dev/null &
    until ss -Hltn 'sport = 18515' | grep -q .; do sleep 0.05; done
    taskset -c 0 "${common[@]}" -d "$NIC" localhost |
        awk -v column="$1" -v scale="$2" '$1 ~ /^[0-9]+$/ { print $column * scale }'
    wait
}

measure_verbs() {
    measure_metric "$1" net --transport verbs --nic "$NIC" --peer-nic "$PEER_NIC" "${@:2}"
}

# bench_verbs_latency LABEL TARGET ITERATIONS: compares medians, since perftest drops its slowest samples.
bench_verbs_latency() {
    local protocol name
    for protocol in sendrecv write read; do
        name="$1 latency, $protocol: iohop / perftest"
        is_selected "$name" ib_send_lat || continue
        compare_commands "$name" "$2" "measure_verbs latency_ns.p50 --protocol $protocol --size 8 --time 0.3" \
            "measure_perftest 5 1e3 ib_${protocol%recv}_lat -s 8 -n $3"
    done
}

bench_soft_roce() {
    local protocol name NIC=rxe0 PEER_NIC=rxe0
    bench_verbs_latency Soft-RoCE 'x <= 1.05' 2000
    for protocol in sendrecv write read; do
        name="Soft-RoCE bandwidth, $protocol: iohop / perftest"
        is_selected "$name" ib_send_bw || continue
        compare_commands "$name" 'x >= 0.95' \
            "measure_verbs bytes_per_s --protocol $protocol --mode stream --size 64K --time 0.5" \
            "measure_perftest 4 1048576 ib_${protocol%recv}_bw -s 65536 -n 700"
    done
}

bench_shaped_link() {
    local protocol name NIC=rxe1 PEER_NIC=rxe2
    soft-roce-wire delay 2ms rate 40mbit
    bench_verbs_latency Wire 'x >= 0.9 && x <= 1.1' 100
    for protocol in rdv-write:5 rdv-write-imm:3 rdv-read:3; do
        name="Wire latency, ${protocol%:*}: trips of a send"
        is_selected "$name" || continue
        ROUNDS=1 compare_commands "$name" "x >= 0.9 * ${protocol#*:} && x <= 1.1 * ${protocol#*:}" \
            "measure_verbs latency_ns.p50 --size 8 --protocol ${protocol%:*}" 'measure_verbs latency_ns.p50 --size 8'
    done
    for protocol in sendrecv write write-imm read rdv-write rdv-write-imm rdv-read; do
        name="Wire bandwidth, $protocol: share of 40 Mbit/s"
        is_selected "$name" || continue
        print_row "$name" "$(measure_verbs 'bytes_per_s / 5e6' --protocol "$protocol" --mode stream --size 64K)" \
            'x >= 0.95 && x <= 1'
    done
}

if [ "${1:-}" = in-guest ]; then
    bench_soft_roce
    bench_shaped_link
else
    command -v mpirun.openmpi >/dev/null && bench_mpi
    if [[ ${ONLY:-} != MPI* ]]; then
        cd "$DISK"
        SOFT_ROCE_TIMEOUT=900 with-soft-roce env ONLY="${ONLY:-.}" ROUNDS="$ROUNDS" IOHOP_BUILD="$IOHOP_BUILD" \
            "$BENCH_DIR/net.sh" in-guest
    fi
fi
