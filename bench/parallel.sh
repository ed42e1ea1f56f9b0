#!/bin/bash
# Compares iohop io and iohop h5perf on two ranks with IOR and h5perf. IOR_MPIRUN and H5PERF_MPIRUN are the peers'
# launchers, and iohop runs under the same one.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1
export HDF5_PARAPREFIX=$MEMORY
IOR_MPIRUN=${IOR_MPIRUN:-mpirun.openmpi} H5PERF_MPIRUN=${H5PERF_MPIRUN:-mpirun.mpich}

# get_volume SIZE: bytes per rank, a multiple of SIZE: about 128 MiB, or 256 MiB if SIZE is at least 1 MiB.
get_volume() { echo $((($1 < 1048576 ? 128 : 256) * 1048576 / $1 * $1)); }

# A hypervisor reclaims free guest pages, and the first program to run would pay for faulting them back in.
touch_free_memory() {
    dd if=/dev/zero of="$MEMORY/touched" bs=1M count=1024 status=none
    rm "$MEMORY/touched"
}

# measure_iohop API OP SIZE ARG...: MiB/s on a new shared file, unsynced and with a warm cache, as in the peers.
measure_iohop() {
    touch_free_memory
    "$IOR_MPIRUN" -n 2 iohop io "$MEMORY" --api "$1" --size "$3" --volume "$(get_volume "$3")" \
        --layout shared --writes append --sync none --cache warm --repeat 1 --json "${@:4}" 2>/dev/null |
        jq -es --arg op "$2" '.[] | select(.params.op == $op) | .bytes_per_s / 1048576'
}

# measure_ior API OP SIZE ARG...: MiB/s of IOR's transfers, excluding open and close.
measure_ior() {
    touch_free_memory
    "$IOR_MPIRUN" -n 2 ior -a "${1^^}" -t "$3" -b "$(get_volume "$3")" -o "$MEMORY/ior" \
        -w -r "${@:4}" 2>/dev/null |
        awk -v op="$2" -v bytes="$(get_volume "$3")" '$1 == op && !done++ { print 2 * bytes / 1048576 / $8 }'
}

# measure_h5perf "COMMAND" API PHASE SIZE ARG...: the throughput of PHASE in h5perf's report.
measure_h5perf() {
    touch_free_memory
    # shellcheck disable=SC2086
    "$H5PERF_MPIRUN" -n 2 $1 -A "$2" -p 2 -e "$(get_volume "$4")" -B "$4" -x "$4" -X "$4" "${@:5}" |
        awk -v phase="${3^}" '$1 == phase && $2 == "(1" { getline; print $3 }'
}

iohop_h5perf="iohop h5perf --cache warm --sync none"
for api in posix mpiio hdf5; do
    for op in write read; do
        for size in 4096 47008 1048576; do
            name="$api $op $size B"
            if is_selected "$name / ior" ior; then
                compare_commands "$name / ior" 'x >= 0.97' "measure_iohop $api $op $size --verify off" \
                    "measure_ior $api $op $size"
            fi
            if is_selected "$name / h5perf" h5perf; then
                compare_commands "$name / h5perf" 'x >= 0.97' \
                    "measure_h5perf '$iohop_h5perf --verify off' ${api/hdf5/phdf5} $op $size" \
                    "measure_h5perf h5perf ${api/hdf5/phdf5} $op $size"
            fi
        done
        if is_selected "$api $op verified / unverified"; then
            compare_commands "$api $op verified / unverified" 'x >= 0.75' \
                "measure_iohop $api $op 1048576 --verify full" \
                "measure_iohop $api $op 1048576 --verify off"
        fi
    done
    if is_selected "$api read verified / ior -R" ior; then
        compare_commands "$api read verified / ior -R" 'x >= 2' "measure_iohop $api read 1048576 --verify full" \
            "measure_ior $api read 1048576 -l random -R"
    fi
    if is_selected "$api read verified / h5perf -D v" h5perf; then
        compare_commands "$api read verified / h5perf -D v" 'x >= 2' \
            "measure_h5perf '$iohop_h5perf' ${api/hdf5/phdf5} read 1048576 -D v" \
            "measure_h5perf h5perf ${api/hdf5/phdf5} read 1048576 -D v"
    fi
done

if is_selected "trivial MPI-IO run / h5perf" h5perf; then
    compare_commands "trivial MPI-IO run / h5perf" 'x < 1 / 3' \
        "measure_seconds iohop io $MEMORY --api mpiio --size 4K --volume 4K --repeat 1" \
        "measure_seconds h5perf -A mpiio -e 4K"
fi

for api in posix mpiio hdf5 "mpiio --collective" "hdf5 --collective"; do
    if [ "$(id -u)" = 0 ] && is_selected "throttled $api"; then
        # shellcheck disable=SC2016 # the rig sets SLOW_DISK
        with-slow-disk sh -c '"$0" -n 2 iohop io "$SLOW_DISK" --json --api $1 2>/dev/null' "$IOR_MPIRUN" "$api" |
            jq -r 'select(.type == "point") | "\(.params.op) \(.bytes_per_s / 1048576)"' |
            while read -r op speed; do
                limit=$([ "$op" = read ] && echo 100 || echo 50)
                print_row "throttled $api $op / the limit" "$(awk "BEGIN { print $speed / $limit }")" \
                    'x > 0.95 && x < 1.05'
            done
    fi
done
