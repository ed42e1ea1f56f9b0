// Parses the text of an expectation.
#include "advice/expectation.h"

#include <ctype.h>
#include <math.h>

// The words that select a latency, and what each means. "p99" is a prefix of "p99.9", so it comes later.
static const char *const latency_words[] = {"mean",  "latency", "p50", "median", "p90",
                                            "p99.9", "p999",    "p99", "max",    nullptr};
static const enum latency_statistic latency_word_statistics[] = {LATENCY_MEAN, LATENCY_MEAN, LATENCY_P50,
                                                                 LATENCY_P50,  LATENCY_P90,  LATENCY_P999,
                                                                 LATENCY_P999, LATENCY_P99,  LATENCY_MAX};

// Advances `*text` past the first of `prefixes` that matches and returns its index, or -1.
static int consume_prefix(char **text, const char *const *prefixes)
{
    for (int i = 0; prefixes[i]; i++) {
        size_t length = strlen(prefixes[i]);
        if (strncasecmp(*text, prefixes[i], length) != 0 ||
            (isalnum((unsigned char)prefixes[i][0]) && isalnum((unsigned char)(*text)[length])))
            continue;
        *text += length + strspn(*text + length, " :");
        return i;
    }
    return -1;
}

// Removes the first of `suffixes` that matches under `compare`. Returns false if none does.
static bool strip_suffix(char *text, const char *const *suffixes, int (*compare)(const char *, const char *))
{
    for (size_t length = strlen(text); *suffixes; suffixes++) {
        if (length > strlen(*suffixes) && !compare(text + length - strlen(*suffixes), *suffixes)) {
            text[length - strlen(*suffixes)] = '\0';
            return true;
        }
    }
    return false;
}

// Parses "50k" or "1.5 M" with decimal (SI) prefixes, as in datasheets.
[[nodiscard]] static bool parse_si_number(const char *text, double *number)
{
    static const char prefixes[] = "kmgt";
    char *end;
    *number = strtod(text, &end);
    bool has_digits = end > text;
    end += strspn(end, " ");
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : nullptr;
    if (prefix) {
        *number *= pow(1000, (double)(prefix - prefixes + 1));
        end += 1 + strspn(end + 1, " ");
    }
    return has_digits && !*end;
}

[[nodiscard]] static bool parse_limit(char *text, struct expectation *expectation, struct error *err)
{
    double *limit = &expectation->limit;
    bool is_utilization = strip_suffix(text, CHOICES("% utilization"), strcasecmp);
    if (is_utilization ||
        strip_suffix(text, CHOICES("% of the ceiling", "% of its ceiling", "% of ceiling"), strcasecmp)) {
        expectation->metric = is_utilization ? EXPECT_UTILIZATION : EXPECT_CEILING;
        bool ok = parse_number(text, limit, err);
        *limit /= 100;
        return ok;
    }
    if (strip_suffix(text, CHOICES("iops", "op/s", "ops/s", "files/s", "msg/s"), strcasecmp)) {
        expectation->metric = EXPECT_OPS;
        return parse_si_number(text, limit);
    }
    if (strip_suffix(text, CHOICES("samples/s"), strcasecmp)) {
        expectation->metric = EXPECT_SAMPLES;
        return parse_si_number(text, limit);
    }
    if (strip_suffix(text, CHOICES("accelerators", "accelerator"), strcasecmp)) {
        expectation->metric = EXPECT_ACCELERATORS;
        return parse_si_number(text, limit);
    }
    // Lower-case "gb/s" is ambiguous between bits and bytes.
    if (strip_suffix(text, CHOICES("gb/s", "mb/s"), strcmp))
        return false;
    expectation->metric = EXPECT_THROUGHPUT;
    if (!strcasestr(text, "ib/s") && strip_suffix(text, CHOICES("bit/s", "b/s", "bps"), strcmp)) {
        bool ok = parse_si_number(text, limit);
        *limit /= 8;
        return ok;
    }
    if (strip_suffix(text, CHOICES("/s"), strcasecmp)) {
        int64_t bytes = 0;
        bool ok = parse_bytes(text, &bytes, err);
        *limit = (double)bytes;
        return ok;
    }
    expectation->metric = EXPECT_LATENCY;
    return strip_suffix(text, CHOICES("s"), strcasecmp) &&
           parse_seconds(strcat(text, "s"), limit, err); // NOLINT: restores the stripped suffix
}

