// Reports a profile or Darshan log in every format that needs no plug-in.
#pragma once

#include "fuzz.h"

#include "profile/open.h"
#include "report/formats.h"

static inline void write_all_profile_reports(const char *path)
{
    static const char *const formats[] = {"text", "json", "csv", "html", "perfetto", "darshan"};
    struct error err;
    struct report_input input = {.profile = profile_open(path, &err)};
    struct report report = {stdout, .max_rows = 3, .detail = true};
    for (size_t i = 0; input.profile && input.profile->rank_count <= MAX_FUZZ_RANKS && i < COUNT_OF(formats); i++)
        (void)report_write_output(report, report_find_format(formats[i], nullptr, &err), &input, &err);
    profile_free(input.profile);
}
