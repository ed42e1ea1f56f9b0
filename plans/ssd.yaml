description: The four figures on a drive's datasheet and, if asked for, a sustained write.

variables:
  sustained: no           # yes: write for long enough to fill the drive's own cache
  sustained-time: 10min
  sustained-volume: 64G

defaults:
  command: io
  cache: direct
  depth: 32

steps:
  - name: sequential write
    op: write
    size: 128K

  - name: sequential read
    op: read
    size: 128K

  - name: random write
    op: write
    pattern: random
    size: 4K
    threads: 4

  - name: random read
    op: read
    pattern: random
    size: 4K
    threads: 4

  - name: sustained write
    when: ${sustained}
    op: write
    size: 128K
    writes: append
    volume: ${sustained-volume}
    time: ${sustained-time}
