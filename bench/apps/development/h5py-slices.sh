# Each slice inflates every chunk, and the default chunk cache is too small to keep them.
# shellcheck shell=bash disable=SC2034
modules=(h5py)
finding=read-amplification function=read_slices advice=rdcc_nbytes
program=(python3 "$SOURCES/h5py_slices.py" "$DATA/cube.h5")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
prepare_case() { "${program[@]}" make >/dev/null; }
