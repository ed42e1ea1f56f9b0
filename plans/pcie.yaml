description: >-
  pebb's default test: pinned copies of 1K to 512M between every NUMA node and every GPU, one pair
  at a time.

job:
  gpus-per-node: 1

defaults:
  command: copy
  size: 1K..512M

steps:
  - name: host to GPU
    direction: h2d

  - name: GPU to host
    direction: d2h

  - name: both ways at once
    direction: both
