# iohop io and meta on several ranks, and through MPI-IO and HDF5.
# shellcheck disable=SC2154,SC2016 # bats' run sets stderr; inner shells expand their own variables
load helpers
load mpi
export MPI

setup() {
    require_mpi
    require_plugin hdf5-openmpi
    require_plugin hdf5-mpich
    mkdir "$BATS_TEST_TMPDIR/data"
    cd "$BATS_TEST_TMPDIR" || return
}

SINGLE_PASS=(--repeat 1 --verify full --json)

# The cleanup process may outlive the job, so this polls for up to 10 s.
wait_for_cleanup() {
    for _ in {1..100}; do
        [ -n "$(ls -A data)" ] || return 0
        sleep 0.1
    done
    false
}

@test "every API transfers every rank's bytes, under both MPIs" {
    for MPI in openmpi mpich; do
        launch_ranks 2 iohop io data --api posix,mpiio,hdf5 --collective=no,yes --pattern seq,strided \
            --size 47008 --volume 188032 "${SINGLE_PASS[@]}" >out
        assert_records 'map(select(.type == "run")) | length == 1 and .[0].ranks == 2' out
        assert_points 'length == 20 and all(.status == "ok" and .bytes == 376064 and .slowest.host and
            (.histogram.counts | add) == 8 and .params.ranks == 2 and .params.layout == "shared")' out
        assert_points 'all(.seconds == .stages.phase.seconds and .stages.raw.seconds <= .seconds and
            .stages.open_close.seconds > .seconds)' out
        assert_points 'map(select(.hdf5)) | length == 8 and all(.hdf5.collective == .params.collective and
            (.hdf5.collective or .hdf5.why_not_collective))' out
    done
    wait_for_cleanup
}

@test "--ranks sweeps over subsets of the job, and rejects more ranks than the job has" {
    launch_ranks 3 iohop io data --api posix,hdf5 --layout private,shared --ranks 1..3 --volume 1M "${SINGLE_PASS[@]}" |
        assert_points 'length == 24 and all(.status == "ok" and .bytes == .params.ranks * 1048576)'
    launch_ranks 3 iohop meta data --ranks 1..3 --files 10 --op create,stat --repeat 1 --json |
        assert_points 'length == 6 and all(.ops == .params.ranks * 10)'
    run -2 --separate-stderr launch_ranks 2 iohop io data --ranks 1..4
    [ "$(grep ^iohop <<<"$stderr")" = \
        "iohop: --ranks 4 exceeds the job's rank count of 2; start it with 'mpirun -n 4' or srun" ]
    wait_for_cleanup
}

@test "data verifies with tiles, several datasets and several files" {
    local shape=(--api "posix,mpiio,hdf5" --collective="no,yes" --size 8K --volume 128K "${SINGLE_PASS[@]}")
    launch_ranks 3 iohop io data "${shape[@]}" --pattern seq,strided,random --width 1536 --datasets 2 --files 2 \
        --chunk 100 | assert_points 'length == 30 and all(.status == "ok" and .bytes == 3 * 2 * 131072)'
    launch_ranks 3 iohop io data "${shape[@]}" --pattern strided --block 1K --fill on --collective-metadata |
        assert_points 'length == 10 and all(.status == "ok" and .bytes == 3 * 131072)'
}

@test "a time limit stops collective writes on all ranks together, and the following read verifies" {
    launch_ranks 2 iohop io data --api mpiio,hdf5 --collective --pattern strided --size 4K --volume 8M \
        --time 0.02 --writes append --verify full --json | assert_points 'length == 4 and all(.status == "ok")'
}

@test "the layers are printed side by side" {
    run -0 --separate-stderr iohop io data --api posix,mpiio,hdf5 --volume 1M --repeat 1
    grep -E '^ +layers +posix +mpiio +hdf5$' <<<"$output"
    grep -E '^ +op=read +whole phase( +[0-9.]+ [KMG]iB/s( +[0-9]+%)?){3}$' <<<"$output"
    [ "$(grep -c 'open to close' <<<"$output")" = 2 ]
}

@test "the hints in effect are recorded" {
    IOHOP_MPI=mpich iohop io data --api mpiio,hdf5 --volume 1M "${SINGLE_PASS[@]}" \
        --hint cb_buffer_size=65536 --hint no_such=1 |
        assert_points 'all(.hints.cb_buffer_size == "65536" and .hints.no_such == null and
            (.notes | any(test("hint no_such=1"))))'
}

