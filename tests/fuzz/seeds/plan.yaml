name: every key
x-small: &small {size: [4K, 1M], time_limit: 2s}
variables:
  sizes: [1M, 16M]
  most: ${job-ranks}
  range: 1..${most}
job: {nodes: 2, walltime: 90min, environment: {A: "$${b}"}}
defaults: {command: io, threads: 4, repeat: 2}
steps:
  streaming:
    size: ${sizes}
    ranks: ${range}
    hint: {cb_nodes: 2}
    time: 3
    expect: [at least 10 GiB/s for op=read, 90% of the ceiling]
  small: {<<: *small, command: meta, when: yes, expect: p99 under 2 ms}
  wire: {command: net, between: "0:1", protocol: all}
  link: {command: copy, direction: [h2d, peer], count: 2}
