# Helpers for tests of commands that create files in a directory.

# assert_directory_empty [DIRECTORY]: counts hidden files too. DIRECTORY defaults to "dir".
assert_directory_empty() {
    [ -z "$(ls -A "${1:-dir}")" ] || { ls -AR "${1:-dir}" && return 1; }
}

# run_strace STRACE-ARG... COMMAND...: logs system calls to the file "trace"; -e inject can make them fail.
run_strace() {
    ASAN_OPTIONS=detect_leaks=0 strace -f -qq -o trace "$@"
}

# run_on_private_mount TYPE OPTIONS COMMAND...: mounts a file system on "dir" for COMMAND; exits 99 if files remain.
run_on_private_mount() {
    # shellcheck disable=SC2016
    unshare --mount bash -c 'mount -t "$0" -o "$1" none dir || exit 125
        "${@:2}"; status=$?; [ -z "$(ls -A dir)" ] || exit 99; exit $status' "$@"
}

has_data_file() {
    compgen -G "${1:-dir}/.iohop-scratch-*/*"
}
