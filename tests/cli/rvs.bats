#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031,SC2154
load helpers
load gpu

# append_action MODULE LINE...: appends an action to the file "conf".
append_action() {
    [ -e conf ] || echo actions: >conf
    printf '%s\n' "- name: act" "  module: $1" >>conf
    printf '  %s\n' "${@:2}" >>conf
}

@test "pebb logs each pair's link and speed as RVS does" {
    use_mock_libraries hip
    use_sysfs_tree gpus gpus-kfd
    append_action pebb "device: 50599 33367" "block_size: 4096 262144" "duration: 0" "hot_calls: 3" \
        "warm_calls: 2" "log_interval: 0" "link_type: 2"
    run -0 iohop rvs -c conf --backend hip -d 3 -l log -j out.json
    assert_contains_text "$output" "[act] pcie-bandwidth [CPU:: 1] [GPU:: 4 - 33367 - 0000:c3:00.0] distance:20 PCIe:20"
    endpoints='\[CPU:: 0\] \[GPU:: 2 - 50599 - 0000:03:00.0\]'
    speed="\[act\] pcie-bandwidth \[ 1/2\] $endpoints h2d::true d2h::true [0-9]+\.[0-9]{3} GBps"
    grep -Eq "^\[RESULT\] \[ *[0-9]+\.[0-9]{6}\] $speed duration: [0-9.]+ secs$" log
    grep -Eq "^\[INFO  \] .* $speed$" log
    grep -Eq "block-size 4096 $endpoints h2d [0-9.]+ GB/s d2h [0-9.]+ GB/s$" log
    [ "$(grep -v "^[+|]" <<<"$output")" = "$(cat log)" ]
    jq -e '.version == "1.0" and (.pebb.act | map([.srccpu, .dstgpu, .intf, .pass])
        == [["0", "50599", "PCIe", "true"], ["1", "33367", "PCIe", "true"]]
        and all(.[][]; type == "string"))' out.json
    assert_usage_error "log" rvs -c conf --backend hip -l log
}

@test "pbqt lists peers and their links, with or without measuring" {
    use_mock_libraries hip
    use_sysfs_tree gpus gpus-kfd
    append_action pbqt "device: 50599" "peers: all" "test_bandwidth: false"
    append_action pqt "device_index: 0 1" "peers: all" "peer_deviceid: 29857" "test_bandwidth: true" \
        "bidirectional: true" "parallel: true" "b2b_block_size: 65536" "duration: 20" "count: 2" "wait: 1"
    run -0 iohop rvs -c conf --backend hip -j -l out.json
    assert_contains_text "$output" "[GPU:: 3 -  3254 - 0000:43:00.0] peers:true distance:15 xGMI:15"
    assert_contains_text "$output" "peers:true distance:72 PCIe:20 QPI:32 PCIe:20"
    assert_contains_text "$output" \
        "p2p-bandwidth[ 2/2] [GPU:: 3 -  3254 - 0000:43:00.0] [GPU:: 2 - 50599 - 0000:03:00.0] bidirectional: true "
    jq -e '.pbqt.act | map(.throughput == "NA") == [true, true, false, false]' out.json
}

@test "pbqt binds its threads to no NUMA node" {
    [ "$(nproc)" -gt 1 ] || skip "needs two CPUs"
    use_mock_libraries hip
    use_sysfs_tree gpus gpus-kfd
    cp -a "$IOHOP_SYSROOT" sysroot
    allowed_cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)
    echo "${allowed_cpus%%[-,]*}" >sysroot/sys/devices/system/node/node0/cpulist
    append_action pbqt "device: 50599" "peers: 3254" "test_bandwidth: true" "bidirectional: false" \
        "block_size: 65536" "duration: 60000" "log_interval: 10"
    IOHOP_SYSROOT=$PWD/sysroot iohop rvs -c conf --backend hip -d 3 -q -l log 3>&- &
    wait_until grep -qs INFO log
    worker_cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' "/proc/$!/status")
    kill $!
    assert_exit_status 143 $!
    [ "$worker_cpus" = "$allowed_cpus" ]
}

@test "the same file runs on PoCL, and unsupported modules are reported as skipped" {
    use_pocl
    append_action gm "device: all" "metrics:" "  temp: true 23 0"
    append_action pebb "device: all" "link_type: 2" "block_size: 65536" "duration: 20" "device_to_host: false"
    append_action pbqt "device: all" "peers: all" "test_bandwidth: true" "bidirectional: false" \
        "block_size: 65536" "duration: 20"
    run -0 --separate-stderr iohop rvs -c conf --backend opencl
    assert_contains_text "$output" "module gm skipped"
    assert_contains_text "$output" "h2d::true d2h::false"
    [ "$(grep -c 'p2p-bandwidth.* GBps duration' <<<"$output")" = 2 ]
    assert_contains_text "$stderr" "is not a GPU"
    hide_gpus
    assert_usage_error "no GPU found" rvs -c conf
}

@test "a data mismatch fails the action, in the exit status and in the JSON" {
    use_mock_libraries cuda
    append_action pebb "device: all" "block_size: 1048576" "duration: 0"
    SIM_FAULTS=corrupt-copies run -1 iohop rvs -c conf -j out.json
    assert_contains_text "$output" "data mismatch"
    [[ $output != *GBps* ]]
    jq -e '.pebb.act[0] | .pass == "false" and .throughput == "NA"' out.json
}

@test "a filter that matches nothing lists the available devices" {
    use_mock_libraries cuda
    append_action pebb "device: 50599"
    run -2 iohop rvs -c conf
    assert_contains_text "$output" "available: device 0"
}

@test "all invalid keys are reported together, with line numbers" {
    append_action pebb "device: all" "host_to_device: maybe" "block_size: 1024 big" "link_type: 9" \
        "duration: 100" "log_interval: 200" "device_id: all"
    append_action pbqt "device: all"
    run -2 iohop rvs -c conf --dry-run
    for substring in "conf:5: host_to_device" "conf:6: block_size" "conf:7: link_type" "conf:9: log_interval" \
        "conf:10: warning" "did you mean deviceid" "conf:11: this action lacks the key 'peers'"; do
        assert_contains_text "$output" "$substring"
    done
    echo 'actions: [' >conf
    assert_usage_error "conf:2:" rvs -c conf
    assert_usage_error "absent" rvs -c absent
}

@test "a dry run needs no GPU, and accepts RVS's own configuration files" {
    printf 'actions:\r\n- name: a \r\n  device: all\r\n  module: pebb # so\r\n  parallel : false\r\n' >a.conf
    printf '  link_type: -1\r\n  block_size: 51200000' >>a.conf
    run -0 iohop rvs -c a.conf --dry-run
    [ "$output" = "[a] pebb: concurrent h2d and d2h, device all, one pair at a time, sizes 50000K, for 10 s" ]
    for file in ${IOHOP_TEST_DATA:+"$IOHOP_TEST_DATA"/rvs/*.conf}; do
        expected_status=0
        [[ $file != *invalid* ]] || expected_status=2
        run "-$expected_status" iohop rvs -c "$file" --dry-run
    done
}
