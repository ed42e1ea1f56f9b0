#!/usr/bin/env bats
# Call sites in programs that contain their language's library.
load helpers
load profile

@test "a call site is the user's function, never a template or a symbol of the standard library" {
    require_command g++
    for optimization in -O0 -O2; do
        g++ -g "$optimization" -pthread -o program "$PROGRAMS/library_frames.cc"
        profile_command -- ./program >output
        assert_profile '[.by_site[] | select(.bytes_written > 0)]
            | all(.file | endswith("library_frames.cc"))
              and (map(.function) - ["main", "operator()"] | unique) == ["call_rust", "dump_values"]'
    done
}
