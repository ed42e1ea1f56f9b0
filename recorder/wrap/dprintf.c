// Since glibc 2.37, dprintf() writes without a FILE and bypasses the hooks in stdio.c. Each call counts as one write.
#include "call.h"

#include <gnu/libc-version.h>
#include <stdarg.h>
#include <string.h>

static struct recorder_call begin_dprintf_call(int fd, struct caller_frame caller)
{
    if (strverscmp(gnu_get_libc_version(), "2.37") < 0)
        return (struct recorder_call){false};
    return call_begin_transfer(SPOOL_STDIO, OP_WRITE, fd, AT_FILE_POSITION, caller);
}

static int end_dprintf_call(const struct recorder_call *call, int byte_count)
{
    return (int)call_end_transfer(call, byte_count, AT_FILE_POSITION, KERNEL_COUNTS);
}

// Defines the variadic and va_list wrappers. The fortified variants take a flag before the format.
#define WRAP_DPRINTF(name, va_list_name, flag_parameter, flag)                                   \
    WRAP(int, va_list_name, int fd, UNPACK flag_parameter const char *format, va_list arguments) \
    {                                                                                            \
        struct recorder_call call = begin_dprintf_call(fd, CALLER);                              \
        return end_dprintf_call(&call, NEXT(va_list_name)(fd, UNPACK flag format, arguments));   \
    }                                                                                            \
    WRAP(int, name, int fd, UNPACK flag_parameter const char *format, ...)                       \
    {                                                                                            \
        va_list arguments;                                                                       \
        va_start(arguments);                                                                     \
        struct recorder_call call = begin_dprintf_call(fd, CALLER);                              \
        int byte_count = NEXT(va_list_name)(fd, UNPACK flag format, arguments);                  \
        va_end(arguments);                                                                       \
        return end_dprintf_call(&call, byte_count);                                              \
    }

WRAP_DPRINTF(dprintf, vdprintf, (), ())
WRAP_DPRINTF(__dprintf_chk, __vdprintf_chk, (int level, ), (level, ))
