#include "report/csv.h"

#include "base/text.h"

#include <string.h>

void csv_write_text_cell(FILE *out, const char *text)
{
    AUTO_FREE char *valid_utf8 = text_escape_invalid_utf8(text ?: "");
    bool needs_quotes = strpbrk(valid_utf8, ",\"\r\n");
    if (needs_quotes)
        putc_unlocked('"', out);
    if (*valid_utf8 && strchr("=+-@\t\r", *valid_utf8))
        putc_unlocked('\'', out);
    for (const unsigned char *cursor = (unsigned char *)valid_utf8; *cursor; cursor++) {
        if (*cursor == '"')
            putc_unlocked('"', out);
        if (cursor[0] == 0xc2 && cursor[1] < 0xa0) // a C1 control character
            fprintf(out, "\\xc2\\x%02x", *++cursor);
        else if ((*cursor < ' ' && !strchr("\t\r\n", *cursor)) || *cursor == 0x7f)
            fprintf(out, "\\x%02x", *cursor);
        else
            putc_unlocked(*cursor, out);
    }
    if (needs_quotes)
        putc_unlocked('"', out);
}
