#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154
load helpers
load gpu
load storage

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
    export SIM_GPUS="0000:fd:1f.0=20000 0000:fe:1f.0=20000"
}

has_no_holes() {
    (($(stat -c '%b * %B >= %s' "$1")))
}

@test "the result line has gdsio's format and correct counts, also through a symlink" {
    ln -s "$(command -v iohop)" gdsio
    run -0 --separate-stderr ./gdsio -D dir -d 0 -w 2 -s 2M -i 256K -x 1 -I 1
    number='[0-9]+\.[0-9]{6}'
    pattern="^IoType: WRITE XferType: CPUONLY Threads: 2 DataSetSize: 4096/4096\(KiB\) IOSize: 256\(KiB\)"
    pattern+=" Throughput: $number GiB/sec, Avg_Latency: $number usecs ops: 16 total_time $number secs$"
    [[ $output =~ $pattern ]]
    [ "$(stat -c %s dir/gdsio.0 dir/gdsio.1 | uniq)" = 2097152 ]
    run -0 ./gdsio -D dir -w 2 -i 4K -x 1 -I 2 -V
    assert_contains_text "$output" "RANDREAD"
    assert_contains_text "$output" "ops: 1024 "
}

@test "every transfer type writes, reads back and is labelled" {
    use_mock_libraries cuda cufile
    type=0
    for label in GPUD CPUONLY CPU_GPU CPU_ASYNC_GPU CPU_CACHED_GPU ASYNC GPU_BATCH GPU_BATCH_STREAM; do
        run -0 iohop gdsio -D dir -d 1 -w 2 -s 1M -i 64K -x $((type++)) -I 3 -V
        assert_contains_text "$output" "RANDWRITE XferType: $label "
        assert_contains_text "$output" "Verifying data"
        assert_contains_text "$output" "RANDREAD XferType: $label "
    done
    assert_contains_text "$output" "Threads: 1 IoDepth: 2 "
    SIM_FAULTS=fall-back run -0 iohop gdsio -D dir -x 0
    assert_contains_text "$output" "XferType: CUFILE_COMPAT"
    [[ $output != *GPUD\ * && ! -e cufile.log ]]
}

@test "a stream is declared aligned only if every offset is aligned" {
    use_mock_libraries cuda cufile
    run -0 iohop gdsio -D dir -s 1M -o 512 -i 64K -x 5 -I 1 -V
    assert_contains_text "$output" "READ XferType: ASYNC "
}

@test "PoCL supports the transfer types that use host memory" {
    use_pocl
    for type in 2 3 4; do
        run -0 iohop gdsio --backend opencl -D dir -d 1 -s 1M -i 128K -x $type -I 1 -V
    done
    assert_contains_text "$output" "is not a GPU"
}

@test "holes are filled before a read, and existing data is preserved" {
    iohop gdsio -D dir -s 1M -o 3M -x 1 -I 1
    printf kept | dd of=dir/gdsio.0 bs=1 seek=3500000 conv=notrunc status=none
    fallocate -l 2M dir/gdsio.1
    run -0 --separate-stderr iohop gdsio -D dir -w 3 -s 8M -x 1 -I 0 -T 0.05
    assert_contains_text "$stderr" "23.0 MiB of the files was never written"
    has_no_holes dir/gdsio.0
    has_no_holes dir/gdsio.2
    run -1 iohop gdsio -D dir -w 3 -s 8M -x 1 -I 0 -V
    assert_contains_text "$output" "gdsio.0 at byte offset 3500000"
    [[ $output != *"never written"* ]]
}

@test "filling holes is rejected if free space is insufficient" {
    assert_usage_error "of space" gdsio -D dir -w 32 -s 900T -x 1 -I 2 -T 1
    assert_directory_empty
}

@test "a range of sizes, an offset and shared files cover every byte once" {
    run -0 iohop gdsio -f dir/f -w 3 -s 3.5M -o 64K -i 8K:40K:16K -x 1 -I 3 -V -J
    assert_contains_text "$output" "DataSetSize: 3584/3584(KiB) IOSize: 8-40-16(KiB)"
    assert_contains_text "$output" "- Job ID: 0 Threads: 3"
    iohop gdsio -f dir/f -o 64K -i 4K -x 1 -I 0 -V
    run -0 iohop gdsio -f dir/f -o 64K -i 64K -a 4K -x 1 -I 2 -V
}

