#!/usr/bin/env bats
# `iohop loader`: presets, datasets, DLIO configurations, ranks and reports. loader-rates.bats has the known rates.
load helpers

SMALL=(--sample-size 16K --samples 32 --batch-size 4 --workers 2 --step-time 1ms)

write_config() {
    cat >dlio.yaml <<EOF
model: {name: tiny}
framework: pytorch
dataset:
  num_files_train: 6
  num_samples_per_file: 5
  record_length_bytes: 10_000
reader:
  batch_size: 5
  read_threads: 3
  preprocess_time: 0.1
train:
  computation_time: {mean: 0.002, stdev: 0}
metric: {au: 0.75}
EOF
}

@test "presets have MLPerf Storage's values, which options override" {
    iohop loader . --model unet3d,retinanet,resnet50,cosmoflow --dry-run --json | assert_points 'map(.params |
        [."accelerator-type", ."sample-size", ."batch-size", .workers, ."step-time", ."min-utilization"]) == [
        ["b200", 146600628, 7, 4, 0.162, 0.9], ["b200", 322957, 24, 8, 0.04755, 0.85],
        ["h100", 114660, 400, 8, 0.224, 0.9], ["h100", 2828486, 1, 4, 0.0035, 0.7]]'
    iohop loader . --accelerator-type a100 --batch-size 2 --accelerators auto --dry-run --json |
        assert_points '.[0].params | ."step-time" == 0.636 and ."batch-size" == 2 and .accelerators == "auto"'
    assert_usage_error "no step time is published for unet3d on mi355" loader . --accelerator-type mi355
    assert_usage_error "needs a --step-time above 0" loader . --accelerators auto --step-time 0
    assert_usage_error "start more ranks" loader . --accelerators 1000
}

@test "an epoch reads every sample once, and the dataset is removed" {
    mkdir data
    iohop loader data "${SMALL[@]}" --accelerators 2 --samples-per-file 1,4 --cache cold,direct --repeat 3 \
        --verify full --json | assert_points 'length == 4 and all(.status == "ok" and .bytes == 3 * 32 * 16384 and
            .dataset_samples == 32 and .samples_per_s > 0 and .accelerator_utilization <= 1)'
    [ -z "$(ls -A data)" ]
}

@test "files of varying and unaligned sizes are read whole" {
    iohop loader . --sample-size 10001 --sample-stdev 5000 --samples 8 --batch-size 8 --workers 1 --step-time 0 \
        --cache cold,direct --repeat 2 --verify full --json | assert_points 'all(.bytes == 2 * 8 * 10001)'
}

@test "with no workers, every step waits for its batch" {
    iohop loader . --sample-size 16K --samples 32 --batch-size 4 --workers 0 --step-time 10ms --repeat 1 --json |
        assert_points '.[0] | .steps == 7 and .batch_wait_ns.min > 0 and .accelerator_utilization < 1'
}

@test "the rate of fed accelerators excludes prefetched batches" {
    iohop loader . --sample-size 16K --samples 64 --batch-size 1 --workers 2 --prefetch 16 --step-time 50ms \
        --min-utilization 0.01 --repeat 1 --samples-per-file 1 --accelerators 8 --json |
        assert_points '.[0] | .bottleneck == "none" and (.bytes_per_s / 16384 / .samples_per_s - 1 | fabs < 1e-6) and
            (.accelerator_utilization < 0.99 or .interval != null)'
}

@test "a plan's dry run has the space for the dataset" {
    echo 'steps: [{command: loader, dir: ., sample-size: 1M, samples: 24}]' >plan.yaml
    iohop run plan.yaml --dry-run | assert_stdin_contains "24.0 MiB"
}

@test "a dataset that does not fit is refused before any write" {
    mkdir data
    run -2 iohop loader data --sample-size 1G --samples 100M
    assert_contains_text "$output" "the dataset needs"
    [ -z "$(ls -A data)" ]
}

@test "--dataset reads the user's files and changes nothing" {
    mkdir -p data/{a,b/c}
    head -c 5000 /dev/urandom | tee data/a/1 data/b/2 data/b/c/3 data/.hidden outside >/dev/null
    ln -s ../../outside data/a/link
    ln -s .. data/a/cycle
    ln -s missing data/dangling
    mkfifo data/fifo
    touch data/empty
    find data -printf '%p %s %T@ %C@\n' >before
    iohop loader data --dataset --batch-size 1 --workers 2 --step-time 0 --repeat 1 --json |
        assert_points '.[0] | .dataset_samples == 4 and .bytes == 20000 and .verify == "off"'
    iohop loader data --dataset --sample-size 1000 --workers 8 --step-time 0 --repeat 1 --json |
        assert_points '.[0] | .dataset_samples == 20 and .params.cache == "direct"'
    find data -printf '%p %s %T@ %C@\n' | diff before -
}

