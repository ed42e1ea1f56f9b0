#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031
load helpers
load gpu
load storage

SMALL=(--size 256K --volume 4M --repeat 1 --json)

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
    export SIM_GPUS=0000:fe:1f.0=20000
}

@test "PoCL: the bounce and page cache routes write and read, sequentially and randomly" {
    use_pocl
    iohop io dir --memory gpu --backend opencl --route sync,overlap --cache direct,cold \
        --pattern seq,random --verify full "${SMALL[@]}" | assert_points 'length == 16 and all(.status == "ok"
        and .bytes == 4194304 and .devices[0].kind == "cpu"
        and .route == if .params.cache == "direct" then "bounce" else "page-cache" end)'
    assert_directory_empty
}

@test "copies overlap with every engine, on every backend" {
    use_mock_libraries cuda hip
    iohop io dir --backend cuda,hip,host --route overlap --api posix,aio --depth 3 --threads 2 \
        --op write,read,mixed --verify full "${SMALL[@]}" | assert_points 'length == 18 and all(.status == "ok")'
}

@test "the host reads what a GPU wrote, and every route detects corruption" {
    use_mock_libraries cuda cufile
    iohop io dir --api cufile --op write --keep "${SMALL[@]}" | assert_points 'all(.status == "ok")'
    iohop io dir --op read --keep --verify full "${SMALL[@]}" | assert_points 'all(.status == "ok")'
    dd if=/dev/zero of=dir/iohop-data/private.0 bs=4096 seek=700 count=1 conv=notrunc status=none
    for options in "--memory gpu" "--route overlap --verify full" "--api cufile --verify full"; do
        # shellcheck disable=SC2086
        run -1 iohop io dir --op read --keep $options "${SMALL[@]}"
        assert_contains_text "$output" "byte offset 28"
    done
}

@test "cuFile works synchronously, in batches and on streams, and leaves no log" {
    use_mock_libraries cuda cufile
    SIM_FAULTS=short-reads iohop io dir --api cufile --route sync,batch,stream --unregistered=no,yes \
        --threads 2 --pattern random --verify full "${SMALL[@]}" | assert_points 'length == 12 and all(
        .status == "ok" and .bytes == 8388608 and .route == "nvidia-fs" and .gds
        and .registered_buffers != .params.unregistered)'
    [ ! -e cufile.log ]
    assert_directory_empty
}

@test "the recorded route is the actual one, and a fallback is never reported as GDS" {
    use_mock_libraries cuda cufile
    assert_route() {
        SIM_FAULTS=$1 iohop io dir --api cufile --op read "${SMALL[@]}" "${@:3}" | assert_points "all($2)"
    }
    assert_route p2pdma '.route == "p2pdma" and .gds'
    assert_route fall-back '.route == "compatibility" and (.gds | not)'
    assert_route mixed-routes '.route == "mixed" and (.gds | not)'
    assert_route no-counters '.route == "unknown" and (.gds | not)'
    assert_route '' '.route == "compatibility" and any(.notes[]; test("not opened for direct"))' --cache cold
    SIM_FAULTS=fall-back iohop io dir --api cufile --op read --volume 4M --time 0.05 --json |
        assert_points 'all(.route == "compatibility")'
}

@test "cuFile's failures fail the point with their cause" {
    use_mock_libraries cuda cufile
    assert_fault_message() {
        SIM_FAULTS=$1 run -1 iohop io dir --api cufile --op read "${SMALL[@]}" "${@:3}"
        assert_contains_text "$output" "$2"
        [[ $output != *bytes_per_s* ]]
        assert_directory_empty
    }
    for route in sync batch stream; do
        assert_fault_message corrupt-reads "data mismatch" --route $route
        assert_fault_message end-early "short read" --route $route
        assert_fault_message io-error "cannot read" --route $route
    done
    assert_fault_message unsupported-file "not supported"
    assert_fault_message small-bar "--unregistered"
    assert_fault_message '' "io_batchsize" --depth 200
    export IOHOP_GPU_TIMEOUT=0.5
    assert_fault_message hang-cufile "cuFileDriverOpen on GPU 0 timed out"
    assert_fault_message hang-batch "timed out" --route batch
}

@test "sampled verification detects any block that cuFile loses, and accepts unaligned sizes" {
    use_mock_libraries cuda cufile
    for route in sync batch stream; do
        SIM_FAULTS=lose-block run -1 iohop io dir --api cufile --route $route --op read "${SMALL[@]}"
        [[ $output =~ "mismatch at byte offset "([0-9]+) ]]
        ((BASH_REMATCH[1] / 4096 == 1000))
    done
    iohop io dir --api cufile --route sync,batch,stream --op read,mixed --cache cold --size 5,10000 \
        --volume 30000 --repeat 1 --json | assert_points 'length == 12 and all(.status == "ok")'
}

@test "a deep batch keeps its route, and one that cuFile counts as mixed has an unknown route" {
    use_mock_libraries cuda cufile
    write_command=(iohop io dir --route batch --op write --verify off --volume 20M --repeat 1 --json)
    "${write_command[@]}" --size 1M --depth 20 | assert_points 'all(.route == "nvidia-fs")'
    "${write_command[@]}" --size 20M --depth 1 | assert_points 'all(.route == "unknown" and (.gds | not))'
}

@test "a blocking cuFile call ends the run at the timeout, and leaves no files" {
    use_mock_libraries cuda cufile
    export IOHOP_GPU_TIMEOUT=0.5
    SIM_FAULTS=hang-transfer run -1 timeout 20 iohop io dir --api cufile --threads 2 "${SMALL[@]}"
    assert_contains_text "$output" "cuFileWrite on GPU 0 timed out after 0.5 s"
    SIM_FAULTS=hang-submit run -1 timeout 20 iohop io dir --route batch "${SMALL[@]}"
    assert_contains_text "$output" "cuFileBatchIOSubmit on GPU 0 timed out"
    assert_directory_empty
}

@test "unsupported routes are rejected" {
    use_mock_libraries cuda cufile
    assert_usage_error "need --api cufile" io dir --api posix --route batch
    assert_usage_error "needs --memory gpu" io dir --api cufile --memory host
    assert_usage_error "NVIDIA" io dir --api cufile --backend host
    assert_usage_error "does not support GPU memory" io dir --api mmap --memory gpu
    assert_usage_error "no GPU 5" io dir --gpu 5
    assert_usage_error "GPU 0 has 1.00 GiB" io dir --memory gpu --size 512M --threads 4
    SIM_GPUS='' assert_usage_error "reports no GPU" io dir --api cufile
    SIM_FAULTS=no-cufile run -2 iohop io dir --api cufile "${SMALL[@]}"
    assert_contains_text "$output" "cannot start cuFile"
    assert_directory_empty
}
