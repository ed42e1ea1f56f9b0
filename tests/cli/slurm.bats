#!/usr/bin/env bats
# shellcheck disable=SC2016 # these strings must not be expanded
load helpers
load storage
load mpi

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    echo 'steps: {a: {command: io, api: "null", op: read, size: 4K..32K, time: 10ms, expect: 1 op/s}}' >plan.yaml
}

# run_with_slurm FUNCTION: runs FUNCTION against a real Slurm, with errexit and pipefail.
run_with_slurm() {
    require_root
    require_mpi
    require_command slurmctld slurmd munged sbatch
    export -f "${1?}" wait_until wait_for_empty_queue assert_{contains_text,stdin_contains,exit_status,records,points}
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader UCX_TLS=self,sm \
        timeout 240 with-slurm bash -o pipefail -exc "$1" </dev/null 3>&-
}

wait_for_empty_queue() {
    while [ -n "$(squeue -h)" ]; do sleep 0.1; done
}

@test "a batch script takes its settings from the site, then the plan, then the command line" {
    echo 'job: {nodes: 4, partition: big}' >>plan.yaml
    run -0 iohop run plan.yaml --sbatch --site expanse --account abc123 --nodes 2 --walltime 90min
    for line in --account=abc123 --partition=big --nodes=2 --time=1:30:00 --signal=B:USR1@120 "module load gcc" \
        "exec srun --mpi=pmi2 /"; do
        assert_contains_text "$output" "$line"
    done
    IOHOP_MPI=openmpi run -0 iohop run plan.yaml --sbatch
    assert_contains_text "$output" "srun --mpi=pmix"
    printf 'acount: x\nnodes: many\nqos: "a\\nb"\n' >site.yaml
    run -2 iohop run plan.yaml --sbatch --site site.yaml
    assert_contains_text "$output" "site.yaml:1: acount: no such option; did you mean account?"
    assert_contains_text "$output" "site.yaml:2: nodes"
    assert_contains_text "$output" "site.yaml:3: qos must be one line"
    assert_usage_error "needs --sbatch" run plan.yaml --nodes 2
    assert_usage_error "needs --submit" run plan.yaml --sbatch --jobs 7
}

@test "the warning signal's lead time scales with a short walltime, and walltimes are validated" {
    for case in 2=0:02:00@30 4:01=0:05:00@75 1-2=26:00:00@120 1-0:30:00=24:30:00@120 \
        "1.5 h=1:30:00@120" 0=UNLIMITED@120; do
        run -0 iohop run plan.yaml --sbatch --walltime "${case%=*}"
        expected=${case#*=}
        assert_contains_text "$output" "--time=${expected%@*}"$'\n'"#SBATCH --signal=B:USR1@${expected#*@}"$'\n'
    done
    for bad in 1:2:3:4 1- 1.5 -5min soon; do
        assert_usage_error "--walltime: '$bad' is not a time limit" run plan.yaml --sbatch --walltime="$bad"
    done
    echo 'warning: 10min' >site.yaml
    assert_usage_error "would stop the job as it starts" run plan.yaml --sbatch --site site.yaml --walltime 10
    echo 'job: {walltime: 1h30}' >>plan.yaml
    assert_usage_error "plan.yaml:2: walltime" run plan.yaml --dry-run
}

@test "srun gets the --mpi option for the MPI that the job will load" {
    assert_launcher() {
        echo "$1" >site.yaml
        IOHOP_MPI=openmpi iohop run plan.yaml --sbatch --nodes 2 --site site.yaml |
            sed -n 's/^exec \(.*\) [^ ]* run .*/\1/p' | assert_stdin_equals "$2"
    }
    assert_launcher 'environment: {IOHOP_MPI: mpich}' "srun --mpi=pmi2"
    assert_launcher 'launcher: /usr/bin/srun --label' "/usr/bin/srun --label --mpi=pmix"
    assert_launcher 'launcher: srun --mpi=none' "srun --mpi=none"
    assert_launcher 'environment: {SLURM_MPI_TYPE: cray_shasta}' srun
    assert_launcher 'launcher: mpirun' mpirun
}

@test "a requeued job resumes, even if it was submitted with --force" {
    echo 'launcher: env' >site.yaml
    echo old >out.jsonl
    iohop run plan.yaml --sbatch --site site.yaml -o out.jsonl --force >job.sh
    bash job.sh
    cp out.jsonl first
    SLURM_RESTART_COUNT=1 bash job.sh
    cmp out.jsonl first
}

@test "shell metacharacters in values are quoted in the script" {
    special_text=$'a b\'"$(touch run)`touch run`;\\\n#SBATCH --x'
    printf '#!/bin/sh\nprintf "%%s\\0" "$WORD" "$@" >words\n' >launch
    chmod +x launch
    printf 'launcher: ./launch\nenvironment: {WORD: "$(touch run) \x27"}\n' >site.yaml
    iohop run plan.yaml --sbatch --site site.yaml --dir "$special_text" -o "$special_text.jsonl" \
        --account '$(touch run)' >job.sh
    bash job.sh
    mapfile -d '' words <words
    [ "${words[0]}" = "\$(touch run) '" ]
    [ "${words[5]}" = "$special_text" ]
    [ "${words[7]}" = "$special_text.jsonl" ]
    [ ! -e run ]
}

@test "without sbatch, --submit reports the error and leaves no files" {
    PATH=$IOHOP_BUILD/bin run -2 iohop run plan.yaml --submit -o jobs
    assert_contains_text "$output" "cannot start sbatch"
    [ ! -e jobs ]
}

@test "--resume submits a job that a timeout ended, but not a complete one" {
    sed -i 's/, expect: 1 op.s//' plan.yaml
    iohop run plan.yaml -o saved.jsonl
    PATH=$IOHOP_BUILD/bin run -0 iohop run plan.yaml --submit --resume -o saved.jsonl
    assert_contains_text "$output" "saved.jsonl is complete"
    for ending in '{"type":"end","status":"failed","reason":"timeout"}' \
        $'{"type":"point","status":"failed"}\n{"type":"end","status":"failed"}'; do
        { head -3 saved.jsonl && echo "$ending"; } >timeout.jsonl
        PATH=$IOHOP_BUILD/bin run -2 iohop run plan.yaml --submit --resume -o timeout.jsonl
        assert_contains_text "$output" "cannot start sbatch"
    done
}

submit_repeated_jobs() {
    local comment='a "b" $(c) #d \e'
    printf 'exclusive: no\nsbatch-flags: [\x27--comment=%s\x27]\n' "$comment" >site.yaml
    IOHOP_MPI=openmpi iohop run plan.yaml --submit --jobs 2 --ranks-per-node 2 --site site.yaml -o 'the 100%jobs'
    assert_contains_text "$(scontrol show job 1)" "Comment=$comment"
    wait_for_empty_queue
    [ -s 'the 100%jobs/job2-2.log' ]
    assert_records '.[0].ranks == 2 and last.status == "ok"' 'the 100%jobs/job1.jsonl'
    iohop report 'the 100%jobs' | assert_stdin_contains "spread of 2 job(s)"
    iohop report 'the 100%jobs' --format json |
        assert_points 'length == 4 and all(.between_jobs as $spread | $spread.jobs == 2
        and .bytes_per_s == $spread.min and $spread.max >= $spread.min)'
    sed -i '5,$d' 'the 100%jobs/job2.jsonl'
    IOHOP_MPI=openmpi iohop run plan.yaml --submit --ranks-per-node 2 --site site.yaml -o 'the 100%jobs' --resume
    wait_for_empty_queue
    assert_points 'length == 4' 'the 100%jobs/job2.jsonl'
}

