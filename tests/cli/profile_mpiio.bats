#!/usr/bin/env bats
# The MPI-IO calls of docs/recorded-calls.md.
load helpers
load mpi
load profile

# assert_mpiio_calls CALL_COUNT NAME: the trace has exactly the transfers that mpiio_calls.c prints.
assert_mpiio_calls() {
    "mpicc.$MPI" -o program "$PROGRAMS/mpiio_calls.c"
    launch_ranks 1 iohop profile -q --trace -o "$PROFILE" -- ./program "$2" | sort >../expected
    [ "$(wc -l <../expected)" = $(($1 + 1)) ]
    iohop darshan-dxt-parser "$PROFILE" |
        awk '/file_name:/ { sub(".*/", ""); name = $0 } $1 == "X_MPIIO" { print name, $5, $6 }' |
        sort | diff ../expected -
}

@test "every MPI-IO transfer of MPICH has its offset in the file and the bytes that it moved" {
    require_mpi
    MPI=mpich assert_mpiio_calls 56 ufs:run:1
}

@test "every MPI-IO transfer of Open MPI has its offset in the file and the bytes that it moved" {
    require_mpi
    MPI=openmpi OMPI_MCA_io=ompio assert_mpiio_calls 28 run:1
}
