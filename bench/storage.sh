#!/bin/bash
# Compares `iohop io` and `iohop meta` with a throttled disk's limits, fio, IOR and mdtest.
# shellcheck disable=SC2016 # compare_commands evaluates its commands later
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# measure_fio KEY ARG...: KEY is such as read.iops. fio's default buffers are misaligned and slower, hence --iomem.
measure_fio() {
    fio --name=job --iomem=mmap --output-format=json "${@:2}" | jq -e ".jobs[0].$1"
}

# measure_ior write|read ARG...: bytes per second.
measure_ior() {
    ior "${@:2}" 2>/dev/null | awk -v op="$1" '$1 == op && NF > 20 { print $4 * 1048576 }'
}

# bench_accuracy NAME KEY LIMIT ARG...
bench_accuracy() {
    print_row "$1" "$(with-slow-disk bash -c 'iohop io "$SLOW_DISK" --json "$@" 2>/dev/null' - "${@:4}" |
        jq -s "map(select(.type == \"point\"))[0].$2 / $3")" 'x > 0.95 && x < 1.05'
}

if [ "$(id -u)" = 0 ] && is_selected accuracy; then
    bench_accuracy "accuracy: write, throttled to 50 MiB/s" bytes_per_s $((50 << 20)) --op write
    bench_accuracy "accuracy: read, throttled to 100 MiB/s" bytes_per_s $((100 << 20)) --op read
    SLOW_DISK_IOPS=1000 bench_accuracy "accuracy: 4K random read, throttled to 1000 op/s" ops_per_s 1000 \
        --op read --pattern random --size 4K
fi

# bench_direct_io NAME OP PATTERN SIZE DEPTH: both tools use the same file, since speed depends on block placement.
bench_direct_io() {
    is_selected "direct: $1" fio || return 0
    local iohop_options="--op $2 --pattern $3 --size $4 --depth $5"
    local fio_options="--rw=${3/seq/}$2 --bs=$4 --iodepth=$5 --ioengine=psync --end_fsync=1"
    [ "$5" = 1 ] || fio_options="${fio_options/psync*/io_uring} --fixedbufs --registerfiles"
    [ -d "$DISK/iohop-data" ] || iohop io "$DISK" --op write --volume 512M --repeat 1 --keep >/dev/null 2>&1
    compare_commands "direct: $1 / fio" 'x >= 0.95' \
        "measure_metric ops_per_s io $DISK --keep --cache direct --volume 512M --time 1 $iohop_options" \
        "measure_fio $2.iops --filename=$DISK/iohop-data/private.0 --direct=1 --time_based --runtime=1 \
            --ramp_time=250ms ${fio_options/random/rand}"
}
bench_direct_io "1M sequential read" read seq 1M 1
bench_direct_io "4K random read, depth 1" read random 4K 1
bench_direct_io "4K random read, depth 32" read random 4K 32
bench_direct_io "1M sequential write" write seq 1M 1
bench_direct_io "4K random write, depth 1" write random 4K 1
bench_direct_io "4K random write, depth 32" write random 4K 32
rm -rf "$DISK/iohop-data"

if is_selected "null engine" fio; then
    compare_commands "null engine: 4K random read / fio" 'x >= 5' \
        'measure_metric ops_per_s io --api null --op read --pattern random --size 4K --volume 4G --time 0.5' \
        'measure_fio read.iops --ioengine=null --rw=randread --bs=4k --size=4G --time_based --runtime=500ms'
fi

