# One read for each record.
# shellcheck shell=bash disable=SC2034
tools=(rustc)
finding=small-requests function='sum_records$' advice=BufReader
slow=(./checksum "$DATA/records" slow) fixed=(./checksum "$DATA/records" fixed)
prepare_case() {
    rustc --edition 2024 -O -g -o checksum "$SOURCES/checksum.rs"
    head -c 40M /dev/urandom >"$DATA/records"
}
