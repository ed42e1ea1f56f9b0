#!/bin/bash
# Compares the profiler's overhead with Darshan's. DARSHAN_LIBRARY is the libdarshan.so of its non-MPI build.
# shellcheck source=lib.sh
. "$(dirname "$0")/lib.sh"

# Darshan ignores paths under /dev.
ln -s "$MEMORY" "$DISK/memory"
PROFILE=$DISK/profile.iohop

run_io_loop() { "${@:4}" io-loop "$1" "$2" "$3" "$DISK/memory"; }
run_under_iohop() { iohop profile --quiet --force -o "$PROFILE" "$@"; }
run_under_darshan() {
    rm -f "$MEMORY"/*.darshan
    # With less memory DXT stops tracing early, which understates its overhead.
    env DARSHAN_ENABLE_NONMPI=1 DARSHAN_LOGPATH="$MEMORY" DARSHAN_LOG_PATH="$MEMORY" \
        DARSHAN_MODMEM=256 LD_PRELOAD="$DARSHAN_LIBRARY" "$@"
}
run_under_darshan_default_memory() { run_under_darshan env -u DARSHAN_MODMEM "$@"; }

# measure_overhead KIND COUNT THREADS PROFILER...: the nanoseconds that PROFILER adds to each call.
measure_overhead() {
    awk -v profiled="$(run_io_loop "$@")" -v unprofiled="$(run_io_loop "${@:1:3}")" \
        'BEGIN { print profiled - unprofiled }'
}

# bench_overhead NAME TARGET KIND COUNT THREADS [trace]
bench_overhead() {
    is_selected "$1" || return 0
    local iohop_wrapper='run_under_iohop --' darshan_wrapper=run_under_darshan_default_memory
    if [ -n "${6:-}" ]; then
        iohop_wrapper='run_under_iohop --trace --' darshan_wrapper='run_under_darshan DXT_ENABLE_IO_TRACE=1'
    fi
    if [ -e "${DARSHAN_LIBRARY:-}" ]; then
        compare_commands "$1, of Darshan's" "x <= $2" "measure_overhead $3 $4 $5 $iohop_wrapper" \
            "measure_overhead $3 $4 $5 $darshan_wrapper"
    else
        print_row "$1, ns (no DARSHAN_LIBRARY)" "$(eval "measure_overhead $3 $4 $5 $iohop_wrapper")" 1
    fi
}

for threads in 1 2; do
    for kind in pread pwrite; do
        bench_overhead "added to $kind, $threads threads" 0.25 $kind 150000 $threads
        bench_overhead "added to traced $kind, $threads threads" 0.333 $kind 150000 $threads trace
    done
    bench_overhead "added to fwrite, $threads threads" 0.1 fwrite 1000000 $threads
    bench_overhead "added to open and close, $threads threads" 0.5 open 50000 $threads
done
bench_overhead 'added to a process' 0.5 spawn 100 1

for kind in write:3 random:8; do
    if is_selected "trace bytes for each ${kind%:*} operation"; then
        run_io_loop "${kind%:*}" 1000000 1 run_under_iohop --trace -- >/dev/null
        print_row "trace bytes for each ${kind%:*} operation" "$(stat -c %s "$PROFILE")e-6" "x + 0 <= ${kind#*:}"
    fi
done

# bench_report NAME MAX_SECONDS MAX_MEGABYTES FORMAT
bench_report() {
    local seconds kilobytes
    read -r seconds kilobytes < <(/usr/bin/time -f '%e %M' iohop report --format "$4" "$PROFILE" 2>&1 >/dev/null)
    print_row "$1, seconds" "$seconds" "x <= $2" "$((kilobytes / 1000)) MB"
    [ -z "$3" ] || print_row "$1, MB" "$((kilobytes / 1000))" "x <= $3"
}

if is_selected 'report on a small profile'; then
    run_under_iohop -- tar -cf "$MEMORY/a.tar" -C /usr/include linux
    print_row 'report on a small profile, seconds' "$(measure_seconds iohop report "$PROFILE")" 'x <= 0.05'
fi
if is_selected 'report on 10 million traced operations'; then
    run_io_loop write 10000000 1 run_under_iohop --trace -- >/dev/null
    bench_report 'report on 10 million traced operations' 2 200 text
fi
if is_selected 'report on a million files'; then
    run_io_loop create 1000000 1 run_under_iohop -- >/dev/null
    bench_report 'report on a million files' 5 '' text
    bench_report 'report on a million files in JSON' 5 '' json
fi

# measure_threads_program TIME_FORMAT THREADS [PROFILER...]: the program uses 5 s of CPU time.
measure_threads_program() {
    local TIMEFORMAT=$1
    { time "${@:3}" io-phases threads "$2"; } 2>&1 | awk '{ print $1 + $2 }'
}

for threads in 1 256; do
    for format in 'elapsed:%3R' 'CPU:%3U %3S'; do
        name="sampling with $threads threads, ${format%:*} time"
        ! is_selected "$name" || compare_commands "$name" 'x < 1.01' \
            "measure_threads_program '${format#*:}' $threads run_under_iohop --" \
            "measure_threads_program '${format#*:}' $threads"
    done
done
