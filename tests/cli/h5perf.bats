# The command line compatible with pio_perf and h5perf.
# shellcheck disable=SC2154 # bats' run sets stderr
load helpers
load mpi

setup() {
    require_mpi
    require_plugin hdf5-openmpi
    cd "$BATS_TEST_TMPDIR" || return
}

# Replaces the version, throughputs and times with placeholders.
mask_variable_fields() {
    sed -E 's/Version .*/Version V/; s/: +[0-9.]+ MB\/s/: X MB\/s/; s/\( *[0-9.]+ s\)/(T s)/; s/: [0-9.]+ ?s$/: T s/'
}

@test "invoked through a symlink named pio_perf, it prints pio_perf's report" {
    ln -s "$(command -v iohop)" pio_perf
    ./pio_perf -A phdf5 -f 1MB -d 2 -x 256k -X 256k -i 2 -w | mask_variable_fields | diff - <(
        cat <<-'END'
HDF5 Library: Version V
rank 0: ==== Parameters ====
rank 0: IO API=phdf5 
rank 0: File size=1MB
rank 0: Number of files=1
rank 0: Number of datasets=2
rank 0: Number of iterations=2
rank 0: Number of processes=1:1
rank 0: Transfer buffer size=256KB:256KB
rank 0: Block Pattern in Dataset=Contiguous
rank 0: I/O Method for MPI and HDF5=Independent
rank 0: Env HDF5_PARAPREFIX=not set
rank 0: Dumping MPI Info Object (up to 1024 bytes per item):
object is MPI_INFO_NULL
rank 0: ==== End of Parameters ====

Number of processors = 1
    Transfer Buffer Size: 262144 bytes, File size: 1.00 MBs
      # of files: 1, # of dsets: 2, # of elmts per dset: 131072
        IO API = PHDF5
            Write (2 iteration(s)):
                Maximum Throughput: X MB/s
                Average Throughput: X MB/s
                Minimum Throughput: X MB/s
            Write Open-Close (2 iteration(s)):
                Maximum Throughput: X MB/s
                Average Throughput: X MB/s
                Minimum Throughput: X MB/s
END
    )
    [ "$(ls -A)" = pio_perf ]
}

@test "process counts halve, sizes double, and the API is the innermost loop" {
    launch_ranks 3 iohop h5perf -f 1M -x 256K -X 512K -I -C -c -n -a 4K -T 1K -D v -o report
    [ "$(sed -nE 's/.*(processors =|Buffer Size:|API =) (\w+).*/\2/p' report | xargs)" = \
        "$(echo {3,1}" 262144 POSIX MPIO PHDF5 524288 POSIX MPIO PHDF5")" ]
    [ "$(grep -c Parameters report)" = 2 ]
    assert_usage_error "report" h5perf -o report
}

@test "h5perf's flags give h5perf's report, in one and two dimensions" {
    launch_ranks 2 iohop h5perf -p 2 -e 64K -B 4K -I -C -F 2 -D r,t,v | mask_variable_fields >report
    grep -Fx "Transfer Buffer Size: 32768 bytes, File size: 0.12 MB" report
    grep -Fx "      # of files: 2, # of datasets: 1, dataset size: 0.12 MB" report
    grep -Fx "        IO API = PHDF5 (w/MPI-IO driver)" report
    [ "$(grep -cFx "                Average Accumulated Time using 2 file(s): T s" report)" = 24 ]
    [ "$(grep -c "Raw Data Read (1 iteration" report)" = 6 ]
    launch_ranks 2 iohop h5perf -p 2 -g -e 64 -B 16 -x 32 -X 32 -I -C -c -D v,3 >report
    grep -Fx "rank 0: Size of dataset(s)=128x128:128x128" report
    grep -Fx "Transfer Buffer Size: 32x16 bytes, File size: 0.02 MB" report
    [ "$(grep -c "Read Open-Close details:" report)" = 3 ]
}

@test "the throughput counts every file" {
    iohop h5perf -A posix -w -f 256K -x 64 -X 64 -F 4 --sync none -D t >report
    # The time is rounded to a millisecond.
    awk '/Maximum Throughput/ { gsub(/\(/, ""); exit !($3 * ($5 - 0.0006) < 1.01 && $3 * ($5 + 0.0006) > 0.99) }' report
}

@test "long options may be abbreviated, and flags take an optional value" {
    run -0 iohop h5perf --ap=POSIX --fi 64K --in --wr=1 --co --ch --no --th 0 --al 1 --de=t \
        --num-d 2 --num-f 2 --num-i 1 --min-x 4K --max-x 4K --min-num-p 1 --max-num-p 1 --write-only yes
    assert_contains_text "$output" "Dataset=Interleaved"
    [[ $output != *Read* ]]
}

@test "environment variables set the directory and the MPI hints" {
    mkdir there
    HDF5_PARAPREFIX=ufs:there HDF5_NOCLEANUP=1 HDF5_MPI_INFO=" cb_nodes = 1 ;a=b;" \
        run -0 iohop h5perf -A phdf5 -e 4K
    assert_contains_text "$output" $'object has 2 items\ncb_nodes=1\na=b'
    ls there/iohop-data/*.h5
    HDF5_PARAPREFIX=absent assert_usage_error "cannot open the directory absent" h5perf
    HDF5_MPI_INFO=oops assert_usage_error "HDF5_MPI_INFO" h5perf
}

@test "invalid values that pio_perf accepted are rejected" {
    assert_usage_error "num-dsets" h5perf -d 0
    assert_usage_error "min-num-processes" h5perf -p -1
    assert_usage_error "at most the 1 processes" h5perf -P 2
    assert_usage_error "num-iterations" h5perf -i two
    assert_usage_error "-x" h5perf -x -1
    assert_usage_error "-f" h5perf -f 12Q
    assert_usage_error "-x is larger than -X" h5perf -f 4M -x 2M -X 1M
    assert_usage_error "-A takes" h5perf -A netcdf
    assert_usage_error "-D takes" h5perf -D z
    assert_usage_error "-f cannot be combined with" h5perf -f 1M -e 1M
    assert_usage_error "must divide -e" h5perf -g -e 100 -B 7
    assert_usage_error "cache" h5perf --cache lukewarm
}

@test "a failed write reports no throughput" {
    run -1 --separate-stderr bash -c 'ulimit -f 512; iohop h5perf -A posix -f 1M'
    assert_contains_text "$stderr" "File too large"
    [[ $output != *Throughput* ]]
}
