description: >-
  The shapes of IO500's easy and hard workloads. This is no official IO500 score: the phases are
  shorter, and there is no find phase.

steps:
  - name: easy data
    command: io
    layout: private
    size: 2M

  - name: hard data
    command: io
    layout: shared
    pattern: strided
    size: 47008

  - name: easy metadata
    command: meta
    layout: private
    size: 0
    op: [create, stat, remove]

  - name: hard metadata
    command: meta
    layout: shared
    size: 3901
    op: [create, stat, read, remove]
