// Formats command lines for storage. This is also compiled into the recorder, so it must not allocate memory.
#pragma once

#include <stddef.h>

// Joins `argv` with spaces into `line`, truncating to `capacity`, and returns the length. Values that look like
// passwords, tokens or keys are replaced with "***", also inside an argument, such as a shell script or a URL.
size_t command_line_format_redacted(char *line, size_t capacity, char *const *argv);
