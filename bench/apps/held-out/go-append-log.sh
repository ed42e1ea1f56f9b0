# A static Go program alternates between hashing and synced writes to a slow disk.
# shellcheck shell=bash disable=SC2034
tools=(go) disk='200 200 4'
sampled_file=entries cost=timer
slow=(./append_log "$DATA/entries" 1) fixed=(./append_log "$DATA/entries" 120)
prepare_case() { go build -o append_log "$SOURCES/append_log.go"; }
reset_case() { rm -f "$DATA/entries"; }