# Every tool overwrites or reads an existing file of 1 GiB.
measure_iohop() {
    measure_metric bytes_per_s io "$MEMORY" --op "$1" --verify "$2" --volume 1G --time 1
}
measure_fio_verified() {
    measure_fio "$1.bw_bytes" --filename="$MEMORY/fio" --size=1G --bs=1M --rw=write --verify=crc32c \
        --verify_state_save=0
}
measure_ior_verified() {
    measure_ior "$1" -l random -w -r -R -k -E -t 1m -b 1g -o "$MEMORY/ior"
}
for op in read write; do
    if is_selected "verify full: $op / fio" fio; then
        measure_fio_verified write >/dev/null
        compare_commands "verify full: $op / fio crc32c" "x >= $([ $op = read ] && echo 1.7 || echo 2)" \
            "measure_iohop $op full" "measure_fio_verified $op"
    fi
    if is_selected "verify full: $op / IOR" ior; then
        measure_ior_verified write >/dev/null
        compare_commands "verify full: $op / IOR" "x >= $([ $op = read ] && echo 2 || echo 1.7)" \
            "measure_iohop $op full" "measure_ior_verified $op"
    fi
    if is_selected "verify full: $op / off"; then
        compare_commands "verify full: $op / off" 'x >= 0.75' "measure_iohop $op full" "measure_iohop $op off"
    fi
done
rm -f "$MEMORY"/*

if is_selected "start: trivial run"; then
    print_row "start: trivial run, ms" "$(for _ in {1..21}; do
        measure_seconds iohop io "$MEMORY" --size 4K --volume 4K --repeat 1
    done | compute_median | awk '{ print 1000 * $1 }')" 'x < 10'
fi
if is_selected "start: sweep" fio; then
    for size in 4 8 16 32 64 128 256 512; do
        for threads in 1 2 4 8; do
            printf '[%s]\nstonewall\nbs=%sk\nnumjobs=%s\n' "s$size-$threads" $size $threads
        done
    done | cat <(printf '[global]\nrw=write\nsize=4M\nthread\niomem=mmap\nfilename_format=%s/f.$jobnum\n' "$MEMORY") \
        - >"$DISK/sweep.fio"
    compare_commands "start: sweep of 8 sizes by 4 thread counts, fio's time / ours" 'x >= 20' \
        'measure_seconds fio "$DISK/sweep.fio"' \
        'measure_seconds iohop io "$MEMORY" --op write --size 4K..512K --threads 1..8 --volume 4M --repeat 1'
    rm -f "$MEMORY"/*
fi

if is_selected memory; then
    for volume in 16M 8G; do
        /usr/bin/time -f %M -o "$MEMORY/peak" iohop io "$DISK" --pattern random --size 64K --volume $volume \
            --time 0.5 >/dev/null 2>&1
        print_row "memory: peak with a volume of $volume, MB" "$(awk '{ print $1 * 1024 / 1e6 }' "$MEMORY/peak")" \
            'x < 20'
    done
fi

# mdtest -Y syncs after each phase, as iohop does. One run of each tool measures every phase.
phases=(create stat read remove)
measure_meta_rates() {
    iohop meta "$1" --files 20000 --repeat 1 --json 2>/dev/null |
        jq -r 'select(.type == "point") | "\(.params.op) \(.ops_per_s)"'
}
measure_mdtest_rates() {
    mdtest -F -u -Y -n 20000 -d "$1/mdtest" 2>/dev/null |
        awk '$1 == "File" { sub("creation", "create"); sub("removal", "remove"); print $2, $(NF - 1) }'
}
for location in MEMORY DISK; do
    is_selected "meta: ${location,,}" mdtest || continue
    for ((round = 0; round < ROUNDS; round++)); do
        measure_meta_rates "${!location}" | sort >"$MEMORY/iohop-rates"
        measure_mdtest_rates "${!location}" | sort | join "$MEMORY/iohop-rates" -
    done >"$DISK/rates"
    for phase in "${phases[@]}"; do
        grep -q "^$phase " "$DISK/rates" || continue
        print_row "meta: ${location,,}, $phase / mdtest" \
            "$(awk -v phase="$phase" '$1 == phase { print $2 / $3 }' "$DISK/rates" | compute_median)" 'x >= 1'
    done
done
