# The group of ranks, under each MPI launcher.
# shellcheck disable=SC2154 # bats' run sets stderr
load helpers
load gpu
load mpi
export MPI

@test "one installation works under either MPI's launcher" {
    require_mpi
    for MPI in openmpi mpich; do
        launch_ranks 3 group-probe | assert_stdin_equals "0/1:0/3 0/1:1/3 0/1:2/3"
    done
}

@test "ranks get their host index and local rank" {
    require_hosts
    for MPI in openmpi mpich; do
        HOSTS_SLOTS=2 launch_on_hosts 2 group-probe | assert_stdin_equals "0/2:0/2 0/2:1/2 1/2:0/2 1/2:1/2"
    done
}

@test "MPI starts without a launcher only when it is needed" {
    require_mpi
    LD_DEBUG=files run -0 group-probe
    [[ $output != *libmpi* ]]
    SLURM_PROCID=0 SLURM_NTASKS=8 IOHOP_MPI=none group-probe | assert_stdin_equals "0/1:0/1"
    IOHOP_MPI=openmpi group-probe mpi | assert_stdin_equals "0/1:0/1"
    IOHOP_MPI=mpich group-probe mpi | assert_stdin_equals "0/1:0/1"
    run -2 env IOHOP_MPI=lam group-probe mpi
    assert_contains_text "$output" "IOHOP_MPI must be openmpi or mpich"
}

@test "a launcher of the other MPI is rejected with one message" {
    require_mpi
    for pair in openmpi:mpich mpich:openmpi; do
        MPI=${pair%:*} IOHOP_MPI=${pair#*:} run ! --separate-stderr launch_ranks 2 group-probe
        [[ $stderr != *"unsupported PMI version"* ]] || continue # MPICH 5 aborts in MPI_Init
        [ "$status" = 2 ]
        [ "$(grep -c "reports each as rank 0 of 1" <<<"$stderr")" = 1 ]
    done
}

@test "a failing rank ends the job even if the others are blocked" {
    require_mpi
    for MPI in openmpi mpich; do
        run -1 launch_ranks 2 group-probe stuck
        assert_contains_text "$output" "iohop: rank 1 on $(hostname): broken"
        assert_contains_text "$output" "MPI_Abort on the main thread"
        [[ $output != *"another thread"* ]]
    done
}

@test "a collective that one rank never enters times out" {
    require_mpi
    IOHOP_MPI_TIMEOUT=1 run -1 launch_ranks 2 group-probe lost
    assert_contains_text "$output" "rank 0 on $(hostname): waiting for the other ranks timed out"
}

# launch_with_blocked_ranks RANKS ARG...: runs three ranks. Those that match the pattern RANKS block in cuFile at the
# second point, and the first point is saved.
launch_with_blocked_ranks() {
    # shellcheck disable=SC2016 # each rank expands these
    IOHOP_GPU_TIMEOUT=0.5 launch_ranks 3 bash -c \
        '[[ ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} != $0 ]] || export SIM_FAULTS=hang-transfer; exec "$@"' "$1" \
        iohop io . --op write --api posix,cufile --volume 1M --repeat 1 --json "${@:2}"
}

TIMEOUT_RECORDS='map(.status) == [null, "ok", "failed", "failed"] and .[3] == {type: "end", status: "failed"}
    and .[2].params.api == "cufile" and (.[2].reason | test("cuFileWrite on GPU 0 timed out"))'

@test "a timeout in one process leaves a failed point and an end record" {
    use_mock_libraries cuda cufile
    cd "$BATS_TEST_TMPDIR"
    IOHOP_GPU_TIMEOUT=0.5 SIM_FAULTS=hang-transfer run -1 --separate-stderr timeout 20 \
        iohop io . --op write --api posix,cufile --volume 1M --repeat 1 --json -o out.jsonl
    assert_records "$TIMEOUT_RECORDS" out.jsonl
    [ "$output" = "$(<out.jsonl)" ]
}

@test "a driver that times out as it starts leaves a failed point" {
    use_mock_libraries cuda cufile
    cd "$BATS_TEST_TMPDIR"
    export IOHOP_GPU_TIMEOUT=0.1 SIM_FAULTS=hang-start
    for command in "copy --backend cuda" "io . --op write --api posix,cufile --volume 1M --repeat 1"; do
        # shellcheck disable=SC2086 # several words
        run -1 timeout 20 iohop $command -o out.jsonl --force
        assert_records '.[-2].status == "failed" and (.[-2].reason | test("starting the driver .* timed out"))
            and .[-1] == {type: "end", status: "failed"}' out.jsonl
    done
}

@test "a stopped rank leaves a failed point, which names the rank that waited" {
    require_mpi
    cd "$BATS_TEST_TMPDIR"
    for scenario in openmpi:0 mpich:1; do
        rm -f out.jsonl
        # shellcheck disable=SC2016 # each rank expands these
        IOHOP_MPI_TIMEOUT=2 MPI=${scenario%:*} run -1 launch_ranks 2 bash -c \
            '[[ ${PMI_RANK:-$OMPI_COMM_WORLD_RANK} != $0 ]] ||
                { until [ -s out.jsonl ]; do sleep 0.05; done; sleep 0.3; kill -STOP $$; } &
            exec "$@"' "${scenario#*:}" iohop io --api null --op write --repeat 100M -o out.jsonl
        assert_records 'map(.status) == [null, "failed", "failed"]
            and (.[1].reason | test("^rank '$((!${scenario#*:}))' on .* timed out"))' out.jsonl
    done
}

@test "a timeout on any ranks is recorded once" {
    require_mpi
    use_mock_libraries cuda cufile
    cd "$BATS_TEST_TMPDIR"
    for scenario in openmpi:2 'openmpi:[12]' 'mpich:*'; do
        MPI=${scenario%:*} run -1 --separate-stderr launch_with_blocked_ranks "${scenario#*:}" -o out.jsonl --force
        assert_records "$TIMEOUT_RECORDS" out.jsonl
        assert_records '.[2].reason | test("^rank [0-2] on ")' out.jsonl
        grep '^{' <<<"$output" | assert_records "$TIMEOUT_RECORDS"
    done
}

@test "without a results file, a timeout on several ranks is printed once" {
    require_mpi
    use_mock_libraries cuda cufile
    cd "$BATS_TEST_TMPDIR"
    for scenario in 'openmpi:*' 'mpich:[12]'; do
        MPI=${scenario%:*} run -1 --separate-stderr launch_with_blocked_ranks "${scenario#*:}"
        grep '^{' <<<"$output" | assert_records "$TIMEOUT_RECORDS"
    done
}
