// Session setup and output, shared by the commands that measure.
#pragma once

#include "measure/session.h"

// A parsed command line.
struct invocation {
    struct settings *settings;
    int operand_count;
    char **operands; // null-terminated
    char **argv;     // the whole command line, null-terminated, to be recorded
};

// Opens a session with the command's output options. `default_name_kind` is as for session_open().
[[nodiscard]] bool command_open_session(struct session *session, const struct invocation *invocation,
                                        const char *default_name_kind, struct error *err);

// Ends the session, prints its records and `err` (null on success), and returns the exit status.
int command_close_session(struct session *session, const struct error *err);
