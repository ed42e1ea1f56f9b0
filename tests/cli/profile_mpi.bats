#!/usr/bin/env bats
# iohop profile on parallel jobs, with either MPI.
# shellcheck disable=SC2016,SC2154 # inner shells and jq expand their own; bats sets stderr
load helpers
load mpi
load profile

# assert_checkpoint_profile RANK_COUNT: the profile has the I/O of io_mpi.c on RANK_COUNT ranks.
assert_checkpoint_profile() {
    assert_profile '.complete and .ranks == '"$1"' and .unexplained_bytes == 0 and .ranks as $n
        | (get_file("out"; "mpiio") | .writes == 4 * $n and .bytes_written == 16384 * $n and .bytes_read == 40 * $n
            and ([.collective_writes, .async_writes, .collective_opens, .views, .syncs] | all(. == $n))
            and .consecutive_writes == .writes and .write_extent == .bytes_written)
        and (get_file("out") | .bytes_written == 16384 * $n and .nested_ns > 0)
        and (.by_site | map(select(.bytes_written > 0 and .function == "write_checkpoint").layer)
        | unique) == ["mpiio", "posix"]'
    [ ! -e "$PROFILE.live" ]
    rm out
}

@test "inside or outside mpirun, there is one profile and one summary" {
    require_mpi
    for MPI in openmpi mpich; do
        run --separate-stderr -0 launch_ranks 2 iohop profile --force -o "$PROFILE" -- "io-mpi-$MPI"
        [ "$(grep -c 'iohop report' <<<"$stderr")" = 1 ]
        assert_checkpoint_profile 2
        export -f launch_ranks
        profile_command --trace -- bash -c "MPI_ENVIRONMENT=(${MPI_ENVIRONMENT[*]}); launch_ranks 2 io-mpi-$MPI"
        assert_checkpoint_profile 2
        assert_profile 'get_file("out"; "mpiio").hints | contains("cb_buffer_size=1048576")'
    done
}

@test "ranks agree on a default name, which the next job does not share" {
    require_mpi
    for MPI in openmpi mpich mpich; do
        launch_ranks 2 iohop profile -q -- true
    done
    files=(iohop-profile-*)
    [ "${#files[@]}" = 3 ]
}

@test "ranks on other hosts are profiled, with iohop inside or outside mpirun" {
    require_hosts
    for MPI in openmpi mpich; do
        launch_on_hosts 2 iohop profile -q --force -o "$PROFILE" -- "io-mpi-$MPI"
        assert_checkpoint_profile 2
        env "${MPI_ENVIRONMENT[@]}" with-hosts 2 timeout -k 5 60 \
            iohop profile -q --force -o "$PROFILE" -- "mpirun.$MPI" -n 2 "io-mpi-$MPI" </dev/null
        assert_checkpoint_profile 2
        assert_profile '[.by_process[] | select(.command | startswith("io-mpi")).host] | sort == ["node1", "node2"]'
    done
}

@test "a node that cannot access the first node's spool creates its own" {
    require_root
    profile_command -- unshare --uts sh -c \
        'hostname other; IOHOP_SPOOL=/elsewhere sh -c "cp in out; ls ../profile.live >../spools"'
    [ "$(wc -l <../spools)" = 2 ]
    [ ! -e "$PROFILE.live" ]
    assert_profile '.complete and get_file("out").bytes_written == 108894'
}

@test "an MPI library that Python loads with dlopen is profiled" {
    require_mpi
    require_command python3
    python=$(python3 -c 'import sys; print(sys.executable)')
    for MPI in openmpi mpich; do
        launch_ranks 2 iohop profile -q --force -o "$PROFILE" -- "$python" -c \
            "import ctypes; ctypes.CDLL('$IOHOP_BUILD/tests/bin/io-mpi-late-$MPI.so').write_checkpoint()"
        assert_checkpoint_profile 2
    done
}

@test "both Fortran bindings are profiled, and each call counts once" {
    require_mpi
    require_command gfortran
    for MPI in openmpi mpich; do
        for binding in mpi:integer 'mpi_f08:type(MPI_File)'; do
            "mpif90.$MPI" -w -g -DBINDING="${binding%:*}" -DHANDLE="${binding#*:}" -o program "$PROGRAMS/mpi.F90"
            launch_ranks 2 iohop profile -q --force -o "$PROFILE" -- ./program
            assert_profile '(get_file("out"; "mpiio") | .writes == 2 and .collective_writes == 2
                and .bytes_written == 800)
                and any(.by_site[]; .layer == "mpiio" and .line == 9)'
        done
    done
}

@test "HDF5 is counted by dataset, above MPI-IO and POSIX" {
    require_mpi
    require_command h5pcc.openmpi h5pcc.mpich
    for MPI in openmpi mpich; do
        "h5pcc.$MPI" -shlib -g -o program "$PROGRAMS/hdf5.c"
        launch_ranks 2 iohop profile -q --force -o "$PROFILE" -- ./program
        assert_profile '(.by_object | map([.name, .bytes_written]) | sort) == [["/field", 16000], ["/mesh", 4000]]
            and get_file("out"; "hdf5").collective_writes == 2 and get_file("out").bytes_written >= 20000
            and (get_file("out"; "mpiio") | .bytes_written >= 20000
            and .nested_ns == .read_ns + .write_ns + .sync_ns + .meta_ns)'
    done
}
