# Each INSERT is a transaction, with its own journal and syncs.
# shellcheck shell=bash disable=SC2034
modules=(sqlite3) disk='200 200 1'
finding=frequent-sync function=insert_rows advice=transaction
program=(python3 "$SOURCES/sqlite_inserts.py" "$DATA/samples.db")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
reset_case() { rm -f "$DATA"/samples.db*; }
