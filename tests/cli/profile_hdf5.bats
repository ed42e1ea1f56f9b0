#!/usr/bin/env bats
# The HDF5 calls of docs/recorded-calls.md. $IOHOP_TEST_HDF5 is the prefix of a serial HDF5 2.x.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load profile

require_hdf5_2() {
    [ -e "${IOHOP_TEST_HDF5:-}/include/hdf5.h" ] || skip "IOHOP_TEST_HDF5 is not the prefix of HDF5 2.x"
}

# compile_with_hdf5_2 OUTPUT [FLAG...]
compile_with_hdf5_2() {
    cc -o "$@" -g -I"$IOHOP_TEST_HDF5/include" "$PROGRAMS/hdf5_calls.c" -L"$IOHOP_TEST_HDF5/lib" \
        -Wl,-rpath,"$IOHOP_TEST_HDF5/lib",--allow-shlib-undefined -lhdf5_hl -lhdf5
}

# compile_with_system_hdf5 OUTPUT [FLAG...]
compile_with_system_hdf5() {
    h5pcc.mpich -shlib -fPIC -g -c "$PROGRAMS/hdf5_calls.c"
    h5pcc.mpich -shlib -o "$@" hdf5_calls.o
}

# assert_objects COMMAND...: the profile has exactly the transfers that COMMAND prints, and HDF5 prints no error.
assert_objects() {
    run --separate-stderr -0 profile_command -- "$@"
    [ -z "$stderr" ]
    [ "${#lines[@]}" -ge 13 ]
    iohop report --format json --detail "$PROFILE" | jq -r --arg directory "$PWD/" '.by_object[]
        | select(.reads + .writes > 0)
        | "\(.path | ltrimstr($directory)) \(.name) \(.reads) \(.bytes_read) \(.writes) \(.bytes_written)"' |
        sort | diff - <(sort <<<"$output")
}

@test "every transfer of the system's HDF5 is counted on its object" {
    require_command h5pcc.mpich
    compile_with_system_hdf5 program
    assert_objects ./program
}

@test "every transfer of HDF5 2.x is counted on its object" {
    require_hdf5_2
    compile_with_hdf5_2 program
    assert_objects ./program
    assert_profile 'get_file("async.h5"; "hdf5") | .async_writes == 2 and .async_reads == 2'
}

# As in Python wheels, each extension module is loaded with RTLD_LOCAL and has its own copy of the library.
@test "two copies of HDF5 in one process each get their own calls" {
    require_hdf5_2
    require_command h5pcc.mpich python3
    compile_with_system_hdf5 old.so -shared
    compile_with_hdf5_2 new.so -shared -fPIC
    mkdir old new
    assert_objects python3 -c "
import ctypes, os
libraries = {name: ctypes.CDLL(f'./{name}.so') for name in ('new', 'old')}
for name, library in libraries.items():
    os.chdir(name)
    library.use_all_calls(f'{name}/'.encode())
    os.chdir('..')"
}