[[nodiscard]] static bool parse_condition(char *word, const struct settings *settings, struct value_map *filter,
                                          struct error *err)
{
    const char *name = strsep(&word, "=");
    const struct setting *setting = settings_find_option(settings, name);
    if (!word)
        return raise_usage_error(err, "a condition after 'for' must be NAME=VALUE, such as op=read, not '%s'", name);
    if (!setting || setting->option->unrecorded || setting->option->type == OPTION_TEXT_LIST) {
        const char *suggestion = setting ? nullptr : settings_suggest_name(settings, name);
        return suggestion ? raise_usage_error(err, "points have no parameter '%s'; did you mean %s?", name, suggestion)
                          : raise_usage_error(err, "points cannot be filtered by '%s'", name);
    }
    union option_value value;
    if (!option_parse_value(setting->option, word, &value, err))
        return false;
    value_map_set(filter, name, param_from_option(setting->option, value));
    return true;
}

// Turns "size = 1 MiB" into "size=1MiB", so that the remaining spaces only separate conditions.
static void strip_inner_spaces(char *text)
{
    char *output = text;
    for (const char *cursor = text; *cursor; cursor++) {
        const char *next = cursor + strspn(cursor, " "), *token_end = next + strcspn(next, " ,=");
        bool is_unit = output > text && isdigit((unsigned char)output[-1]) &&
                       token_end[strspn(token_end, " ")] != '=' && strncasecmp(next, "and ", 4) != 0;
        if (*cursor != ' ' || !(*next == '=' || (output > text && output[-1] == '=') || is_unit))
            *output++ = *cursor;
    }
    *output = '\0';
}

bool expectation_parse(const char *text, const struct settings *settings, struct expectation *expectation,
                       struct error *err)
{
    *expectation = (struct expectation){text_intern(text)};
    AUTO_FREE char *copy = xstrdup(text);
    char *rest = copy, *conditions = strcasestr(copy, " for ");
    if (conditions)
        *conditions = '\0';

    expectation->best_only = consume_prefix(&rest, CHOICES("best")) >= 0;
    int latency_index = consume_prefix(&rest, latency_words);
    consume_prefix(&rest, CHOICES("latency"));
    bool above = consume_prefix(&rest, CHOICES("at least", "above", "over", "more than", ">=", ">")) >= 0;
    bool below = !above && consume_prefix(&rest, CHOICES("at most", "below", "under", "less than", "<=", "<")) >= 0;
    if (!parse_limit(rest, expectation, err) || !(expectation->limit > 0) || !isfinite(expectation->limit) ||
        (latency_index >= 0 && expectation->metric != EXPECT_LATENCY))
        return raise_usage_error(err,
                                 "'%s' is not an expectation; write it like 'at least 10 GiB/s' (or Gb/s, "
                                 "op/s), '90%% of the ceiling' or 'p99 under 2 ms'",
                                 text);
    expectation->statistic = latency_word_statistics[MAX(latency_index, 0)];
    expectation->is_upper_bound = below || (!above && expectation->metric == EXPECT_LATENCY);
    // A search also has points below and above the count that it finds.
    expectation->best_only |= expectation->metric == EXPECT_ACCELERATORS && !expectation->is_upper_bound;
    if (!conditions)
        return true;
    conditions += strlen(" for ");
    strip_inner_spaces(conditions);
    for (char *word; (word = strsep(&conditions, " ,"));)
        if (*word && strcasecmp(word, "and") != 0 && !parse_condition(word, settings, &expectation->filter, err))
            return false;
    return true;
}

void expectation_free(struct expectation *expectation)
{
    free(expectation->filter.items);
}
