// darshan-parser's data lines: module, rank, record id, counter, value, name, mount and its type.
#pragma once

#include "profile/darshan/records.h"

void darshan_print_record(const struct darshan_cursor *cursor, const struct darshan_record *record);

// These print all remaining records of `cursor`.
void darshan_print_layouts(struct darshan_cursor *cursor);
void darshan_print_heatmaps(struct darshan_cursor *cursor);
