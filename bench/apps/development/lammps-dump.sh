# A text dump at every step. The timer is the Output row of LAMMPS's own breakdown.
# shellcheck shell=bash disable=SC2034
tools=(lmp)
finding=text-formatting function='Dump|Output' advice=binary
program=(lmp -in "$SOURCES/lammps.in" -log none -var file)
slow=("${program[@]}" "$DATA/dump.txt") fixed=("${program[@]}" "$DATA/dump.bin")
reset_case() { rm -f "$DATA"/dump.*; }
parse_timer() { awk '$1 == "Output" { print $5 }'; }
