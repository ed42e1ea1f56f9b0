# DataFrame.to_csv formats 1.6 million doubles.
# shellcheck shell=bash disable=SC2034
modules=(pandas pyarrow)
finding=text-formatting function=export_table advice='parquet|binary'
program=(python3 "$SOURCES/pandas_export.py")
slow=("${program[@]}" "$DATA/table.csv" slow) fixed=("${program[@]}" "$DATA/table.parquet" fixed)
reset_case() { rm -f "$DATA"/table.*; }
