# A log that is opened and closed for each line.
# shellcheck shell=bash disable=SC2034
tools=(cc)
finding=reopening function=append_line advice='once|keep'
slow=(./journal "$DATA/journal.log" slow) fixed=(./journal "$DATA/journal.log" fixed)
prepare_case() { cc -std=c23 -O2 -g -o journal "$SOURCES/journal.c"; }
reset_case() { rm -f "$DATA/journal.log"; }
