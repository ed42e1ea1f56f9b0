description: ibvBench's eight ping-pong benchmarks, from 8 bytes to 64K.

job:
  nodes: 2
  ranks-per-node: 1

defaults:
  command: net
  mode: pingpong
  size: 8..64K

steps:
  - name: MPI
    transport: mpi

  - name: verbs
    transport: verbs
    protocol: [sendrecv, write, write-imm, read, rdv-write, rdv-write-imm, rdv-read]