@test "h5dump reads kept files, and a later run detects corruption in them" {
    require_command h5dump
    local shape=(--api hdf5 --datasets 2 --width 1K --chunk 64 --size 4K --keep "${SINGLE_PASS[@]}")
    launch_ranks 2 iohop io data --op write --volume 256K "${shape[@]}" >/dev/null
    run -0 h5dump -Hp data/iohop-data/*.h5
    assert_contains_text "$output" 'DATASET "data1"'
    assert_contains_text "$output" "SIMPLE { ( 256, 1024 )"
    assert_contains_text "$output" "CHUNKED ( 64, 64 )"
    launch_ranks 2 iohop io data --op read "${shape[@]}" | assert_points '.[0].bytes == 524288'
    dd if=/dev/zero of="$(echo data/iohop-data/*.h5)" bs=1K seek=460 count=8 conv=notrunc
    run -1 --separate-stderr launch_ranks 2 iohop io data --op read --collective "${shape[@]}"
    [ "$(grep -c "rank 1 on $(hostname): data mismatch" <<<"$stderr")" = 1 ]
    assert_points '.[0].status == "failed" and .[0].bytes_per_s == null' <<<"$output"
}

@test "random reads turn readahead off on the library's own descriptor" {
    require_command strace
    ASAN_OPTIONS=detect_leaks=0 strace -o calls -e trace=/fadvise iohop io data --api mpiio --op read \
        --pattern random --size 4K --volume 64K --repeat 1
    [ "$(grep FADV_RANDOM calls | cut -d, -f1 | sort -u | wc -l)" = 2 ]
}

@test "a directory name that resembles a ROMIO driver prefix works" {
    mkdir "nfs:a b"
    IOHOP_MPI=mpich iohop io "nfs:a b" --api mpiio,hdf5 --volume 1M "${SINGLE_PASS[@]}" |
        assert_points 'all(.status == "ok")'
}

@test "incompatible options are rejected" {
    assert_usage_error "--collective needs --api mpiio or hdf5" io data --collective
    assert_usage_error "--chunk needs --api hdf5" io data --api mpiio --chunk 1M
    assert_usage_error "--hint takes KEY=VALUE" io data --api mpiio --hint cb_nodes
    assert_usage_error "use more ranks, not --threads" io data --api mpiio --threads 2
    assert_usage_error "cannot be mixed" io data --api hdf5 --collective --op mixed
    assert_usage_error "must divide --size and --width" io data --width 1000 --block 64
    assert_usage_error "increase --chunk" io data --api hdf5 --chunk 1 --volume 1G
    assert_usage_error "--stripe-count needs a directory on Lustre" io data --stripe-count 4
    run -2 --separate-stderr launch_ranks 2 iohop io data --no-such
    [ "$(grep -c "no option" <<<"$stderr")" = 1 ]
}

@test "striping is set and recorded, on a mock Lustre" {
    run_on_mock_lustre() {
        LD_PRELOAD=$IOHOP_BUILD/tests/bin/lustre_mock.so ASAN_OPTIONS=verify_asan_link_order=0 \
            iohop io data --threads 2 --volume 1M "${SINGLE_PASS[@]}" "$@"
    }
    run_on_mock_lustre --stripe-count 1,2 --stripe-size 64K,4M |
        assert_points 'length == 8 and all(.params as $requested |
        .striping | length == 2 and all(.components[0] | .stripe_size == $requested["stripe-size"] and
            (.targets | length) == $requested["stripe-count"]))'
    run_on_mock_lustre --layout shared |
        assert_points 'all((.striping | length) == 1 and (.notes | any(test("one Lustre target"))))'
    run_on_mock_lustre --stripe-count 9 | assert_points 'all(.notes | any(test("stripe count of 4")))'
    run -2 run_on_mock_lustre --stripe-size 100K
}

@test "across hosts each rank reads what another wrote" {
    require_hosts
    launch_on_hosts 3 iohop io data --api posix,mpiio,hdf5 --layout private,shared --volume 1M "${SINGLE_PASS[@]}" |
        assert_points 'length == 12 and all(.status == "ok" and .hosts == ["node1", "node2", "node3"] and
            (.params.op == "write" or .written_elsewhere))'
    launch_on_hosts 2 iohop meta data --op stat --files 10 --repeat 1 --json | assert_points '.[0].cached == false'
    launch_on_hosts 2 iohop io data --op write --volume 1M --keep --repeat 1
    dd if=/dev/zero of=data/iohop-data/private.0 bs=4K count=1 conv=notrunc
    run -1 launch_on_hosts 2 iohop io data --op read --keep --repeat 1
    assert_contains_text "$output" "rank 1 on node2: data mismatch in $PWD/data/iohop-data/private.0"
}

@test "hosts that do not share the directory run only the private layout" {
    require_hosts
    export HOSTS_OWN=$PWD/data
    MPI=mpich launch_on_hosts 2 iohop io data --layout private,shared --volume 1M "${SINGLE_PASS[@]}" >out
    assert_points 'map(.status) == ["ok", "ok", "skipped", "skipped"] and .[1].written_elsewhere == false' out
    launch_on_hosts 2 iohop io data --api mpiio --volume 1M "${SINGLE_PASS[@]}" >out
    assert_points 'all(.status == "ok" and .params.layout == "private")' out
    run -2 launch_on_hosts 3 iohop io data --api mpiio --layout shared --volume 1M
    assert_contains_text "$output" "the nodes do not share $PWD/data"
}

@test "a directory that is missing on one host is reported with its rank" {
    require_hosts
    HOSTS_OWN=$PWD/data run -2 --separate-stderr launch_on_hosts 3 \
        sh -c '[ "$(hostname)" = node2 ] || mkdir data/here; exec iohop io data/here'
    [ "$(grep -c ^iohop <<<"$stderr")" = 1 ] # the launcher may add lines of its own
    assert_contains_text "$stderr" "rank 1 on node2: cannot open the directory data/here"
}

@test "32 ranks on 4 hosts measure together, and one's failure stops them all" {
    require_hosts
    HOSTS_SLOTS=8 run -1 --separate-stderr launch_on_hosts 4 bash -c \
        '[ "$OMPI_COMM_WORLD_RANK" != 21 ] || ulimit -f 8192
        exec iohop io data --op write --size 256K --volume 256K,1M,2M --layout shared --writes append --repeat 1 --json'
    assert_points 'map(.status) == ["ok", "failed", "skipped"] and .[0].bytes == 8388608
        and (.[0].hosts | length) == 4' <<<"$output"
    [ "$(grep -c "rank 21 on node3: cannot write .*File too large" <<<"$stderr")" = 1 ]
    wait_for_cleanup
}

# With one byte per request, a pass takes many minutes.
LONG_PASS=(--op write --size 1 --cache cold --volume 1G --layout shared --writes append --repeat 1)

@test "one rank's failure ends the others' long pass, collective or not" {
    for api in posix "mpiio --hint romio_cb_write=disable --collective" "hdf5 --collective"; do
        # shellcheck disable=SC2086
        MPI=mpich run -1 --separate-stderr launch_ranks 2 bash -c \
            '[ "$PMI_RANK" = 0 ] || ulimit -f 500000; exec "$@"' - iohop io data "${LONG_PASS[@]}" --api $api
        [ "$(grep -c "rank 1 on $(hostname): cannot write .*File too large" <<<"$stderr")" = 1 ]
        wait_for_cleanup
    done
}

# Links "memory" to a directory on tmpfs, since multi-gigabyte requests are slow on a disk.
link_tmpfs_directory() {
    (("$(df -k --output=avail /dev/shm | tail -1)" > 5 << 20)) || skip "needs 5 GiB in /dev/shm"
    ln -s "$(mktemp -d -p /dev/shm)" memory
}

teardown() {
    [ ! -L "$BATS_TEST_TMPDIR/memory" ] || rm -rf "$(readlink "$BATS_TEST_TMPDIR/memory")"
}

# bats test_tags=unsanitized
@test "a request over 2 GiB is transferred completely" {
    link_tmpfs_directory
    iohop io memory --api mpiio,hdf5 --collective --size 2049M --volume 2049M "${SINGLE_PASS[@]}" |
        assert_points 'length == 4 and all(.status == "ok" and .ops == 1 and .bytes == 2049 * 1048576)'
}

# bats test_tags=unsanitized
@test "a rank that fails within a request split into several collective calls still makes every call" {
    link_tmpfs_directory
    MPI=mpich run -1 --separate-stderr launch_ranks 2 bash -c '[ "$PMI_RANK" = 0 ] || ulimit -f 500000; exec "$@"' - \
        iohop io memory --api mpiio --collective --op write --size 1025M --volume 1025M --writes append \
        "${SINGLE_PASS[@]}"
    assert_points '.[0].reason | test("rank 1 on .*File too large")' <<<"$output"
}

@test "a signal to one rank ends all ranks, and even SIGKILL leaves no scratch files" {
    for signal_and_rank in TERM:1 KILL:0 KILL:1; do
        signal=${signal_and_rank%:*}
        launch_ranks 2 bash -c 'echo $$ >"pid$OMPI_COMM_WORLD_RANK"; exec "$@"' - \
            iohop io data "${LONG_PASS[@]}" --api mpiio --collective &
        for _ in {1..600}; do
            [ ! -s "$(echo data/.iohop-scratch-*/shared.0)" ] || break
            sleep 0.05
        done
        kill "-$signal" "$(cat "pid${signal_and_rank#*:}")"
        # After SIGTERM, mpirun returns the status of whichever rank exits first: 143 from rank 1, or 1 from rank 0.
        if [ "$signal" = TERM ]; then assert_exit_status '1|143' $!; else assert_exit_status 137 $!; fi
        wait_for_cleanup
    done
}

@test "MPI-IO's file view starts at --offset" {
    launch_ranks 2 iohop io data --api mpiio --op read --pattern strided --offset 100 --size 4K --volume 64K \
        "${SINGLE_PASS[@]}" >out
    assert_points 'length == 1 and all(.status == "ok")' out
}
