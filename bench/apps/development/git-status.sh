# Healthy: git examines each path once, from the cache.
# shellcheck shell=bash disable=SC2034
tools=(git)
slow=(git -C "$DATA" status --short)
prepare_case() {
    local index
    mkdir "$DATA"/module{0..39}
    for index in {1..4000}; do echo "$((index % 40))" >"$DATA/module$((index % 40))/$index.c"; done
    # Files as recent as the index would be read again to compare their contents.
    find "$DATA" -type f -exec touch -d '1 hour ago' {} +
    git -C "$DATA" init -q
    git -C "$DATA" add .
    git -C "$DATA" -c user.name=bench -c user.email=bench@example.invalid commit -qm 'Add the sources'
}
