#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats' run sets stderr
load helpers
load gpu
load mpi

# A loaded host may stall a rank for seconds; the long --timeout keeps that from being reported as a link failure.
SHORT_RUN=(--time 0.02 --timeout 60)

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir no-ports
}

run_without_ports() {
    IOHOP_SYSROOT=$PWD/no-ports "$@"
}

@test "without a launcher, net runs both endpoints over loopback TCP and reports that" {
    run -0 --separate-stderr run_without_ports iohop net --size 8,4K "${SHORT_RUN[@]}"
    assert_contains_text "$output" "transport tcp"
    assert_contains_text "$output" "TCP on lo, 127.0.0.1"
    assert_contains_text "$output" "does not measure a network"
}

@test "every mode counts whole messages, of any size" {
    iohop net --transport tcp --mode pingpong,stream,bistream --size 1,13,70001 --wait poll,event \
        --queue-pairs 3 "${SHORT_RUN[@]}" -o out.jsonl
    assert_points 'length == 18 and all(.status == "ok" and .same_host and .bytes == .ops * .params.size)' out.jsonl
    assert_points 'all((.params.mode == "pingpong") == (.metric == "latency_ns"))' out.jsonl
}

@test "latency is half the round trip, and every round trip is counted" {
    iohop net --transport tcp --size 64 --repeat 3 --messages 200 --timeout 60 -o out.jsonl
    assert_points 'all(.passes == 3 and .ops == 1200 and (.histogram.counts | add) == 600
        and .latency_ns.mean * .ops <= 1.01e9 * .seconds)' out.jsonl
}

@test "--touch works with --verify full and off" {
    iohop net --transport tcp --mode pingpong,bistream --size 5000 --touch=no,yes --verify full,off \
        --repeat 1 --messages 300 --timeout 60 -o out.jsonl
    assert_points 'length == 8 and all(.ops == 600)' out.jsonl
}

@test "unsupported combinations are rejected with the cause" {
    run_without_ports assert_usage_error "no InfiniBand or RoCE device" net --transport verbs
    run_without_ports assert_usage_error "no InfiniBand or RoCE device" net --protocol rdv-read
    assert_usage_error "tcp supports only --protocol sendrecv" net --transport tcp --protocol write
    assert_usage_error "mpirun -n 2" net --transport mpi
    assert_usage_error "there is no rank 2" net --between 0:2
    assert_usage_error "not a pair of ranks" net --between 0-1
    assert_usage_error "would stall" net --transport verbs --mode stream --window 4 --signal-every 8
    assert_usage_error "--mtu must be" net --transport verbs --mtu 1500
    assert_usage_error "TCP cannot send from GPU memory" net --transport tcp --memory gpu
    run -2 iohop net --transport tcp --nic nosuch0 --size 8
    assert_contains_text "$output" "no network interface 'nosuch0'"
    run -2 iohop net --transport tcp --mode stream --size 64G --window 4096
    assert_contains_text "$output" "exceeds the available memory"
}

@test "a protocol that the transport does not support skips only its own points" {
    run -0 --separate-stderr iohop net --transport tcp --protocol all --size 8 --mtu 1024 "${SHORT_RUN[@]}" --json
    assert_points 'map(.status) == ["ok"] + [range(6) | "skipped"]' <<<"$output"
    assert_contains_text "$stderr" "--mtu has no effect"
}

@test "ports of a recorded machine: their data rates, errors and states" {
    unpack-tree "$TESTS/trees/two-socket.txt" root
    unpack-tree "$TESTS/trees/ports.txt" root
    IOHOP_SYSROOT=root iohop topo --json >out.jsonl
    assert_records 'map(select(.type == "port") | [.name, .state, .ceiling, .errors]) == [
        ["mlx4_0:1", "ACTIVE", 4e9, {symbol_error: 12}], ["mlx4_0:2", "INIT", null, {}],
        ["mlx5_0:1", "ACTIVE", 25e9, {}]]' out.jsonl
    IOHOP_SYSROOT=root run -2 iohop net --nic mlx4_0:2 --size 8
    assert_contains_text "$output" "subnet manager"
}

@test "every mode works under both MPIs" {
    require_mpi
    for MPI in openmpi mpich; do
        run_without_ports launch_ranks 2 iohop net --mode pingpong,stream,bistream \
            --size 8,300000 "${SHORT_RUN[@]}" --json |
            assert_points "length == 6 and all(.status == \"ok\" and .ends[1].nics[0].kind == \"MPI ($MPI)\")"
    done
}

@test "one rank runs both endpoints, and two of three ranks measure" {
    require_mpi
    for rank_count in 1 3; do
        run_without_ports launch_ranks "$rank_count" iohop net --size 8 "${SHORT_RUN[@]}" --json |
            assert_points 'map([.status, .ends[].rank]) == [["ok", 0, 1]]'
    done
}

@test "all pairs of five ranks make a matrix" {
    require_mpi
    run -0 --separate-stderr launch_ranks 5 iohop net --transport tcp --pairs all --size 8 "${SHORT_RUN[@]}" \
        -o out.jsonl
    assert_points '(map(.params.pair) | unique | length) == 10 and all(.status == "ok")' out.jsonl
    assert_contains_text "$output" "median of 10 pair(s)"
    [ "$(grep -cE '^ +[0-4] +[^ ]+( +([0-9.]+\*|-)){5}' <<<"$output")" = 5 ]
    iohop report out.jsonl | assert_stdin_contains "mean latency in us"
}

@test "GPU memory is not passed to an MPI that is not GPU-aware" {
    require_mpi
    use_mock_libraries cuda
    run -2 launch_ranks 2 iohop net --transport mpi --memory gpu --size 8
    assert_contains_text "$output" "GPU-aware"
    IOHOP_MPI_GPU_AWARE=0 run -2 launch_ranks 2 iohop net --transport mpi --memory gpu --size 8
    assert_contains_text "$output" "GPU-aware"
    launch_ranks 2 iohop net --transport mpi --memory gpu --backend host --mode bistream \
        --size 9000 "${SHORT_RUN[@]}" --json | assert_points 'all(.status == "ok")'
}

@test "a rank stopped during a shared-memory ping-pong ends the job, and both endpoints are reported" {
    require_mpi
    # shellcheck disable=SC2016
    run -1 launch_ranks 2 sh -c '[ "$OMPI_COMM_WORLD_RANK" = 0 ] ||
        { until grep -qs point out.jsonl; do sleep 0.05; done; sleep 0.5; kill -STOP $$; } >/dev/null 2>&1 &
        exec iohop net --transport mpi --size 8 --time 0.1,100 --timeout 1 -o out.jsonl'
    assert_contains_text "$output" "rank 0 on $(hostname) and rank 1 on $(hostname)"
}
