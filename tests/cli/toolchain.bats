#!/usr/bin/env bats
# make with a compiler or CMake that is too old, in a copy of the build scripts with mock tools.
load helpers

# write_mock_tool NAME SCRIPT
write_mock_tool() {
    printf '#!/bin/sh\n%s\n' "$2" | install -D /dev/stdin "bin/$1"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$TESTS/../Makefile" "$TESTS/../scripts" .
    for tool in cc gcc gcc-16 "$(uname -m)-conda-linux-gnu-gcc"; do
        write_mock_tool "$tool" 'exit 1'
    done
    write_mock_tool cmake 'echo cmake version 3.25.1'
    write_mock_tool micromamba 'echo "$*" >micromamba.log'
    export PATH=$PWD/bin:$PATH
    unset CC MAKEFLAGS CMAKE_FLAGS BUILD
}

@test "make stops at once and prints the command that installs the toolchain" {
    run -2 make
    assert_contains_text "$output" "requires GCC 16"
    assert_contains_text "$output" "requires CMake 4.4"
    assert_contains_text "$output" "micromamba create --yes --prefix $PWD/build-toolchain"
    [ ! -e micromamba.log ]
    [ ! -e build ]
}

@test "make run and make test run that command only after a yes" {
    for target in run test; do
        run -2 make "$target" <<<n
        run -2 make "$target" </dev/null
        [ ! -e micromamba.log ]
        run -2 make "$target" <<<y # the mock installs nothing
        assert_stdin_contains "--channel conda-forge gcc_impl_linux" <micromamba.log
        rm micromamba.log
    done
}

@test "an installed toolchain replaces an old CC, but not a compiler named in CMAKE_FLAGS" {
    write_mock_tool cmake 'echo cmake version 4.10.0'
    install -D /bin/true "build-toolchain/bin/$(uname -m)-conda-linux-gnu-gcc"
    CC=gcc scripts/find-toolchain | assert_stdin_contains "-conda-linux-gnu-gcc --sysroot=/"
    run -2 make CMAKE_FLAGS=-DCMAKE_C_COMPILER=gcc
    assert_contains_text "$output" "gcc is older or absent"
}
