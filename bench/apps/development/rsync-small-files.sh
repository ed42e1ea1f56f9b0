# Copies small files from a slow disk, or one archive of them. rsync is stripped, so no function is expected.
# shellcheck shell=bash disable=SC2034
tools=(rsync tar) disk='200 200 3'
finding=many-small-files advice='tar|archive|pack'
slow=(rsync -a "$DATA/tree" copy/) fixed=(rsync -a "$DATA/tree.tar" copy/)
prepare_case() {
    mkdir "$DATA/tree"
    head -c $((600 * 8192)) /dev/urandom | split -b 8192 - "$DATA/tree/"
    tar -cf "$DATA/tree.tar" -C "$DATA" tree
}
reset_case() { rm -rf copy; }
