# A simulation stops for each restart file. The fixed form writes a copy in a thread.
# shellcheck shell=bash disable=SC2034
tools=(c++) disk='200 70'
finding=blocking-checkpoint function='^write_restart' advice='async|background|thread' cost=timer
slow=(./particles "$DATA" slow) fixed=(./particles "$DATA" fixed)
prepare_case() { c++ -std=c++23 -O2 -g -pthread -o particles "$SOURCES/particles.cc"; }
reset_case() { rm -f "$DATA"/restart.*; }
