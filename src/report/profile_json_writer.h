// Streams the JSON of a profile. `key` is null inside an array, and an ABSENT or null value is omitted.
#pragma once

#include "advice/findings.h"

#include <stdio.h>

struct profile_json_writer {
    FILE *out;
    const struct profile *profile;
    bool detail;
    bool container_empty; // the innermost open object or array has no element yet
};

void writer_add_raw_value(struct profile_json_writer *writer, const char *key, const char *value);
void writer_begin_container(struct profile_json_writer *writer, const char *key, const char *bracket);
void writer_end_container(struct profile_json_writer *writer, const char *bracket);
void writer_add_count(struct profile_json_writer *writer, const char *key, int64_t count);
void writer_add_seconds(struct profile_json_writer *writer, const char *key, int64_t ns);
void writer_add_string(struct profile_json_writer *writer, const char *key, const char *text);
void writer_add_boolean(struct profile_json_writer *writer, const char *key, bool flag);
void writer_add_call_site(struct profile_json_writer *writer, const struct profile_call_site *call_site);

// Adds the headline, the findings, the phases and the time breakdown.
void writer_add_diagnosis(struct profile_json_writer *writer, const struct findings *findings);
