// CSV cells that spreadsheets and pandas parse without import options.
#pragma once

#include <stdio.h>

// Writes untrusted `text` (may be null) as one cell, escaped so that a spreadsheet cannot evaluate it as a formula.
void csv_write_text_cell(FILE *out, const char *text);
