# std::endl flushes the stream's buffer after each line.
# shellcheck shell=bash disable=SC2034
tools=(c++)
finding=small-requests function='^write_events' advice=endl
slow=(./endl "$DATA/events.log" slow) fixed=(./endl "$DATA/events.log" fixed)
prepare_case() { c++ -std=c++23 -O2 -g -o endl "$SOURCES/endl.cc"; }
reset_case() { rm -f "$DATA/events.log"; }
