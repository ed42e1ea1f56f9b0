# Helpers for bats files that launch MPI ranks; load after helpers. $MPI selects openmpi or mpich.
#
#     require_mpi
#     launch_ranks 2 iohop io . --json | assert_points 'all(.status == "ok")'
#     MPI=mpich launch_on_hosts 3 iohop net
export MPI=${MPI:-openmpi}
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Skips the test unless both MPI implementations and their plug-ins are installed.
require_mpi() {
    require_command mpirun.openmpi mpirun.mpich
    require_plugin mpi-openmpi
    require_plugin mpi-mpich
}

require_hosts() {
    require_mpi
    require_root
    require_command ip tc unshare
}

# Open MPI: start quickly on shared memory, allow oversubscription, and suppress the launcher's messages.
MPI_ENVIRONMENT=(OMPI_MCA_pml=ob1 OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_orte_execute_quiet=1 OMPI_MCA_odls_base_sigkill_timeout=0
    PRTE_MCA_rmaps_default_mapping_policy=slot:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none
    PRTE_MCA_prte_execute_quiet=1)

# launch_ranks N COMMAND...: runs N ranks on this host.
launch_ranks() {
    env "${MPI_ENVIRONMENT[@]}" OMPI_MCA_btl=self,vader UCX_TLS=self,sm \
        TMPDIR="$(mktemp -d "$BATS_RUN_TMPDIR/mpi.XXXXXX")" \
        timeout -k 5 60 "mpirun.$MPI" -n "$@" </dev/null
}

# launch_on_hosts N COMMAND...: runs $HOSTS_SLOTS ranks (default 1) on each of N hosts; see rigs/with-hosts.
launch_on_hosts() {
    env "${MPI_ENVIRONMENT[@]}" with-hosts "$1" \
        timeout -k 5 120 "mpirun.$MPI" -n $(($1 * ${HOSTS_SLOTS:-1})) "${@:2}" </dev/null
}
