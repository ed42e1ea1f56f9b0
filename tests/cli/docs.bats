#!/usr/bin/env bats
# The manual agrees with the program, and files of every released format still open.
load helpers

@test "every command in the manual parses" {
    local command_count=0 command words
    # A command ends at its comment, closing quote or profiled program. Omits usage lines and compatible commands.
    while read -r command; do
        read -ra words <<<"${command%% -- *}"
        iohop "${words[@]:1}" --help >/dev/null || { echo "$command: exit status $?" && false; }
        command_count=$((command_count + 1))
    done < <(cat "$TESTS"/../{README.md,docs/*.md} |
        grep -oE 'iohop (check|io|meta|copy|net|topo|profile|whatif|report|compare|run|lab|loader|checkpoint|model-load) [^#`|>]*' |
        sed "s/--pid PID/--pid $$/" | grep -v '[][]' | sort -u)
    [ "$command_count" -gt 50 ]
}

@test "every link in the manual resolves to a file" {
    cd "$TESTS/.."
    for page in *.md docs/*.md; do
        while read -r target; do
            [ -e "$(dirname "$page")/$target" ] || { echo "$page: $target" && false; }
        done < <(grep -oP '\]\(\K[^)#:]+(?=[)#])' "$page")
    done
}

@test "results and a profile of format 1 are read completely" {
    iohop report --format csv "$TESTS/fixtures/results-1.jsonl" >points.csv
    [ "$(wc -l <points.csv)" = 5 ]
    iohop report "$TESTS/fixtures/results-1.jsonl" | assert_stdin_contains "/tmp/example"
    iohop report --format json "$TESTS/fixtures/profile-1.iohop" |
        jq -e '.complete and .traced and any(.files[];
            .path == "/tmp/example/data" and .writes == 100 and .bytes_written == 51200)'
    iohop darshan-dxt-parser "$TESTS/fixtures/profile-1.iohop" | grep -c ' write .* 512 ' | assert_stdin_equals 100
}
