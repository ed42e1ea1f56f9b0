# Each time series inflates the whole variable. The fixed form loads it once.
# shellcheck shell=bash disable=SC2034
modules=(xarray netCDF4)
finding=read-amplification function=read_series advice='load|chunk.cache'
program=(python3 "$SOURCES/xarray_series.py" "$DATA/field.nc")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
prepare_case() { "${program[@]}" make >/dev/null; }
