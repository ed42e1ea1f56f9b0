# 4,096 chunks of 4 KiB, whose cost is CPU time for each chunk.
# shellcheck shell=bash disable=SC2034
modules=(zarr)
finding=small-chunks function=write_array advice=chunks
program=(python3 "$SOURCES/zarr_chunks.py" "$DATA/array.zarr")
slow=("${program[@]}" 32) fixed=("${program[@]}" 512)
reset_case() { rm -rf "$DATA/array.zarr"; }
