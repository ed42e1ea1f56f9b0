#!/usr/bin/env bats
# The installed product, relocated from its build and run by an unprivileged user.
load helpers

setup_file() {
    INSTALL_ROOT=$(mktemp -d) && chmod 755 "$INSTALL_ROOT"
    export INSTALL_ROOT
    cmake --install "$IOHOP_BUILD" --prefix "$INSTALL_ROOT/first" >/dev/null
    mv "$INSTALL_ROOT/first" "$INSTALL_ROOT/moved"
    mkdir -m 777 "$INSTALL_ROOT/home"
}

teardown_file() {
    rm -rf "$INSTALL_ROOT"
}

# run_as_user PREFIX COMMAND...: runs COMMAND with only the installation at PREFIX on PATH. As root, it switches to
# nobody and hides the checkout and the build.
run_as_user() {
    local launch=(env -C "$INSTALL_ROOT/home" HOME="$INSTALL_ROOT/home" TMPDIR="$INSTALL_ROOT/home"
        PATH="$1/bin:$1/libexec/iohop:/usr/bin:/bin" "${@:2}")
    [ "$(id -u)" = 0 ] || { "${launch[@]}"; return; }
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount -t tmpfs none "$0" && mount -t tmpfs none "$1" && shift &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"' "$IOHOP_BUILD" "$TESTS/.." "${launch[@]}"
}

# assert_installation_works PREFIX: runs check, profile, report, a shipped plan and a lesson.
assert_installation_works() {
    require_command mpicc mpirun
    rm -rf "${INSTALL_ROOT:?}"/home/*
    run_as_user "$1" iohop check --only metadata -o check.jsonl
    grep -q '<html' "$INSTALL_ROOT/home/check.html"
    run_as_user "$1" iohop profile -o dd.iohop -- dd if=/dev/zero of=zeros bs=4K count=8
    run_as_user "$1" iohop report --format json dd.iohop |
        jq -e '.files[] | select(.path | endswith("/zeros")) | .bytes_written == 32768'
    run_as_user "$1" darshan-parser --total dd.iohop | assert_stdin_contains total_POSIX_WRITES
    run_as_user "$1" iohop run ssd --volume 1M --repeat 1 --set cache=cold --json |
        assert_points 'map(select(.status == "ok")) | length == 4'
    run_as_user "$1" iohop lab 1 --ranks 2 --volume 1M -o lesson.html
    [ -s "$INSTALL_ROOT/home/lesson.html" ]
}

@test "a relocated installation works" {
    assert_installation_works "$INSTALL_ROOT/moved"
}

# bats test_tags=unsanitized
@test "an installation from a git URL, with separately installed MPI plug-ins, works after the clone is deleted" {
    git -C "$TESTS" rev-parse HEAD || skip "needs a git checkout"
    git clone --quiet "file://$(realpath "$TESTS/..")" clone
    env -u MAKEFLAGS make -C clone install PREFIX="$INSTALL_ROOT/cloned" \
        CMAKE_FLAGS='-DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF' >/dev/null
    rm "$INSTALL_ROOT"/cloned/lib/iohop/{mpi,hdf5}-*.so
    # A site's wrapper, here also in CC, may have a compiler without C23: this one only prints its flags.
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$1" = -show ] && exec mpicc -show\n' | install /dev/stdin site-mpicc
    env -u MAKEFLAGS CC="$PWD/site-mpicc" make -C clone install-mpi BUILD=build-site PREFIX="$INSTALL_ROOT/cloned" \
        CMAKE_FLAGS="-DCMAKE_BUILD_TYPE=None -DBUILD_TESTING=OFF -DIOHOP_MPICC=$PWD/site-mpicc" >/dev/null
    rm -rf clone
    assert_installation_works "$INSTALL_ROOT/cloned"
    run_as_user "$INSTALL_ROOT/cloned" iohop io . --api mpiio,hdf5 --volume 1M --repeat 1 --json |
        assert_points 'all(.status == "ok")'
}

@test "manual pages and completion come from the option tables" {
    require_command groff zsh
    for page in "$INSTALL_ROOT"/moved/share/man/man1/*; do
        [ -z "$(groff -man -Tutf8 -ww -z "$page" 2>&1)" ]
    done
    assert_contains_text "$(groff -man -Tascii -P-cbou "$INSTALL_ROOT/moved/share/man/man1/iohop-io.1")" \
        "--volume BYTES"
    zsh -n "$INSTALL_ROOT/moved/share/zsh/site-functions/_iohop"
    # shellcheck disable=SC1091
    . "$INSTALL_ROOT/moved/share/bash-completion/completions/iohop"
    COMP_WORDS=(iohop io --api "posix,u") COMP_CWORD=3 && _iohop iohop posix,u --api
    [ "${COMPREPLY[*]}" = posix,uring ]
    COMP_WORDS=(iohop io dir --vol) COMP_CWORD=3 && _iohop iohop --vol dir
    [ "${COMPREPLY[*]}" = --volume ]
}

@test "the Debian package works, and does not depend on the plug-ins' libraries" {
    require_command dpkg-deb dpkg-shlibdeps
    cpack --config "$IOHOP_BUILD/CPackConfig.cmake" -G DEB -B "$PWD" >/dev/null
    depends=$(dpkg-deb --field iohop_*.deb Depends)
    assert_contains_text "$depends" libjson-c
    [[ $depends != *mpi* ]]
    dpkg-deb --extract iohop_*.deb "$INSTALL_ROOT/package"
    assert_installation_works "$INSTALL_ROOT/package/usr"
    run_as_user "$INSTALL_ROOT/package/usr" iohop --version | assert_stdin_contains "Built with"
}

# bats test_tags=unsanitized
@test "the RPM and the archive contain the same files, and the RPM requires no MPI" {
    require_command rpmbuild rpm
    cpack --config "$IOHOP_BUILD/CPackConfig.cmake" -G 'RPM;TGZ' -B "$PWD" >/dev/null
    diff <(rpm -qpl iohop*.rpm | grep -E '/(bin|lib/iohop)/' | sed 's|^/usr/||' | sort) \
        <(tar -tf iohop*.tar.gz | grep -E '/(bin|lib/iohop)/.' | cut -d/ -f2- | sort)
    requires=$(rpm -qp --requires iohop*.rpm)
    assert_contains_text "$requires" libjson-c
    [[ $requires != *mpi* ]]
}