@test "Slurm runs repeats under Open MPI, and their report shows the spread" {
    run_with_slurm submit_repeated_jobs
}

signal_and_resume_job() {
    export IOHOP_MPI=mpich
    iohop run plan.yaml --submit --ranks-per-node 2 --time 0.6 -o out.jsonl
    wait_until grep -q finishes out.jsonl
    scancel --batch --signal=USR1 1
    wait_for_empty_queue
    assert_contains_text "$(cat out-1.log)" "--resume"
    assert_records 'last.status == "interrupted" and all(.status != "failed")' out.jsonl
    iohop run plan.yaml --submit --ranks-per-node 2 --time 0.6 -o out.jsonl --resume
    wait_for_empty_queue
    assert_points 'map(.params.size) == [4096, 8192, 16384, 32768] and all(.status == "ok")' out.jsonl
}

@test "the warning signal stops a job under MPICH, and the next job resumes it" {
    run_with_slurm signal_and_resume_job
}

run_io_in_steps() {
    export IOHOP_MPI=openmpi IOHOP_MPI_TIMEOUT=20
    local io="iohop io . --api mpiio --op write --volume 1M --repeat 1"
    # shellcheck disable=SC2086 # $io is split into arguments
    srun --mpi=none $io -o task.jsonl
    assert_points '.[0].status == "ok"' task.jsonl
    for mpi in none pmix pmi2; do
        printf 'test -t 0 || exit 0\n%s -o %s.jsonl\nsrun --overlap --mpi=%s -n 2 %s -o %s-both.jsonl\n' \
            "$io" $mpi "${mpi/none/pmix}" "$io" $mpi >typed
        [ $mpi != pmi2 ] || IOHOP_MPI=mpich
        script -qec "srun --mpi=$mpi -n 2 --pty bash typed" /dev/null
        assert_points '.[0].status == "ok" and .[0].params.ranks == 1' $mpi.jsonl
        assert_points '.[0].status == "ok" and .[0].params.ranks == 2' $mpi-both.jsonl
    done
}

@test "MPI-IO works in a step of one task, and in the shell of a step of several" {
    require_command script
    run_with_slurm run_io_in_steps
}

cancel_profiled_step() {
    srun iohop profile -o job.iohop -- sh -c 'head -c 5000 /dev/zero >data; exec sleep 100' &
    wait_until test -s data
    scancel 1
    assert_exit_status 143 $!
    wait_for_empty_queue
    iohop report job.iohop --format json | jq -e 'any(.files[]; (.path | endswith("/data")) and .bytes_written == 5000)'
}

# Slurm ends a job at its time limit as scancel does, but the minimum limit is one minute.
@test "the profile of a cancelled job is readable" {
    run_with_slurm cancel_profiled_step
}
