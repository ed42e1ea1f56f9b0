# iohop attaches to a process that reads random records from a slow disk.
# shellcheck shell=bash disable=SC2034
tools=(python3) disk='400 400 5'
sampled_file=records attach=true cost=timer
program=(python3 "$SOURCES/lookup_service.py" "$DATA/records")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
prepare_case() { head -c 32M /dev/zero >"$DATA/records"; }
