#!/usr/bin/env bats
# bats file_tags=unsanitized
# Runs the manual's commands in order, with related pages in one shell. The wrappers in tests/manual/bin reduce the
# workload, and mock a cluster's launcher and scheduler.
load helpers
load gpu
load mpi

setup_file() {
    mkdir "$BATS_FILE_TMPDIR/inputs" && cd "$BATS_FILE_TMPDIR/inputs" || return
    mkdir -p DIR scratch data lustre/me darshan-logs/2026/10 logs
    printf '#!/bin/sh\nexec dd if=/dev/zero of=output bs=512 count=2000 status=none\n' >app
    chmod +x app
    iohop profile -q -o PROFILE -- ./app
    make-darshan-log job.darshan trace
    for name in LOG darshan-logs/2026/10/job.darshan; do cp job.darshan "$name"; done
    for name in OLD NEW {old,new}.jsonl; do cp "$TESTS/fixtures/results-1.jsonl" "$name"; done
    awk '/^```/ { inside = /yaml/; next } inside' "$TESTS/../docs/plans.md" | tee NAME >accept.yaml
    unpack-tree "$TESTS/trees/ports.txt" "$BATS_FILE_TMPDIR/ports"
    ln -s app python
    ln -s "$IOHOP_BUILD" PREFIX
}

setup() {
    require_mpi
    require_plugin hdf5-mpich
    require_plugin verbs
    use_mock_libraries cuda cufile
    cd "$BATS_TEST_TMPDIR" && cp -a "$BATS_FILE_TMPDIR/inputs/." .
    export SIM_GPUS="0000:03:00.0=4000 0000:43:00.0=4000" IOHOP_MPI=mpich UCX_TLS=self,sm
}

# extract_commands PAGE...: prints the pages' commands, with relative paths and reduced sizes.
extract_commands() {
    (cd "$TESTS/.." && awk -f tests/manual/commands.awk "$@") | awk '!seen[$0]++' | sed -E '
        s#([ =])/(scratch|lustre|data|darshan-logs)#\1\2#
        s/--volume [0-9]+G/--volume 1M/; s/--files [0-9]+/--files 10/
        s/--pid PID --time [0-9]+s/--pid $$ --time 0.1/
        s/--scale [0-9.]+/--scale 1e-6/; s/--jobs [0-9]+/--jobs 2/; s/--ranks 1\.\.[0-9]+/--ranks 1..2/'
}

# run_page_commands PAGE...: each command must exit 0. Those that evaluate expectations may exit 3 on a slow host.
run_page_commands() (
    extract_commands "$@" >.commands
    [ -s .commands ]
    PATH=$TESTS/manual/bin:$PWD:$PATH
    while read -r command <&4; do
        eval "$command" >.output 2>&1 </dev/null && status=0 || status=$?
        [[ $status == 0 || ($status == 3 && $command =~ iohop\ (check|run)) ]] ||
            { echo "$command: exit status $status" && tail .output && false; }
    done 4<.commands
)

@test "the README, and the pages on installation, storage and HTML reports" {
    run_page_commands README.md docs/{install,storage,pages}.md
}

@test "the pages on parallel I/O, the network and clusters" {
    touch job.sh
    run_page_commands docs/{parallel-io,network,clusters}.md
}

@test "the pages on GPUs, the method and other tools" {
    echo 'actions: [{name: a, module: pebb, device: all, block_size: 4096, duration: 10}]' >FILE
    run_page_commands docs/{gpu,method,habits}.md
}

@test "the pages on AI workloads" {
    mkdir data/llama && cp "$TESTS/fuzz/seeds/safetensors.safetensors" data/llama
    run_page_commands docs/{ai-workloads,checkpoints-and-models}.md
}

@test "the page on plans" {
    run_page_commands docs/plans.md
}

@test "the pages on profiles, reports and findings" {
    run_page_commands docs/{profiling,sampling,report,darshan,compare,findings,profile-format}.md
}

@test "the lab and its lessons" {
    require_command mpicc.mpich
    run_page_commands docs/lab.md lab/{1-files,2-order,3-mystery,4-collective}/README.md
}

# performance.md only cites the commands that it timed.
@test "no other page has commands" {
    cd "$TESTS/.."
    for page in *.md docs/*.md lab/*/README.md; do
        name=$(basename "${page%/README.md}" .md)
        [ -z "$(extract_commands "$page")" ] || [ "$name" = performance ] ||
            grep -qE "^ *run_page_commands.*[ /{,]${name}[.,}]" "$BATS_TEST_FILENAME" || { echo "$page" && false; }
    done
}
