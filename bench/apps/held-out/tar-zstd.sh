# Healthy: compression is the program's purpose, and its files are large and cached.
# shellcheck shell=bash disable=SC2034
tools=(tar zstd)
slow=(tar -I 'zstd -T1 -11' -cf "$DATA/logs.tar.zst" -C "$DATA" logs)
prepare_case() {
    mkdir "$DATA/logs"
    awk 'BEGIN { for (line = 0; line < 700000; line++) print line, "GET /item/" int(rand() * 1e5), rand() }' |
        split -b 4M - "$DATA/logs/"
}
reset_case() { rm -f "$DATA/logs.tar.zst"; }
