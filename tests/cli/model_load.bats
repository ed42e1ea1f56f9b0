#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq has its own variables, and assert_usage_error sets stderr
load helpers
load gpu
load mpi
load storage

ONCE=(--repeat 1 --json)

setup_file() {
    make-models "$BATS_FILE_TMPDIR"
}

setup() {
    cd "$BATS_TEST_TMPDIR" && mkdir dir && ln -s "$BATS_FILE_TMPDIR"/{valid,invalid} .
}

# get_checksum ARG...: prints the distinct checksums of `iohop model-load ARG...`.
get_checksum() {
    iohop model-load "$@" "${ONCE[@]}" | jq -rs 'map(select(.type == "point").checksum) | unique[]'
}

@test "every method reads every byte, with one checksum, and the verdict names the fastest" {
    iohop model-load valid/odd.safetensors --size 12K,2M "${ONCE[@]}" >out.jsonl
    assert_points "length == 8 and all(.bytes == $(stat -c %s valid/odd.safetensors) and .tensor_count == 3)
        and (map(.checksum) | unique | length == 1 and (.[0] | length == 16))" out.jsonl
    assert_records '(map(select(.type == "point")) | max_by(.bytes_per_s).params.method) as $fastest
        | map(select(.type == "verdict")) | length == 1 and .[0].method == $fastest and (.[0].text | test("vLLM"))' \
        out.jsonl
    iohop report --format prometheus out.jsonl | grep -c '^iohop_full_size_duration_seconds' | assert_stdin_equals 8
    iohop compare out.jsonl out.jsonl | assert_stdin_contains parallel
}

@test "one changed byte changes the checksum" {
    cp valid/odd.safetensors changed.safetensors
    [ "$(get_checksum changed.safetensors --method read)" = "$(get_checksum valid/odd.safetensors --method mmap)" ]
    printf x | dd of=changed.safetensors bs=1 seek=$(($(stat -c %s changed.safetensors) - 1)) conv=notrunc status=none
    [ "$(get_checksum changed.safetensors --method read)" != "$(get_checksum valid/odd.safetensors --method read)" ]
}

@test "a method that reads other data fails, and none is recommended" {
    # The first pread reads the magic number. The second reports success, but leaves the buffer unchanged.
    run -1 run_strace -P "$(realpath valid/odd.safetensors)" -e inject=pread64:retval=2097152:when=2 \
        iohop model-load valid/odd.safetensors --method mmap,read --repeat 1
    assert_contains_text "$output" "checksum mismatch"
    [[ $output != *vLLM* ]]
}

@test "an index, a directory, split GGUF and the safetensors library's own file load, and are only read" {
    find valid/ -printf '%p %s %T@\n' >before
    for path in valid/sharded valid/sharded/model.safetensors.index.json valid/split valid/split/*2-of*; do
        iohop model-load "$path" "${ONCE[@]}" | assert_points 'length == 4 and all(.file_count == 2)'
    done
    iohop model-load valid/quantized.gguf --method read --repeat 1 | assert_stdin_contains "--load-mode none"
    iohop model-load "$TESTS/fuzz/seeds/safetensors.safetensors" --method read "${ONCE[@]}" |
        assert_points '.[0].tensor_count == 4'
    find valid/ -printf '%p %s %T@\n' | diff before -
}

@test "a damaged model is refused with the file and the cause" {
    while read -r path cause; do
        assert_usage_error "$cause" model-load "invalid/$path"
        assert_contains_text "$stderr" "invalid/${path%%-0*}"
    done <<'CASES'
empty.safetensors truncated
short-header.safetensors truncated
short-data.safetensors truncated: the tensor 'a'
long-header.safetensors exceeds the safetensors limit
overlap.safetensors 'a' and 'b' overlap
gap.safetensors gap of 4 bytes
trailing.safetensors last 2 bytes
duplicate.safetensors 'a' is a duplicate
shape.safetensors need 16 bytes
overflow.safetensors dimension 1
dtype.safetensors 'Q' is unknown
nested.safetensors invalid JSON
no-tensors.safetensors no tensors
pointer.safetensors Git LFS pointer
missing-shard two.safetensors: the file is missing
missing-tensor 'b' is missing from its shard one.safetensors
outside outside the index's directory
unindexed m-00001-of-00002.safetensors: the file is missing
magic.gguf magic number
version.gguf little-endian
short-header.gguf truncated
short-data.gguf truncated: the tensor 'q4_k'
count.gguf tensor count
array.gguf truncated or corrupt
nested.gguf nests more than
alignment.gguf general.alignment
overlap.gguf 'a' and 'b' overlap
renamed.gguf other shards are missing
m-00001-of-00002.gguf m-00002-of-00002.gguf: the file is missing
several holds 2 models
CASES
    assert_usage_error "--model llama3-8b for a synthetic one" model-load dir
}

@test "a synthetic model is verified, extrapolated and removed" {
    iohop model-load dir --model llama3-8b --scale 0.0002 --verify full "${ONCE[@]}" | assert_points 'length == 4
        and all((.bytes / 3212105 | . > 1 and . < 1.001) and (.full_size_seconds / .seconds | round == 5000))'
    assert_directory_empty
}

@test "a plan's steps use its directory, or their own path" {
    cat >plan.yaml <<'PLAN'
defaults: {repeat: 1}
steps:
- {command: checkpoint, parameters: 1000, op: write}
- {command: model-load, parameters: 1000, method: read}
- {command: model-load, path: valid/quantized.gguf, method: read}
PLAN
    iohop run plan.yaml --dir dir -o out.jsonl
    assert_points 'map(.path | split("/") | last) == ["dir", "dir", "quantized.gguf"]' out.jsonl
    assert_records 'map(select(.type == "verdict")) | length == 3' out.jsonl
}

@test "a sparse model is inconclusive" {
    [ "$(stat -f -c %T .)" != tmpfs ] || skip "needs a disk"
    printf '\x43\0\0\0\0\0\0\0{"a":{"dtype":"U8","shape":[1000000],"data_offsets":[0,1000000]}}  ' >sparse.safetensors
    truncate -s +1000000 sparse.safetensors
    iohop model-load sparse.safetensors --method read "${ONCE[@]}" | assert_records 'any(.level == "warn")'
}

@test "GPU memory holds the same data as host memory, by every method and by cuFile" {
    use_mock_libraries cuda cufile
    export SIM_GPUS=0000:fe:1f.0=20000
    expected=$(get_checksum valid/odd.safetensors --method read)
    get_checksum valid/odd.safetensors --memory gpu --verify sample,full --threads 2 --size 1M |
        assert_stdin_equals "$expected"
    get_checksum valid/odd.safetensors --method direct --api cufile --threads 2 | assert_stdin_equals "$expected"
}

@test "a host's ranks divide the model" {
    require_mpi
    launch_ranks 2 iohop model-load valid/odd.safetensors --ranks 1,2 --method mmap,direct "${ONCE[@]}" |
        assert_points 'length == 4 and (map([.bytes, .checksum]) | unique | length == 1)'
}