@test "an empty or missing dataset is named" {
    mkdir data
    run -2 iohop loader data --dataset
    assert_contains_text "$output" "the dataset $PWD/data is empty: it has no files"
    touch data/a
    run -2 iohop loader data --dataset
    assert_contains_text "$output" "only files of 0 bytes"
    assert_usage_error "cannot read the directory missing" loader missing --dataset
}

@test "--config reads DLIO's keys" {
    write_config
    iohop loader . --config dlio.yaml --repeat 1 --json | assert_points '.[0] | .bytes == 300000 and
        (.params | [."samples-per-file", ."batch-size", .workers, ."step-time", ."min-utilization"] == [5, 5, 3, 0.002, 0.75])
        and any(.notes[]; contains("reader.preprocess_time"))'
    iohop loader . --config dlio.yaml --workers 1 --dry-run --json | assert_points '.[0].params.workers == 1'
}

@test "an invalid configuration is named with its line" {
    write_config
    sed 's/batch_size/batchsize/' dlio.yaml >bad.yaml
    assert_usage_error "bad.yaml:8: unknown DLIO key 'reader.batchsize'; did you mean 'batch_size'?" loader . --config bad.yaml
    sed 's/^train/trian/' dlio.yaml >bad.yaml
    assert_usage_error "bad.yaml:11: unknown DLIO key 'trian'" loader . --config bad.yaml
    sed 's/0.75/75/' dlio.yaml >bad.yaml
    assert_usage_error "bad.yaml:13: metric.au must be a number from 0.01 to 1, not '75'" loader . --config bad.yaml
    : >bad.yaml
    assert_usage_error "bad.yaml is not a DLIO configuration" loader . --config bad.yaml
}

@test "the result is an upper bound until the dataset is five times the server's cache" {
    local options=(--sample-size 16K --batch-size 4 --workers 1 --step-time 1us --accelerators auto --time 20ms)
    iohop loader . "${options[@]}" --samples 32 --server-cache 160K --json | assert_records 'map(select(.type == "verdict")) |
        length == 1 and (.[0] | .at_most and .required_samples == 50 and (.text | test("at most.*--samples 50 ")))'
    iohop loader . "${options[@]}" --samples 50 --server-cache 160K --json |
        assert_records 'map(select(.type == "verdict"))[0] | (.at_most | not) and (.text | contains("at most") | not)'
}

@test "ranks share the accelerators and the dataset" {
    require_plugin mpi
    require_command mpirun.mpich
    mpirun.mpich -n 2 iohop loader . "${SMALL[@]}" --accelerators 1,3 --repeat 2 --json </dev/null |
        assert_points 'map(.bytes / 16384) == [2 * 16, 2 * 24]'
}

@test "an interrupted run leaves no data" {
    mkdir data
    iohop loader data "${SMALL[@]}" --time 60 3>&- &
    wait_until compgen -G 'data/.iohop-scratch-*/samples.31'
    kill -TERM $!
    assert_exit_status '1|143' $!
    [ -z "$(ls -A data)" ]
}

@test "an upper bound meets no expectation" {
    cat >plan.yaml <<'END'
steps:
  - {command: loader, dir: ., sample-size: 16K, samples: 32, workers: 1, step-time: 1ms, repeat: 1, server-cache: 1G,
     expect: [0.1 samples/s]}
END
    iohop run plan.yaml -o results.jsonl
    assert_records 'map(select(.expectation)) | length == 1 and (.[0] | .level == "warn" and (.text | test("upper bound")))' \
        results.jsonl
}

@test "a plan expects accelerators, utilization and samples" {
    cat >plan.yaml <<EOF
steps:
  - {command: loader, dir: ., sample-size: 4K, samples: 8, batch-size: 1, workers: 1, step-time: 50ms,
     min-utilization: 0.01, accelerators: [1, 2], repeat: 1,
     expect: [2 accelerators, 3 accelerators, at least 1% utilization, 101% utilization, 0.1 samples/s, 1k samples/s]}
EOF
    run -3 iohop run plan.yaml -o results.jsonl
    assert_records 'map(select(.expectation).level) == ["ok", "fail", "ok", "fail", "ok", "fail"]' results.jsonl
}

@test "plans, reports and comparisons have the loader's results" {
    cat >plan.yaml <<EOF
steps:
  - {command: loader, dir: ., sample-size: 16K, samples: 32, workers: 1, step-time: 1us, accelerators: auto, time: 20ms}
EOF
    iohop run plan.yaml -o results.jsonl >text
    assert_contains_text "$(cat text)" "samples/s  utilization"
    assert_contains_text "$(cat text)" "cannot feed 1 accelerator on this workload"
    assert_contains_text "$(cat text)" "not an MLPerf result"
    iohop report results.jsonl --format csv | assert_stdin_contains ",samples_per_s,accelerator_utilization,"
    iohop report results.jsonl --format prometheus | assert_stdin_contains "iohop_accelerators_fed{"
    iohop report results.jsonl --format html | assert_stdin_contains "utilization"
    iohop compare results.jsonl results.jsonl | assert_stdin_contains "loader"
}
