# The training loop stops for each checkpoint. The fixed form writes a copy in a thread.
# shellcheck shell=bash disable=SC2034
modules=(torch) disk='200 60'
finding=blocking-checkpoint function=save_checkpoint advice='async|background|thread' cost=timer
program=(python3 "$SOURCES/torch_checkpoint.py" "$DATA")
slow=("${program[@]}" slow) fixed=("${program[@]}" fixed)
reset_case() { rm -f "$DATA"/*.pt; }
