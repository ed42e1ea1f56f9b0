#!/bin/bash
# HTML reports: a typical one compared with PyDarshan's summary, and the largest ones. $LOG is the typical log
# (default: a generated one), and $PYDARSHAN is the command that runs PyDarshan.
# shellcheck source=bench/lib.sh
source "$(dirname "$0")/lib.sh"

read -ra pydarshan <<<"${PYDARSHAN:-$(command -v pydarshan || echo python3 -m darshan)}"
log=${LOG:-$MEMORY/typical.darshan}
page=$MEMORY/page.html
make-darshan-log "$MEMORY/typical.darshan" ranks=32 files=8 calls=100 parallel

time_page_write() {
    measure_seconds iohop report "$1" -o "$page" --force
}

measure_median() {
    for ((round = 0; round < ROUNDS; round++)); do "$@"; done | compute_median
}

# bench_large_page NAME INPUT
bench_large_page() {
    print_row "$1: seconds to write" "$(measure_median time_page_write "$2")" 'x < 3'
    command time -f %M -o "$MEMORY/peak" iohop report "$2" -o "$page" --force
    print_row "$1: MB of memory" "$(($(<"$MEMORY/peak") * 1024))e-6" 'x < 300'
    print_row "$1: MB of page" "$(stat -c %s "$page")e-6" 'x < 10'
    if command -v chromium >/dev/null && "$BENCH_DIR/../scripts/web-tools"; then
        print_row "$1: seconds to draw" "$(measure_median node "$BENCH_DIR/../tests/pages/draw-time.mjs" "$page")" \
            'x < 2'
    fi
}

if is_selected typical; then
    print_row "typical: seconds for a log's page" "$(measure_median time_page_write "$log")" 'x < 0.2'
fi

if is_selected pydarshan "${pydarshan[0]}" && "${pydarshan[@]}" --help >/dev/null 2>&1; then
    compare_commands "pydarshan: its summary / our page" 'x >= 25' \
        "measure_seconds ${pydarshan[*]@Q} summary --output $MEMORY/summary.html ${log@Q}" "time_page_write ${log@Q}"
fi

if is_selected ranks; then
    make-darshan-log "$MEMORY/ranks.darshan" ranks=4096 files=4 calls=10 trace parallel
    bench_large_page "ranks, 4096" "$MEMORY/ranks.darshan"
fi

if is_selected dxt; then
    make-darshan-log "$MEMORY/dxt.darshan" ranks=64 files=4 calls=39063 trace
    bench_large_page "dxt, 10M operations" "$MEMORY/dxt.darshan"
fi

# Random offsets fill the most bins.
if is_selected random; then
    iohop profile --trace -o "$MEMORY/random.iohop" -- iohop io "$MEMORY" --api posix --op read \
        --pattern random --size 512 --volume 128M --cache warm --repeat 39 >/dev/null 2>&1
    bench_large_page "random, 10M operations" "$MEMORY/random.iohop"
fi
