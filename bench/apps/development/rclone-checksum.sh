# A Go program reads a file from a slow disk. The fixed form reads a local copy.
# shellcheck shell=bash disable=SC2034
tools=(rclone) disk='20 200'
sampled_file=input
program=(rclone --config /dev/null md5sum)
slow=("${program[@]}" "$DATA/input") fixed=("${program[@]}" input)
prepare_case() { head -c 48M /dev/urandom | tee input >"$DATA/input"; }
