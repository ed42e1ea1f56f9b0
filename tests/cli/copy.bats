#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers
load gpu
load mpi
load storage

QUICK=(--size 256K --repeat 2 --json)

@test "host copies use every CPU, and buffers larger than the caches" {
    iohop copy --backend host --repeat 1 --json | assert_points 'length == 1 and all(.status == "ok"
        and .params.volume >= 67108864 and .bytes == .params.volume * .params.threads
        and .verify == "sample" and .devices[0].kind == "cpu")'
    iohop copy --backend host --numa 0 --gpu 0 --size 47008 --volume 1M --threads 2 --repeat 3 \
        --verify full --json | assert_points 'all(.ops == 2 * 3 * 22 and .passes == 3)'
}

@test "without a GPU, copy gives the cause and the remedy, and selects no CPU device" {
    use_pocl
    hide_gpus
    assert_usage_error "only CPU devices" copy
    assert_contains_text "$stderr" "--backend host"
}

@test "PoCL: every size and direction is a separate point, with its latency" {
    use_pocl
    iohop copy --backend opencl --gpu 1 --nearest --size 1,4K,1M --pageable=no,yes --repeat 3 \
        --verify full --json | assert_points 'length == 12 and (map(.key) | unique | length) == 12
        and all(.status == "ok" and .bytes == 3 * .params.size and .latency_ns.p50 > 0
        and .wall_seconds > 0 and .devices[0].kind == "cpu" and any(.notes[]; test("is not a GPU")))'
}

@test "PoCL: bidirectional, peer and parallel copies report a total and its parts" {
    use_pocl
    iohop copy --backend opencl --direction both --parallel "${QUICK[@]}" | assert_points '.[0].parts == 4
        and (.[1:] | map([.params.gpu, .params.direction]) == [[0,"h2d"],[0,"d2h"],[1,"h2d"],[1,"d2h"]])
        and ((.[1:] | map(.bytes_per_s) | add) / .[0].bytes_per_s - 1 | fabs) < 1e-6'
    iohop copy --backend opencl --direction peer --duplex=no,yes "${QUICK[@]}" | assert_points 'length == 5
        and (map(.key) | unique | length) == 5 and all(.parts or .hops[0].type == "staged")'
}

# bats test_tags=unsanitized
@test "PoCL: events without timestamps fall back to the host clock" {
    use_pocl
    echo 'int clGetEventProfilingInfo(void) { return -7; }' | cc -shared -fPIC -xc -o no_timestamps.so -
    LD_PRELOAD=$PWD/no_timestamps.so iohop copy --backend opencl --gpu 0 --nearest "${QUICK[@]}" |
        assert_points 'all(.status == "ok" and .clock == "host")'
}

@test "--count repeats a point, and --interval prints running averages" {
    use_pocl
    run -0 --separate-stderr iohop copy --backend opencl --gpu 0 --nearest --direction h2d \
        --size 64K --count 2 --wait 10ms --time 0.2 --interval 1ms --json
    assert_points 'map(.params.round) == [1, 2]' <<<"$output"
    assert_contains_text "$stderr" "to CPU device 0: "
}

@test "the default sweep is planned for every pair of node and GPU" {
    use_mock_libraries cuda
    use_sysfs_tree gpus
    iohop copy --dry-run --json | assert_points 'length == 3 * 2 * 2 * 20 and all(.status == "planned")'
}

@test "cuda and hip: data verifies in every direction, from pinned and pageable memory" {
    use_mock_libraries cuda hip
    SIM_GPUS="0000:fd:1f.0=4000 0000:fe:1f.0=4000" iohop copy --backend cuda,hip --nearest --parallel \
        --direction both,peer --pageable=no,yes --verify full "${QUICK[@]}" |
        assert_points 'length == 2 * (5 + 5 + 3) and all(.status == "ok")'
}

