# Healthy: the workers' reads overlap the steps.
# shellcheck shell=bash disable=SC2034
modules=(torch PIL) disk='200 200 1'
program=(python3 "$SOURCES/torch_loader.py" "$DATA")
slow=("${program[@]}" files 0.07)
prepare_case() { "${program[@]}" make 0; }
