#!/bin/bash
# Compares copies with bare loops and nvbandwidth, the overlapped route with its two hops, and `iohop gdsio` with gdsio.
# Without a GPU, the OpenCL rows run on the first device, such as PoCL's.
# shellcheck disable=SC2016 # compare_commands evaluates its commands later
source "$(dirname "$0")/lib.sh"

measure_copy() {
    measure_metric bytes_per_s copy --gpu 0 --nearest --backend "$1" --direction "$2" --size "$3" --repeat "$4"
}

measure_nvbandwidth() {
    CUDA_VISIBLE_DEVICES=0 nvbandwidth -t "$1" | awk '/^SUM/ { print $3 * 1e9 }'
}

if iohop copy --backend cuda --dry-run >/dev/null 2>&1; then
    backend=cuda cuda=${CUDA_HOME:-/usr/local/cuda}
    if is_selected "cuda: pinned copies" cc; then
        cc -O2 -o "$DISK/bare" "$BENCH_DIR/gpu/bare_cuda.c" -I"$cuda/include" -L"$cuda/lib64/stubs" -lcuda
        for direction in h2d d2h; do
            compare_commands "cuda: 256M $direction / bare loop" 'x >= 0.98' 'measure_copy cuda $direction 256M 16' \
                '"$DISK/bare" $direction $((256 << 20)) 16'
        done
    fi
    if is_selected "cuda: nvbandwidth" nvbandwidth; then
        compare_commands "cuda: 512M h2d / nvbandwidth" 'x >= 0.98' 'measure_copy cuda h2d 512M 16' \
            'measure_nvbandwidth host_to_device_memcpy_ce'
        compare_commands "cuda: 512M d2h / nvbandwidth" 'x >= 0.98' 'measure_copy cuda d2h 512M 16' \
            'measure_nvbandwidth device_to_host_memcpy_ce'
    fi
elif iohop copy --backend opencl --dry-run >/dev/null 2>&1; then
    backend=opencl
    if is_selected "opencl: bare loop" cc; then
        cc -O2 -o "$DISK/bare" "$BENCH_DIR/gpu/bare_opencl.c" -lOpenCL
        for shape in "h2d 4096 100000" "h2d 1048576 4000" "h2d 67108864 32" "d2h 67108864 32"; do
            compare_commands "opencl: ${shape% *} bytes / bare loop" 'x >= 0.95' 'measure_copy opencl $shape' \
                '"$DISK/bare" $shape'
        done
    fi
fi

if [ -n "${backend:-}" ] && is_selected "size sweep"; then
    print_row "$backend: sweep of 1K..512M, both directions, seconds" "$(for ((n = 0; n < 3; n++)); do
        measure_seconds iohop copy --backend "$backend" --gpu 0 --nearest
    done | compute_median)" 'x < 5'
fi

measure_storage() {
    measure_metric bytes_per_s io "$DISK" --cache direct --depth 8 --volume 512M --time 0.7 --op "$@"
}

measure_slower_hop() {
    { measure_storage "$1" && measure_copy "$backend" "$2" 1M 1000; } | sort -g | head -1
}

if [ -n "${backend:-}" ] && is_selected overlap; then
    compare_commands "$backend: overlapped read / its slower hop" 'x >= 0.9' \
        'measure_storage read --backend $backend --route overlap' 'measure_slower_hop read h2d'
    compare_commands "$backend: overlapped write / its slower hop" 'x >= 0.9' \
        'measure_storage write --backend $backend --route overlap' 'measure_slower_hop write d2h'
fi

# gdsio's own throughput omits some of its bytes and time, and any sync.
measure_throughput() {
    "$@" -D "$DISK" -d 0 -s 256M -x 1 2>/dev/null | grep -Po 'Throughput: \K[0-9.]+'
}

if is_selected "gdsio -x 1" gdsio; then
    measure_throughput iohop gdsio -w 4 -I 1 >/dev/null
    for flags in "-I 0 -w 1 -i 1M" "-I 0 -w 4 -i 1M" "-I 1 -w 4 -i 1M" "-I 2 -w 4 -i 128K"; do
        compare_commands "gdsio -x 1 $flags: iohop / gdsio" 'x >= 0.95' 'measure_throughput iohop gdsio $flags' \
            'measure_throughput gdsio $flags'
    done
fi
