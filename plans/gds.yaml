description: Storage to GPU memory by three routes, at 8 request sizes and 4 thread counts.

variables:
  op: read         # or write
  pattern: random  # or seq

job:
  gpus-per-node: 1

defaults:
  command: io
  memory: gpu
  op: ${op}
  pattern: ${pattern}
  size: [128K, 256K, 512K, 1M, 4M, 16M, 64M, 128M]
  threads: [1, 4, 16, 32]
  time-limit: 2s  # keeps the 96 points within five minutes

steps:
  - name: GPUDirect Storage
    api: cufile
    cache: direct

  - name: through host memory
    api: posix
    cache: direct

  - name: through the page cache
    api: posix
    cache: cold
