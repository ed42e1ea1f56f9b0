# Scores the output of run-case. A check is true, false, or null where it does not apply or was not measured.

def compute_median: sort | if length > 0 then (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 else null end;
def get_median($form; field): [.truth[] | select(.form == $form) | field] | compute_median;
def is_within($expected; $fraction; $margin):
    . != null and (. - $expected | fabs) <= ([$fraction * $expected, $margin] | max);

def measure_cost:
    if .cost == "timer" then .profile[0].timer
    elif .truth == [] then null
    else get_median("slow"; .timer) - get_median("fixed"; .timer) end;

def score_finding($case):
    $case.report[0].findings[0] as $first
    | ($first.id // "" | test("^(\($case.finding))$")) as $is_expected_id
    | (.price = $first.seconds)
    | (.prediction = ($case.whatif | map(select(.type == "whatif"))[0].expected_run_seconds))
    | .checks.finding = ($is_expected_id and ($first.site.function // "" | test($case.function)))
    | .checks.advice = ($is_expected_id and ($first.fix | test($case.advice; "i") and (test("MPI_") | not)))
    | .checks.price = (.cost as $cost
        | if $cost then $is_expected_id and (.price | is_within($cost; 0.3; 0)) else null end)
    | .checks.whatif = (.fixed as $fixed
        | if $fixed and $case.has_whatif then .prediction | is_within($fixed; 0.25; 0.15) else null end);

def score_sampled_file($case):
    .price = ([$case.report[0].files[]? | select(.path == $case.sampled_file) | .seconds] | max)
    | .checks.file_time = (.cost as $cost | if $case.report == [] then false
        elif $cost then .price | is_within($cost; 0.3; 0) else null end);

def score_case:
    if .skipped or .error then . else
        . as $case
        | {name, first: .report[0].findings[0], has_report: (.report != []),
           slow: get_median("slow"; .seconds), fixed: get_median("fixed"; .seconds)}
        | .checks.faster = (if .fixed then .fixed < .slow else null end)
        | if $case.sampled_file != "" then .cost = ($case | measure_cost) | score_sampled_file($case)
          elif $case.finding != "" then .cost = ($case | measure_cost) | score_finding($case)
          else .checks.healthy = (.has_report and .first == null) | .price = .first.seconds end
    end;

def pad_text($width): . + " " * ([$width - length, 1] | max);
def format_seconds: if . then . * 100 | round / 100 | tostring else "-" end;

def format_case:
    (.name | pad_text(24)) +
    if .skipped then "skipped: \(.skipped)"
    elif .error then "ERROR: \(.error)"
    else
        [.checks | to_entries[] | select(.value == false) | .key] as $misses
        | (if $misses == [] then "ok" else "MISS" end | pad_text(5))
        + ("price \(.price | format_seconds) / \(.cost | format_seconds)" | pad_text(19))
        + ("run \(.slow | format_seconds) -> \(.fixed | format_seconds)" | pad_text(18))
        + ("what-if \(.prediction | format_seconds)" | pad_text(14))
        + (if .first then "\(.first.id) in \(.first.site | .function // .label // "-" | .[:40])"
           elif .has_report then "no finding" else "no profile" end)
        + (if $misses == [] then "" else "  [\($misses | join(", "))]" end)
    end;

# Yields [claim, fraction of the cases that pass, target, detail] for each claim that a case has checked.
def summarize_cases:
    . as $cases
    | (["finding", "first finding and function", 0.9], ["advice", "advice in the program's terms", 0.9],
       ["price", "price within 30%", 1], ["faster", "fixed form is faster", 1],
       ["whatif", "what-if within 25% or 0.15 s", 0.8], ["healthy", "healthy programs without a finding", 1],
       ["file_time", "Go or attached file time within 30%", 1]) as [$key, $claim, $target]
    | [$cases[].checks[$key] | values]
    | select(length > 0)
    | (map(select(.)) | length) as $pass_count
    | [$claim, $pass_count / length, "x >= \($target)", "\($pass_count) of \(length)"];
