# Formatted output of a field of doubles.
# shellcheck shell=bash disable=SC2034
tools=(gfortran)
finding=text-formatting function=write_field advice='unformatted|binary'
slow=(./field "$DATA/field.out" slow) fixed=(./field "$DATA/field.out" fixed)
prepare_case() { gfortran -O2 -g -o field "$SOURCES/field.f90"; }
reset_case() { rm -f "$DATA/field.out"; }
