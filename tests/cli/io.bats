#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and run sets stderr
load helpers
load storage

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir
}

@test "every engine, operation, pattern and layout transfers and verifies its full volume" {
    iohop io dir --api posix,uring,aio,mmap --op write,read,mixed --pattern seq,random,strided \
        --layout private,shared --size 47008 --volume 470080 --threads 2 --repeat 2 --verify full \
        -o out.jsonl >/dev/null
    assert_points 'all(.status == "ok" or (.reason | test("does not allow|this build does not support")))' out.jsonl
    assert_points 'length == 72
        and (map(select(.status == "ok")) | length >= 36 and all(.ops == 40 and .bytes == 1880320))' out.jsonl
    assert_directory_empty
}

@test "queued O_DIRECT requests are verified" {
    iohop io dir --depth 8 --pattern random --size 4K,64K --volume 1M --repeat 1 --verify full --json |
        assert_points 'length == 4 and all(.status == "ok" and .bytes == 1048576 and .params.api != "posix")'
}

@test "records are complete and internally consistent" {
    iohop io dir --volume 4M --size 64K --time 0.2 --json >out.jsonl
    assert_records '.[0].type == "run" and .[0].format == 1 and .[0].hosts[0].vector_path
        and .[-1] == {type: "end", status: "ok"}' out.jsonl
    assert_points 'all((.bytes / .seconds / .bytes_per_s - 1 | fabs) < 1e-6 and .bytes == .ops * 65536
        and (.histogram.counts | add) == .ops and .latency_ns.min <= .latency_ns.p50
        and .latency_ns.p50 <= .latency_ns.p99 and .latency_ns.p99 <= .latency_ns.max
        and (.interval == null or (.interval[0] <= .bytes_per_s and .bytes_per_s <= .interval[1]))
        and .overhead_fraction > 0 and .overhead_fraction < 1 and .verify == "sample"
        and (.key | test("^io api=posix .*size=65536")))' out.jsonl
}

@test "a write is synced, and every read pass follows an eviction" {
    require_command strace
    run_strace -e trace=pwrite64,fdatasync,fadvise64 iohop io dir --volume 2M --repeat 3 --json >out.jsonl
    assert_points '.[1].filesystem.kind == "memory" or .[1].cached_fraction == 0' out.jsonl
    assert_points '.[0].params.writes == "overwrite" and all(.passes == 3)' out.jsonl
    [[ $(grep -E 'pwrite64|fdatasync' trace | tail -n 1) == *fdatasync* ]]
    jq -es '.[1].filesystem.kind == "memory"' out.jsonl || [ "$(grep -c DONTNEED trace)" = 6 ]
}

@test "files are preallocated once per sweep" {
    require_command strace
    run_strace -e trace=pwrite64 iohop io dir --op read --size 4K..64K --threads 1,2 --volume 1M --repeat 1 >/dev/null
    [ "$(awk '/= [0-9]+$/ { sum += $NF } END { print sum }' trace)" = 2097152 ]
}

@test "with --verify off, a tmpfs file is not rewritten before it is read" {
    require_command strace
    run_strace -e trace=pwrite64 iohop io /dev/shm --volume 1M --repeat 1 --verify off >/dev/null
    [ "$(awk '/= [0-9]+$/ { sum += $NF } END { print sum }' trace)" = 1048576 ]
}

@test "a read after a time-limited write encounters no holes or stale data" {
    iohop io dir --pattern seq,random --layout private,shared --threads 2 --size 4K --volume 8M --time 0.002 \
        --verify full --json | assert_points 'length == 8 and all(.status == "ok")'
}

@test "the data does not compress, and no block repeats" {
    require_command zstd
    iohop io dir --op write --volume 8M --threads 2 --repeat 1 --keep >/dev/null
    [ "$(cat dir/iohop-data/private.* | zstd -3 --long=25 | wc -c)" -ge 16777216 ]
    cat dir/iohop-data/private.* | od -An -v -w4096 -tx8 | sort | uniq -d >repeated
    [ ! -s repeated ]
}