@test "the PCIe link state is read under load, and the narrowest link on the path sets the ceiling" {
    use_mock_libraries cuda
    use_sysfs_tree gpus
    cp -r "$IOHOP_SYSROOT/sys/devices/pci0000:00/0000:00:01.0/0000:03:00.0/current_link_speed" idle_speed
    export SIM_WAKE=$IOHOP_SYSROOT/sys/bus/pci/devices/0000:03:00.0/current_link_speed
    run -0 --separate-stderr iohop copy --direction h2d --nearest "${QUICK[@]}"
    cp idle_speed "$SIM_WAKE"
    assert_points 'map([.params.numa, .link.trained.name, .link.at, (.ceiling / 1e9 | round)]) == [
        [0, "Gen4 x16", "0000:03:00.0", 32], [0, "Gen4 x4", "0000:43:00.0", 8],
        [1, "Gen4 x8", "0000:c1:00.0", 16]]' <<<"$output"
}

@test "hops, distances and GPU ids come from AMD's topology" {
    use_mock_libraries hip
    use_sysfs_tree gpus gpus-kfd
    iohop copy --backend hip --gpu 2 --direction h2d "${QUICK[@]}" | assert_points 'all(.devices[0].gpu_id == 33367)
        and map([.distance, .hops[].type]) == [[52, "qpi", "pcie"], [20, "pcie"]]'
    iohop copy --backend hip --gpu 0 --direction peer "${QUICK[@]}" |
        assert_points 'map([.distance, .hops[].type]) == [[15, "xgmi"], [72, "pcie", "qpi", "pcie"]]
        and (.[0].ceiling | not)'
}

@test "filters select by PCI address, device id and link type" {
    use_mock_libraries hip
    use_sysfs_tree gpus gpus-kfd
    assert_selected_pairs() {
        iohop copy --backend hip --size 1M --direction h2d --dry-run --json "${@:2}" |
            assert_points "map([.params.gpu, .params.peer // .params.numa]) | unique == $1"
    }
    assert_selected_pairs '[[2,0],[2,1]]' --pci 00000000:C3:00.0
    assert_selected_pairs '[[0,0],[1,0]]' --pci 03:00.0,43:00.0 --nearest
    assert_selected_pairs '[[2,1]]' --device-id 26720 --link pcie
    assert_selected_pairs '[[0,0],[1,0]]' --device-id 0x74a1 --numa 0
    iohop copy --backend hip --size 1M --direction peer --link xgmi --dry-run --json | assert_points 'length == 2'
    assert_usage_error "with id 0x6860" copy --backend hip --device-id 0x1234
    assert_usage_error "invalid value 'gpu0'; expected a value such as" copy --backend hip --pci gpu0
    assert_usage_error "no pair is linked by NVLink" copy --backend hip --link nvlink
}

@test "check and topo report a degraded PCIe link" {
    use_mock_libraries cuda
    use_sysfs_tree gpus
    run -0 iohop topo
    assert_contains_text "$output" "the link at 0000:43:00.0 trained at x4"
    assert_contains_text "$output" "Gen1 x16 when idle"
    run -0 --separate-stderr iohop check --only gpu --gpu 1 -o out.jsonl
    assert_contains_text "$output" "GB/s of 32: its link trained at x4"
    assert_records 'any(.type == "verdict" and .level == "warn" and .hop == "gpu")' out.jsonl
}

@test "missing devices and excessive sizes exit 2 with the cause" {
    use_mock_libraries cuda hip
    for backend in cuda hip; do
        SIM_GPUS='' assert_usage_error "reports no GPU" copy --backend $backend
        SIM_FAULTS=old-driver assert_usage_error "too old" copy --backend $backend
        assert_usage_error "no GPU 7" copy --backend $backend --gpu 7
        assert_usage_error "two different devices" copy --backend $backend --direction peer
        run -2 iohop copy --backend $backend --size 1100M
        assert_contains_text "$output" "reduce --size"
        SIM_FAULTS=little-pinned run -2 iohop copy --backend $backend --size 16M
        assert_contains_text "$output" "pinned memory"
    done
    assert_usage_error "no NUMA node 999" copy --backend host --numa 999
    run -2 iohop copy --backend host --size 15T
    SIM_FAULTS=little-pinned iohop copy --size 4K,16M --direction h2d --nearest --repeat 1 --json |
        assert_points 'map(.status) == ["ok", "skipped"]'
}

