# Any Slurm cluster, with its default account and partition. Copy this file, fill in what your
# cluster needs, and name the copy with --site or $IOHOP_SITE.

nodes: 1
ranks-per-node: 1
exclusive: yes
launcher: srun

# account: abc123
# partition: compute
# qos: normal
# constraint: ib
# walltime: 1:30:00
# warning: 120s  # before the time limit, when the run stops so that it can be resumed
# cpus-per-rank: 8
# gpus-per-node: 4
# sbatch-flags: [--mem=0]
# modules: [gcc, openmpi]
# environment: {UCX_TLS: rc}
# launcher-flags: [--mpi=pmix]
