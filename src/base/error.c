#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <unistd.h>

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    int saved_errno = errno;
    AUTO_FREE char *message = FORMAT_ARGUMENTS(format);
    *err = (struct error){code, NO_RANK, text_intern(message)};
    errno = saved_errno;
}

void error_add_prefix(struct error *err, const char *format, ...)
{
    int saved_errno = errno;
    AUTO_FREE char *prefix = FORMAT_ARGUMENTS(format);
    err->message = text_intern_format("%s: %s", prefix, err->message);
    errno = saved_errno;
}

void error_attribute_to_rank(struct error *err, int rank, const char *host)
{
    if (err->rank == NO_RANK)
        *err = (struct error){err->code, rank, text_intern_format("rank %d on %s: %s", rank, host, err->message),
                              err->message};
}

void print_notice(const char *format, ...)
{
    AUTO_FREE char *line = FORMAT_ARGUMENTS(format), *printable = text_escape_unprintable(line);
    const char *clear_progress = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    fprintf(stderr, "%siohop: %s\n", clear_progress, printable);
}

int error_print(const struct error *err)
{
    print_notice("%s", err->message);
    return error_get_exit_status(err);
}
