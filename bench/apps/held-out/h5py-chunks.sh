# An HDF5 dataset in chunks of 64 bytes.
# shellcheck shell=bash disable=SC2034
modules=(h5py)
finding=small-chunks function=store_image advice=chunks
program=(python3 "$SOURCES/h5py_chunks.py" "$DATA/image.h5")
slow=("${program[@]}" 8) fixed=("${program[@]}" 1024)
reset_case() { rm -f "$DATA/image.h5"; }
