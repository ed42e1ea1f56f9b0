# Helpers for the bats files of iohop profile; load after helpers. Each test runs in the directory "work", which
# contains the file "in". $PROFILE is outside that directory.
PROGRAMS=$TESTS/profile
RECORDER=$IOHOP_BUILD/lib/iohop/libiohop-recorder.so
export PROGRAMS RECORDER

setup() {
    PROFILE=$BATS_TEST_TMPDIR/profile
    reset_work_directory
}

reset_work_directory() {
    cd "$BATS_TEST_TMPDIR" && rm -rf work && mkdir work && cd -P work && seq 20000 >in
}

# Keeps other test files' runs from merging the spools that this test abandons.
use_private_registry() {
    export TMPDIR=$BATS_TEST_TMPDIR/tmp
    mkdir "$TMPDIR"
}

# profile_command [OPTION...] -- COMMAND...: writes $PROFILE.
profile_command() {
    timeout -k 5 60 iohop profile --quiet --force -o "$PROFILE" "$@"
}

# assert_profile FILTER: the jq FILTER is true of the JSON report of $PROFILE. FILTER may call get_file(NAME; LAYER),
# which returns a row of `files`, and has_note(SUBSTRING).
assert_profile() {
    local json
    json=$(iohop report --format json --detail "$PROFILE") || return
    jq -e --arg directory "$PWD" 'def get_file($name; $layer):
            first(.files[] | select(.path == "\($directory)/\($name)" and .layer == $layer)) // error("no \($name)");
        def get_file($name): get_file($name; "posix");
        def has_note($text): any(.notes[]; contains($text)); '"$1" <<<"$json" >/dev/null && return
    printf 'assertion failed: %s\n' "$1"
    jq -c --arg directory "$PWD" '{complete, ranks, processes, unexplained_bytes, notes},
        (.files[] | select(.path | startswith($directory)) | with_entries(select(.value != 0)))' <<<"$json" |
        sed -n 1,12p
    return 1
}
