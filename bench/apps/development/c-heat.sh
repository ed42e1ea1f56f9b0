# Healthy: computation with modest output.
# shellcheck shell=bash disable=SC2034
tools=(cc)
slow=(./heat "$DATA/heat.log" "$DATA/grid")
prepare_case() { cc -std=c23 -O2 -g -o heat "$SOURCES/heat.c"; }
reset_case() { rm -f "$DATA/heat.log" "$DATA/grid"; }
