// gdsio and h5perf read only the first letter of a size's unit, so that their MB is MiB.
#pragma once

#include "base/text.h"

// Returns "64M" for "64MB", and any other `text` unchanged. Interned.
static inline const char *compat_make_size_binary(const char *text)
{
    size_t length = strlen(text);
    bool is_decimal = length > 2 && strchr("Bb", text[length - 1]) && strchr("KMGTkmgt", text[length - 2]);
    return text_intern_format("%.*s", (int)length - is_decimal, text);
}
