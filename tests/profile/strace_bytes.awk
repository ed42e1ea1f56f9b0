# Sums the bytes read from and written to each file under `directory`, from the output of `strace -ff -y`.

# Adds the call's result to the file of its descriptor argument number `fd_position`, counted from 1.
function add_bytes(direction, fd_position,    rest, path) {
    for (rest = $0; fd_position-- > 0 && match(rest, /[(, ][0-9]+<[^>]*>/); rest = substr(rest, RSTART + RLENGTH))
        path = substr(rest, RSTART, RLENGTH - 1)
    sub(/^[^<]*</, "", path)
    if (index(path, directory "/") == 1 && $NF > 0)
        bytes[direction " " substr(path, length(directory) + 2)] += $NF
}

$(NF - 1) != "=" { next }
/^p?read(v2?|64)?\(/ { add_bytes("read", 1) }
/^p?write(v2?|64)?\(/ { add_bytes("written", 1) }
/^(copy_file_range|splice)\(/ { add_bytes("read", 1); add_bytes("written", 2) }
/^sendfile\(/ { add_bytes("written", 1); add_bytes("read", 2) }
END { for (key in bytes) print key, bytes[key] }
