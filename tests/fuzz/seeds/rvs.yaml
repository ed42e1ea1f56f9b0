actions:
- name: to the host
  module: pebb
  device: 50599 33367
  device_index: all
  block_size: 4096 262144
  duration: 100
  count: 2
  wait: 1
  hot_calls: 3
  link_type: 2
  host_to_device: true
  device_to_host: false
- name: between peers
  module: pbqt
  device: all
  peers: [1, 2]
  peer_deviceid: 29857
  test_bandwidth: true
  bidirectional: true
  parallel: true
  b2b_block_size: 65536
  transfer_method: transferbench
  transferbench_test: alltoall
  a2a_num_gpus: 4
- {module: pebb, device: all, transfer_method: transferbench, source_memory: gpu, destination_memory: "null", executor: dma}
- {name: other, module: gm, metrics: {temp: true 23 0}}
