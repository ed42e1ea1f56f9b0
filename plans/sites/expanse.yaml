# SDSC Expanse's CPU nodes. Give your allocation with --account, and build iohop with these modules.
# For GPU plans, copy this file and change the partition and the modules.

partition: compute
constraint: lustre
sbatch-flags: [--mem=0, --export=ALL]
modules: [slurm, cpu/0.17.3b, gcc/10.2.0, openmpi/4.1.1]
environment: {IOHOP_MPI: openmpi}  # --mpi=pmi2 alone would suggest MPICH
launcher: srun
launcher-flags: [--mpi=pmi2]
