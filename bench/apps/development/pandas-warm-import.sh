# Healthy: imports from the page cache.
# shellcheck shell=bash disable=SC2034
modules=(pandas)
slow=(python3 "$SOURCES/pandas_import.py")
prepare_case() { "${slow[@]}" >/dev/null; }
