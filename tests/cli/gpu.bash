# Helpers for bats files that use GPUs; load after helpers. tests/gpu/sim.h describes the mock libraries.

# use_mock_libraries NAME...: puts the mocks of cuda, cufile or hip on LD_LIBRARY_PATH.
use_mock_libraries() {
    local name
    for name; do
        require_plugin "$name"
        export LD_LIBRARY_PATH=$IOHOP_BUILD/tests/gpu/$name${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    done
}

# Exposes exactly two OpenCL devices, both on the CPU.
use_pocl() {
    require_plugin opencl
    [ -e /etc/OpenCL/vendors/pocl.icd ] || skip "needs PoCL"
    export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_CACHE_DIR=$BATS_FILE_TMPDIR/pocl
    export POCL_DEVICES="pthread pthread"
}

# Hides the host's real GPUs from CUDA and HIP.
hide_gpus() {
    export CUDA_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1
}

# use_sysfs_tree LISTING...: points IOHOP_SYSROOT at a recorded sysfs tree, and gives the mocks its three GPUs.
use_sysfs_tree() {
    local listing
    export IOHOP_SYSROOT=$BATS_FILE_TMPDIR/tree-$#
    export SIM_GPUS="0000:03:00.0=4000 0000:43:00.0=1000 0000:C3:00.0=4000"
    [ ! -d "$IOHOP_SYSROOT" ] || return 0
    for listing; do
        unpack-tree "$TESTS/trees/$listing.txt" "$IOHOP_SYSROOT"
    done
}
