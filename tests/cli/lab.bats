# iohop lab.
load helpers
load mpi

@test "lab lists the four lessons" {
    run -0 iohop lab
    [ "$(grep -c '^Lesson [1-4]: ' <<<"$output")" = 4 ]
}

@test "lesson 3 reports its slow function under either MPI, and leaves only a page and a profile" {
    require_command mpicc.openmpi mpicc.mpich
    mkdir work && cd work
    line=$(grep -n 'at, particle, PARTICLE' "$TESTS/../lab/3-mystery/lesson.c" | cut -d: -f1)
    for mpi in openmpi mpich; do
        IOHOP_MPI=$mpi run -0 iohop lab 3 --ranks 2 --volume 96M -o "$mpi.html"
        assert_contains_text "$output" "To storage"
        assert_contains_text "$(grep '^  1\. ' <<<"$output")" "in save_particles (lesson.c:$line)"
        assert_contains_text "$(cat "$mpi.html")" save_particles
    done
    [ "$(find . -mindepth 1 | sort | xargs)" = "./mpich.html ./mpich.iohop ./openmpi.html ./openmpi.iohop" ]
}

@test "copied lessons run, also oversubscribed; once one is edited, only that one runs" {
    require_command mpicc.mpich taskset
    export IOHOP_MPI=mpich
    iohop lab --copy "my course"
    run -0 iohop lab "my course" --ranks 2 --volume 64K -o all
    for variant in "one shared file" "random records" "the snapshot" "long blocks, collective"; do
        assert_contains_text "$output" "$variant"
    done
    sed -i 's/"one request"/"my variant"/' "my course/2-order/lesson.c"
    run -0 taskset -c "$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" iohop lab "my course" \
        --ranks 3 --volume 64K
    assert_contains_text "$output" "my variant"
    [ "$(grep -c '^Lesson' <<<"$output")" = 1 ]
}

@test "errors are explained, and edited lessons are never overwritten" {
    assert_usage_error "there is no lesson 5" lab 5
    assert_usage_error "neither a lesson number nor a directory" lab nowhere
    iohop lab 1 --copy mine
    echo "not C" >>mine/lesson.c
    assert_usage_error "may contain your edits" lab 1 --copy mine
    touch page.html
    assert_usage_error "page.html" lab 1 -o page.html
    run -2 iohop lab 1 --mpicc no-such-compiler
    assert_contains_text "$output" "needs an MPI compiler"
    require_command mpicc
    run -2 iohop lab mine
    assert_contains_text "$output" "does not compile"
    [ -z "$(find . -name '.iohop-scratch*')" ]
}
