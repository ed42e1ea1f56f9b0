# One write for each record. JIT-compiled code has no symbols, so no function is expected.
# shellcheck shell=bash disable=SC2034
tools=(java javac)
finding=small-requests advice=BufferedOutputStream
slow=(java -cp . Records "$DATA/records" slow) fixed=(java -cp . Records "$DATA/records" fixed)
prepare_case() { javac -d . "$SOURCES/Records.java"; }
reset_case() { rm -f "$DATA/records"; }
