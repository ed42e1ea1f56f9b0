# Prints a Markdown page's iohop commands in order: the lines of its code blocks, and inline code that has an argument.
# Usage lines, which have brackets, are omitted.
/^```/ { fenced = !fenced; next }
fenced || /^    [a-z]/ {
    sub(/^(\$ | +)/, "")
    sub(/ +# .*/, "")
    if (/^(iohop|srun|mpirun|sbatch|export DARSHAN|LD_PRELOAD)/ && !/\[/) print
    next
}
{
    for (i = 2; i < split($0, parts, "`"); i += 2)
        if (parts[i] ~ /^((srun|mpirun) .*)?iohop (-|topo$|copy$|[a-z0-9-]+ )/ && parts[i] !~ /\[|\.\.\./)
            print parts[i]
}
