#include "plan/walltime.h"

#include "base/memory.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

constexpr int MINUTE = 60;
constexpr int HOUR = 60 * MINUTE;
constexpr int DAY = 24 * HOUR;
constexpr int MAX_WALLTIME = 3650 * DAY;

// The sequence of separators determines the unit of each number.
[[nodiscard]] static bool parse_slurm_time(const char *text, double *seconds)
{
    static const struct {
        const char *separators;
        double units[4];
    } forms[] = {
        {"", {MINUTE}},     {":", {MINUTE, 1}},          {"::", {HOUR, MINUTE, 1}},
        {"-", {DAY, HOUR}}, {"-:", {DAY, HOUR, MINUTE}}, {"-::", {DAY, HOUR, MINUTE, 1}},
    };
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        *seconds = 0;
        const char *cursor = text;
        for (size_t i = 0; isdigit((unsigned char)*cursor); i++) {
            char *end;
            *seconds += forms[form].units[i] * (double)strtoull(cursor, &end, 10);
            if (*end != forms[form].separators[i])
                break;
            if (!*end)
                return true;
            cursor = end + 1;
        }
    }
    return false;
}

bool walltime_parse(const char *text, double *seconds, struct error *err)
{
    bool is_slurm_format = parse_slurm_time(text, seconds);
    if ((is_slurm_format && *seconds == 0) || !strcasecmp(text, "unlimited") || !strcasecmp(text, "infinite")) {
        *seconds = INFINITY;
        return true;
    }
    bool has_unit = *text && isalpha((unsigned char)text[strlen(text) - 1]);
    if (!(is_slurm_format || (has_unit && parse_seconds(text, seconds, err))) || *seconds <= 0 ||
        *seconds > MAX_WALLTIME)
        return raise_usage_error(err, "'%s' is not a time limit; write it like 1:30:00 or 90min", text);
    *seconds = ceil(*seconds / MINUTE) * MINUTE;
    return true;
}