@test "a timed write verifies the blocks that it wrote" {
    run -0 iohop gdsio -D dir -s 4G -i 4K -x 1 -I 3 -T 0.02 -V
    assert_contains_text "$output" "RANDREAD"
}

@test "a timed write syncs all its bytes within the measured time" {
    require_command strace
    iohop gdsio -D dir -s 256K -i 64K -x 1 -I 1
    run -0 --separate-stderr run_strace -e trace=pwrite64,fdatasync -e inject=fdatasync:delay_exit=400000:when=3+ \
        iohop gdsio -D dir -i 64K -x 1 -I 1 -T 0.1
    tail -1 trace | grep 'fdatasync.*DELAYED'
    [[ $output =~ total_time\ ([0-9.]+) ]]
    awk -v seconds="${BASH_REMATCH[1]}" 'BEGIN { exit !(seconds >= 0.5) }'
}

@test "jobs begin every pass together, so that none is timed while another evicts its file" {
    mkdir other
    run -0 iohop gdsio -D dir -s 64K -i 64K -x 4 --backend host -I 1
    run -0 iohop gdsio -D other -s 4M -i 64K -x 4 --backend host -I 1
    run -0 iohop gdsio -D dir -D other -i 64K -x 4 --backend host -I 0 -T 0.3 -J
    mapfile -t kib < <(sed -n 's/.*DataSetSize :\([0-9]*\) .*/\1/p' <<<"$output")
    ((kib[0] <= 64 * (kib[1] / 4096 + 2)))
}

@test "a file that iohop did not create is neither overwritten nor filled" {
    seq 500000 >dir/user_file
    checksum=$(cksum <dir/user_file)
    assert_usage_error "--force" gdsio -f dir/user_file -s 1M -x 1 -I 1
    iohop gdsio -f dir/user_file -x 1 -I 0
    ln -s user_file dir/gdsio.0
    assert_usage_error "gdsio.0" gdsio -D dir -s 1M -x 1 -I 1
    [ "$(cksum <dir/user_file)" = "$checksum" ]
    truncate -s 4M dir/sparse
    assert_usage_error "has holes" gdsio -f dir/sparse -x 1 -I 0
    iohop gdsio -f dir/sparse -x 1 -I 1
    iohop gdsio -f dir/sparse -x 1 -I 1
}

@test "a job file runs its jobs concurrently, and may have a BOM, CRLF and comments" {
    mkdir other
    printf '\xef\xbb\xbf# sample\r\n[global]\r\nxfer_type = 1\r\n  rw=randwrite # so\r\nbs=64K\r\n' >job
    printf 'size=1M\r\n\r\n[job1]\r\nnum_threads=$THREADS\r\ndirectory=${BASE}/dir\r\n\r\n' >>job
    printf '[job2]\r\ndirectory="other"\r\nsize=2M' >>job
    THREADS=2 BASE=. run -0 iohop gdsio job
    assert_contains_text "$output" "RANDWRITE XferType: CPUONLY Threads: 3 DataSetSize: 4096/4096(KiB) IOSize: 64(KiB)"
    [ -e other/gdsio.0 ]
}

@test "every error in a job file is reported with its line number" {
    printf '%s\n' '[global]' 'rw=rite' 'runtim=3' '[job1]' 'directory=$NOT_SET' 'bs=1M' 'oops' >job
    run -2 iohop gdsio job
    for substring in "job:2: rw" "job:3: runtim: no such key; did you mean runtime" "job:5:" "job:6:" "job:7:"; do
        assert_contains_text "$output" "$substring"
    done
}

@test "invalid flags and missing GPUs exit 2" {
    use_mock_libraries cuda cufile
    assert_usage_error "needs a job" gdsio -x 1
    assert_usage_error "-x" gdsio -D dir -x 8
    assert_usage_error "no flag -z" gdsio -D dir -z
    assert_usage_error "needs a value" gdsio -D
    assert_usage_error "MIN:MAX:STEP" gdsio -D dir -i 8K:4K:1K
    assert_usage_error "multiples of" gdsio -D dir -s 1M -i 1000 -x 1
    assert_usage_error "-s" gdsio -D dir -x 1
    assert_usage_error "no GPU 2" gdsio -D dir -s 1M -d 2
    assert_usage_error "no NUMA node" gdsio -D dir -s 1M -n 999 -x 1
    assert_usage_error "missing" gdsio -D missing -s 1M -x 1
    SIM_GPUS='' assert_usage_error "reports no GPU" gdsio -D dir -s 1M -x 0
    assert_directory_empty
}
