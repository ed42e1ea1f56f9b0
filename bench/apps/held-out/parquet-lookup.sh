# Each lookup reads and decompresses the whole file. The fixed form reads it once.
# shellcheck shell=bash disable=SC2034
modules=(pyarrow)
finding='read-amplification|redundant-reads' function=find_rows advice='once|row.group|memory'
program=(python3 "$SOURCES/parquet_lookup.py" "$DATA/table.parquet")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
prepare_case() { "${program[@]}" make >/dev/null; }
