#!/usr/bin/env bats
load helpers
load gpu
load mpi
load storage

ONCE=(--repeat 1 --json)

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
}

@test "a checkpoint has 14 bytes per parameter, and its time gives the training that is lost" {
    iohop checkpoint dir --scale 0.0001 --checkpoint-interval 100 --verify full --repeat 2 -o out.jsonl >text
    assert_points 'map(.params.op) == ["write", "read"] and all(.bytes == 2 * 14 * 803026 and .file_count == 16)
        and (.[0] | (.full_size_seconds / .seconds | round == 5000)
            and (.training_lost_fraction - .full_size_seconds / (.full_size_seconds + 100) | fabs < 1e-6))' out.jsonl
    assert_stdin_contains "Writing the 105 GiB checkpoint of llama3-8b" <text
    assert_stdin_contains "training lost" <text
    iohop report --format prometheus out.jsonl | grep -c '^iohop_training_lost_ratio' | assert_stdin_equals 1
    assert_directory_empty
}

@test "every file is synced before it is closed" {
    run_strace -y -e trace=fsync iohop checkpoint dir --op write --parameters 100000 --threads 2 "${ONCE[@]}"
    grep -oE '(model|optimizer)\.[01]' trace | sort -u | wc -l | assert_stdin_equals 4
}

@test "under ZeRO stage 1, the weights are written once, in a file for each layer and tensor slice" {
    shared_memory=$(mktemp -d /dev/shm/checkpoint.XXXXXX) # for 1520 fast syncs
    run -0 --separate-stderr iohop checkpoint "$shared_memory" --model llama3-405b --scale 1e-6 --op read "${ONCE[@]}"
    rmdir "$shared_memory"
    assert_points '.[0] | .bytes == 14 * 405853 and .file_count == 126 * 8 + 512' <<<"$output"
}

@test "a restore that reads other data fails" {
    cat >corrupt-on-read <<'SCRIPT'
iohop checkpoint dir --parameters 100000 --threads 1 --op read --time 30 2>&1 &
until file=$(find dir -name optimizer.0 -size 1200000c) && [ -n "$file" ]; do sleep 0.05; done
while dd if=/dev/zero of="$file" bs=8k count=1 conv=notrunc,nocreat status=none; do sleep 0.05; done
wait $!
SCRIPT
    run -1 bash corrupt-on-read
    assert_contains_text "$output" "data mismatch"
}

@test "a checkpoint that does not fit is refused, and the suggested scale fits" {
    require_root
    run -2 run_on_private_mount tmpfs size=8m iohop checkpoint dir
    [[ $output =~ need\ 105\ GiB.*--scale\ ([^ ]+)\ would\ fit ]]
    run -0 run_on_private_mount tmpfs size=8m iohop checkpoint dir --scale "${BASH_REMATCH[1]}" --repeat 2
    assert_usage_error "mutually exclusive" checkpoint dir --model llama3-8b --parameters 1e9
}

@test "an interrupted checkpoint leaves no files" {
    iohop checkpoint dir --scale 0.0001 --repeat 1000000 &
    wait_until has_data_file
    kill -TERM $!
    assert_exit_status 143 $!
    assert_directory_empty
}

@test "a checkpoint is written from GPU memory and restored into it" {
    use_mock_libraries cuda cufile
    SIM_GPUS=0000:fe:1f.0=20000 iohop checkpoint dir --parameters 200001 --threads 2 --memory gpu --api posix,aio,cufile \
        --verify full "${ONCE[@]}" | assert_points 'length == 6 and all(.bytes >= 2800014 and .devices[0])'
}

@test "hosts share out a preset's files, and restore those that another wrote" {
    require_hosts
    launch_on_hosts 3 iohop checkpoint dir --scale 0.00001 --verify full "${ONCE[@]}" |
        assert_points 'all(.bytes == 14 * 80303 and .file_count == 16 and .slowest.host) and .[1].written_elsewhere'
    assert_directory_empty
}
