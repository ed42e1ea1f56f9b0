// Wrappers for the stdio calls that open a stream. The hooks in call.c record everything else.
#include "call.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int parse_fopen_mode(const char *mode)
{
    int access = strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
    return access | (*mode == 'w' ? O_CREAT | O_TRUNC : *mode == 'a' ? O_CREAT | O_APPEND : 0);
}

// With the mode flag "m", glibc maps a read-only file at the first read, and the stream's vtable has no hooks.
static inline bool is_mapping_mode(const char *mode)
{
    return *mode == 'r' && mode[1] && !strchr(mode, '+') && mode[strcspn(mode, "m,")] == 'm';
}

COLD static void record_stream_mapping(FILE *stream, struct caller_frame caller)
{
    PRESERVE_ERRNO;
    struct recorder_call call = call_begin_on_fd(SPOOL_STDIO, OP_MAP, stream->_fileno, caller);
    if (call.descriptor)
        call.descriptor->is_mapped_stream = true;
    struct stat status;
    if (call.recorded && !RAW_SYSCALL(fstat, stream->_fileno, &status) && S_ISREG(status.st_mode) && status.st_size)
        call_record_event(&call, &(struct call_event){.end_ns = call.start_ns, .size = status.st_size});
}

static FILE *end_stream_open(const struct recorder_call *call, FILE *stream, const char *path, const char *mode)
{
    call_end_open(call, stream ? stream->_fileno : -1, AT_FDCWD, path, parse_fopen_mode(mode));
    if (stream && is_mapping_mode(mode))
        record_stream_mapping(stream, call->caller);
    return stream;
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    struct recorder_call call = call_begin_on_path(SPOOL_STDIO, OP_OPEN, CALLER);
    tls.is_opening_stream = *mode == 'a';
    FILE *stream = NEXT(fopen)(path, mode);
    tls.is_opening_stream = false;
    return end_stream_open(&call, stream, path, mode);
}
ALIAS(fopen64, fopen);

WRAP(FILE *, freopen, const char *path, const char *mode, FILE *stream)
{
    struct recorder_call call = call_begin_on_path(SPOOL_STDIO, OP_OPEN, CALLER);
    int fd = stream->_fileno;
    FILE *result = NEXT(freopen)(path, mode, stream);
    descriptor_invalidate_range(fd, fd);
    return end_stream_open(&call, result, path, mode);
}
ALIAS(freopen64, freopen);

WRAP(FILE *, fdopen, int fd, const char *mode)
{
    FILE *stream = NEXT(fdopen)(fd, mode);
    if (stream && *mode == 'a')
        descriptor_set_append_flag(fd, true);
    if (stream && is_mapping_mode(mode))
        record_stream_mapping(stream, CALLER);
    return stream;
}

WRAP(int, fclose, FILE *stream)
{
    const struct descriptor_state *descriptor = descriptor_get_cached_state(stream->_fileno);
    if (!descriptor || !descriptor->is_mapped_stream)
        return NEXT(fclose)(stream);
    struct recorder_call call = call_begin_close(SPOOL_STDIO, stream->_fileno, CALLER);
    return (int)call_end_with_result(&call, NEXT(fclose)(stream));
}
