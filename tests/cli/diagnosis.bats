# Diagnoses of real programs from their samples. unit/sampled_findings.c tests the rules' thresholds and prices, and
# bench/apps compares the prices with independent measurements.
load helpers

# assert_diagnosis FILTER PROFILE: the jq FILTER is true of the JSON report, whose findings fit in its I/O time.
assert_diagnosis() {
    iohop report --format json "$2" | jq -c '{time_breakdown, findings}' | assert_records ".[0] | ($1) and
        ([.findings[].seconds] | add // 0) <=
        (.time_breakdown | .io + .io_library + .page_fault + .data_loader_wait) + 0.001"
}

@test "a Python script that formats numbers gets text-formatting on its own line" {
    cat >dump.py <<'EOF'
import time
def dump_values(file):
    while time.process_time() < 1:
        for index in range(5000): file.write("%.17e %.17e %100s\n" % (index / 7, index / 3, ""))
dump_values(open("values.txt", "w", buffering=1 << 20))
EOF
    iohop profile -q -o p -- python3 dump.py
    assert_diagnosis 'any(.findings[]; .id == "text-formatting" and .site.function == "dump_values" and .site.line == 4
        and (.path | endswith("/values.txt")))' p
}

@test "small writes in a thread cost nothing while the main thread does not wait for them" {
    cat >background.py <<'EOF'
import os, threading, time
def write_records(descriptor):
    end = time.monotonic() + 0.5
    while time.monotonic() < end: os.write(descriptor, b"x")
writer = threading.Thread(target=write_records, args=(os.open("log", os.O_WRONLY | os.O_CREAT),))
writer.start()
while writer.is_alive(): time.sleep(1)
EOF
    iohop profile -q -o p -- python3 background.py
    assert_diagnosis 'all(.findings[]; .id != "small-requests")' p
}
