// Wrappers for the C library functions that start a shell, which inherits `environ`.
#include "call.h"
#include "environment.h"

#include <string.h>

#define WITH_RECORDER_VARIABLES(expression) \
    ({                                      \
        descriptor_share_all();             \
        environment_begin_override();       \
        auto result_ = expression;          \
        environment_end_override();         \
        result_;                            \
    })

WRAP(int, system, const char *command)
{
    return WITH_RECORDER_VARIABLES(NEXT(system)(command));
}

WRAP(FILE *, popen, const char *command, const char *mode)
{
    FILE *stream = WITH_RECORDER_VARIABLES(NEXT(popen)(command, mode));
    if (stream && call_ensure_recording() && !(process.entry->flags & PROCESS_STDIO_UNHOOKED))
        stdio_install_pipe_hooks(stream);
    return stream;
}

WRAP(int, wordexp, const char *words, void *expansion, int flags)
{
    bool has_command = strstr(words, "$(") || strchr(words, '`');
    return has_command ? WITH_RECORDER_VARIABLES(NEXT(wordexp)(words, expansion, flags))
                       : NEXT(wordexp)(words, expansion, flags);
}