@test "a busy GPU is skipped unless --gpu selects it" {
    use_mock_libraries cuda
    export SIM_GPUS="0000:fd:1f.0=4000 0000:fe:1f.0=4000" SIM_FAULTS=busy-first
    iohop copy --direction h2d --nearest "${QUICK[@]}" | assert_points 'map(.status) == ["skipped", "ok"]'
    iohop copy --direction h2d --gpu 0 "${QUICK[@]}" | assert_points 'all(any(.notes[]; test("other processes")))'
}

@test "corrupted or lost data fails only its own point" {
    use_mock_libraries cuda
    SIM_FAULTS=corrupt-copies run -1 --separate-stderr iohop copy --nearest --direction h2d \
        --size 1M,4K --repeat 1 --verify full --json
    assert_points 'map(.status) == ["failed", "ok"] and (.[0] | (.reason | test("offset 12345"))
        and (has("bytes_per_s") | not))' <<<"$output"
    SIM_FAULTS=lose-copies run -1 iohop copy --direction d2h --size 1M --repeat 1
    assert_contains_text "$output" "data mismatch"
}

@test "an implausible device clock falls back to the host clock" {
    use_mock_libraries cuda
    SIM_GPUS=0000:fe:1f.0=100 SIM_FAULTS=slow-clock iohop copy --direction h2d --nearest --size 1M \
        --repeat 60 --json | assert_points 'all(.clock == "host" and .bytes_per_s <= 100e6)'
}

@test "a hung driver times out" {
    use_mock_libraries cuda
    export IOHOP_GPU_TIMEOUT=0.5
    SIM_FAULTS=hang-start run -1 timeout 20 iohop copy --backend cuda
    assert_contains_text "$output" "timed out"
    SIM_FAULTS=hang-copies run -1 --separate-stderr timeout 20 iohop copy "${QUICK[@]}"
    assert_records '.[-1].type == "end" and (.[1].reason | test("timed out"))' <<<"$output"
}

@test "a blocking driver call ends the run at the timeout, and earlier records are kept" {
    use_mock_libraries cuda hip
    export IOHOP_GPU_TIMEOUT=0.5
    for backend in cuda hip; do
        SIM_FAULTS=hang-pageable run -1 --separate-stderr timeout 20 iohop copy --backend $backend \
            --nearest --direction h2d --pageable=no,yes "${QUICK[@]}"
        assert_contains_text "$stderr" "a copy on GPU 0 timed out after 0.5 s"
        assert_points 'map(.status) == ["ok", "failed"]' <<<"$output"
    done
    SIM_FAULTS=hang-free run -1 timeout 20 iohop copy "${QUICK[@]}"
    assert_contains_text "$output" "freeing memory on GPU 0 timed out"
}

@test "a full or exclusively held GPU is skipped, and copies beyond the peer limit are staged" {
    use_mock_libraries cuda
    export SIM_GPUS="0000:fd:1f.0=4000 0000:fe:1f.0=4000"
    for fault in exclusive-first full-first; do
        SIM_FAULTS=$fault iohop copy --direction h2d --nearest "${QUICK[@]}" |
            assert_points 'map(.status) == ["skipped", "ok"] and (.[0].reason | test("other process"))'
    done
    SIM_FAULTS=too-many-peers iohop copy --direction peer "${QUICK[@]}" |
        assert_points 'all(.status == "ok" and .hops[0].type == "staged")'
}

@test "SIGTERM ends a long copy, and leaves valid records" {
    use_mock_libraries cuda
    iohop copy --size 1M --direction both --time 100 --interval 1ms -o out.jsonl >/dev/null 2>log &
    wait_until grep -q "to GPU" log
    kill -TERM $!
    assert_exit_status 143 $!
    assert_records '.[-1].status == "interrupted"' out.jsonl
}

@test "under a launcher, every host measures its own memory" {
    require_hosts
    launch_on_hosts 2 iohop copy --backend host --numa 0 --gpu 0 --volume 1M --repeat 1 --json |
        assert_points 'all(.status == "ok") and (map(.hosts[0]) | unique | length) == 2'
}