@test "a later run verifies kept files, and reports the offset of the first mismatch" {
    iohop io dir --op write --volume 4M --threads 2 --time 0.01 --keep >/dev/null
    before=$(cat dir/iohop-data/private.* | cksum)
    iohop io dir --op read --threads 2 --size 4K,1M --repeat 1 --verify full --keep --json |
        assert_points 'all(.bytes == 8388608)'
    [ "$(cat dir/iohop-data/private.* | cksum)" = "$before" ]
    assert_usage_error "less than this run reads" io dir --op read --threads 3 --keep

    byte=$(od -An -j 1234567 -N 1 -tu1 dir/iohop-data/private.1)
    printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of=dir/iohop-data/private.1 bs=1 seek=1234567 conv=notrunc
    run -1 --separate-stderr iohop io dir --op read --threads 2 --repeat 1 --verify full --keep --json
    assert_contains_text "$stderr" "private.1 at byte offset 1234567"
    assert_points '.[0] | .status == "failed" and has("bytes_per_s") == false' <<<"$output"
}

@test "default verification detects a misplaced block and a truncated file" {
    iohop io dir --op write --volume 4M --repeat 1 --keep >/dev/null
    cp dir/iohop-data/private.0 original
    dd if=original of=dir/iohop-data/private.0 bs=4K skip=7 seek=500 count=1 conv=notrunc
    run -1 iohop io dir --op read --repeat 1 --keep
    assert_contains_text "$output" "at byte offset 204800"
    head -c 3M original >dir/iohop-data/private.0
    for api in posix aio mmap; do
        run -1 iohop io dir --op read --repeat 1 --keep --api $api
        assert_contains_text "$output" "private.0 at byte 3145728"
    done
}

@test "an iohop-data directory that iohop did not create is not modified" {
    mkdir dir/iohop-data other
    echo mine >dir/iohop-data/private.0
    assert_usage_error "was not created by iohop for this user" io dir --keep
    [ "$(ls -A dir/iohop-data)" = private.0 ]
    ln -s ../dir other/iohop-data
    assert_usage_error "was not created by iohop for this user" io other --keep
}

@test "--file reads a file and never writes to it" {
    require_command strace
    head -c 3M /dev/urandom >data
    run_strace -P "$PWD/data" iohop io --file "$PWD/data" --threads 3 --repeat 1 --json >out.jsonl
    assert_points 'length == 1 and .[0].bytes == 3145728 and .[0].verify == "off"' out.jsonl
    run ! grep -E 'O_RDWR|O_WRONLY|write|truncate' trace
    assert_usage_error "--file is read-only" io --file data --op write
    assert_usage_error "less than" io --file data --size 4M
    truncate -s 8M data
    assert_usage_error "has holes" io --file data
}

@test "--file reads a block device" {
    require_root
    head -c 4M /dev/urandom >image
    device=$(losetup --find --show --read-only image)
    run iohop io --file "$device" --cache cold,direct --repeat 1 --json
    losetup -d "$device"
    [ "$status" = 0 ] # after losetup -d, so that a failure does not leak the device
    grep '^{' <<<"$output" | assert_points 'length == 2 and all(.bytes == 4194304)'
}

@test "a memory file system is reported as such" {
    iohop io /dev/shm --volume 1M --repeat 1 | assert_stdin_contains "memory file system"
}

@test "--dry-run lists the points and creates no files" {
    iohop io dir --size 4K..16K,47008 --cache direct --dry-run --json >out.jsonl
    assert_points 'map(.status) | sort == [range(6) | "planned"] + ["skipped", "skipped"]' out.jsonl
    assert_directory_empty
}

@test "memory does not grow with the volume" {
    /usr/bin/time -f %M -o small iohop io --api null --op read --pattern random --size 4K --volume 1G --time 0.1
    /usr/bin/time -f %M -o large iohop io --api null --op read --pattern random --size 4K --volume 900T --time 0.1
    [ "$(<large)" -lt $(($(<small) + 2000)) ]
}

@test "progress is a bar on a terminal, and plain lines elsewhere" {
    require_command script
    run -0 --separate-stderr iohop io --api null --time 0.01
    assert_contains_text "$stderr" "[2/2] io op=read"
    [[ $stderr != *$'\r'* ]]
    script -qec 'iohop io --api null --time 0.4' /dev/null </dev/null | assert_stdin_contains " left  io op="
}

@test "control characters in a directory name are escaped" {
    name=$'a "b"\n\033[2J\xff'
    mkdir "$name"
    iohop io "$name" --volume 1M --repeat 1 -o out.jsonl >table
    assert_contains_text "$(<table)" 'a "b"\x0a\x1b[2J\xff'
    assert_points 'all(.path | endswith("a \"b\"\n\u001b[2J\\xff"))' out.jsonl
    assert_directory_empty "$name"
}
