#!/usr/bin/env bats
# Runs alone: the links between its hosts have known rates, and its fault tests depend on timeouts.
# shellcheck disable=SC2016 # the actions are for the job's shell
load helpers
load mpi

setup() {
    require_hosts
    cd "$BATS_TEST_TMPDIR" || return
}

# inject_during_run ACTION ARG...: runs `iohop net ARG...` on two hosts, and the shell command ACTION during its second
# point. In ACTION, $(get_rank_pid N) is the process id of rank N.
inject_during_run() {
    cat >job <<END
get_rank_pid() { cat "pid\$1"; }
mpirun.openmpi -n 2 sh -c 'echo \$\$ >pid\$OMPI_COMM_WORLD_RANK; exec iohop net --time 0.1,100 --size 8 -o out.jsonl ${*:2}' </dev/null &
until grep -qs point out.jsonl || ! kill -0 \$!; do sleep 0.05; done
sleep 0.5
$1
wait \$!
END
    env "${MPI_ENVIRONMENT[@]}" OMPI_MCA_odls_base_sigkill_timeout=1 with-hosts 2 timeout -k 5 60 bash job
}

@test "every pair is measured at its own link's rate" {
    HOSTS_RATE=200mbit HOSTS_SLOW=node3=50mbit launch_on_hosts 3 iohop net --transport tcp,mpi --pairs all \
        --mode stream --size 256K --time 0.6 --timeout 60 -o out.jsonl
    assert_points 'map(.bytes_per_s * 8 / if .hosts | index("node3") then 50e6 else 200e6 end)
        | length == 6 and max < 1.1 and max > 0.8 and min > 0.3' out.jsonl
}

@test "the default pair spans two hosts, whatever the rank placement" {
    HOSTS_SLOTS=2 MPI=mpich launch_on_hosts 2 iohop net --transport tcp --size 8 --time 0.02 --timeout 60 -o out.jsonl
    assert_points 'all(.same_host == false and .hosts == ["node1", "node2"]
        and (.ends[1] | .rank == 2 and .nics[0].address == "198.51.100.2"))' out.jsonl
}

@test "a link that starts dropping all packets ends the job, and both endpoints are reported" {
    # The launcher uses that link too, so it is restored once rank 0 has exited.
    run -1 inject_during_run 'tc qdisc add dev port2 root pfifo limit 0
        while kill -0 $(get_rank_pid 0) 2>/dev/null; do sleep 0.1; done
        tc qdisc del dev port2 root' --transport mpi --timeout 1.5
    assert_contains_text "$output" "rank 0 on node1 and rank 1 on node2"
}

@test "a stopped rank ends the job, and both endpoints are reported" {
    run -1 inject_during_run 'kill -STOP $(get_rank_pid 1)' --transport tcp --timeout 1.5
    assert_contains_text "$output" "rank 0 on node1 and rank 1 on node2"
    assert_points 'first.status == "ok"' out.jsonl
}

@test "a killed rank ends the job, and both endpoints are reported" {
    run ! inject_during_run 'kill -KILL $(get_rank_pid 1)' --transport tcp
    [[ $status == 137 || $status == 1 ]] # mpirun returns the status of the first rank whose exit it detects
    assert_contains_text "$output" "rank 0 on node1 and rank 1 on node2"
}
