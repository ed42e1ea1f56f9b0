# Major faults on a mapped array, followed by a sleep that is not their cost.
# shellcheck shell=bash disable=SC2034
modules=(numpy) disk='400 400 2'
finding=mmap-faults function=sum_rows advice='prefetch|WILLNEED|POPULATE|mmap_mode' cost=timer
program=(python3 "$SOURCES/numpy_mmap.py" "$DATA/rows.npy")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
prepare_case() { "${program[@]}" make; }
