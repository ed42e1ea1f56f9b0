// Function attributes that take too long to spell out.
#pragma once

#define PRINTF_LIKE(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]
#define RETURNS_NONNULL [[gnu::returns_nonnull]]
