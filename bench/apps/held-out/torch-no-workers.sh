# With num_workers=0, the training loop reads each batch itself.
# shellcheck shell=bash disable=SC2034
modules=(torch) disk='400 400 10'
finding=data-loader-wait function=fit_model advice=num_workers cost=timer
program=(python3 "$SOURCES/torch_workers.py" "$DATA/samples")
slow=("${program[@]}" 0) fixed=("${program[@]}" 2)
prepare_case() { head -c 80M /dev/zero >"$DATA/samples"; }
