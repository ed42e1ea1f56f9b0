# pandas is installed on a slow disk. The fixed form imports it from the local one.
# shellcheck shell=bash disable=SC2034
modules=(pandas) disk='200 200 4'
finding=slow-imports function='<module>' advice='local|squashfs|container'
fixed=(python3 "$SOURCES/pandas_import.py") slow=(env PYTHONPATH="$DATA/site-packages" "${fixed[@]}")
prepare_case() {
    mkdir "$DATA/site-packages"
    tar -c --exclude=tests -C "$(python3 -c 'import pandas; print(pandas.__path__[0])')/.." pandas |
        tar -x -C "$DATA/site-packages"
    PYTHONDONTWRITEBYTECODE='' "${slow[@]}" >/dev/null
}
