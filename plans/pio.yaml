description: >-
  pio_perf's default sweep of one shared file, through each layer and at each rank count. Here writes
  are synced, reads are cold, and each rank has 64M.

steps:
  - name: layers
    command: io
    api: [posix, mpiio, hdf5]
    op: [write, read]
    layout: shared
    volume: 64M
    size: 128K..1M
    ranks: 1..${job-ranks}
    repeat: 1
