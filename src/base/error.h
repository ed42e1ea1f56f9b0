// Error reporting. The message is formatted once, where the cause is known, and propagated to the caller that prints
// it. A function that can fail is [[nodiscard]], returns false or nullptr, and fills the caller's struct error.
#pragma once

#include "base/attributes.h"

enum exit_status : int {
    EXIT_OK = 0,
    EXIT_FAILED = 1,             // a measurement failed
    EXIT_USAGE = 2,              // invalid usage or input, or an explicitly requested resource is unavailable
    EXIT_EXPECTATION_FAILED = 3, // an expectation was not met
};

enum error_code : int {
    ERROR_NONE,
    ERROR_FAILED,      // an operation was attempted and failed
    ERROR_USAGE,       // invalid input, or an impossible point
    ERROR_UNAVAILABLE, // missing hardware or a missing feature, for which a plan skips the step
    ERROR_UNLOADABLE,  // unavailable because a shared library does not load, perhaps on this host alone
};

constexpr int NO_RANK = -1;

// A value that needs no cleanup: its strings are interned. A zero-initialized one holds no error.
struct error {
    enum error_code code;
    int rank;            // the rank that `message` names as the one that failed, or NO_RANK
    const char *message; // one line of any length: the operation, the object, the cause and the remedy
    const char *cause;   // with a rank: the end of `message`, after that rank's name
};

// The `err` argument for a caller that needs only the return value.
#define IGNORE_ERROR (&(struct error){})

// Both preserve errno, and `format` may use %m.
PRINTF_LIKE(3) void error_set(struct error *err, enum error_code code, const char *format, ...);
PRINTF_LIKE(2) void error_add_prefix(struct error *err, const char *format, ...);

// Prefixes the message with the rank and its host, unless the error already names a rank.
void error_attribute_to_rank(struct error *err, int rank, const char *host);

// Each evaluates to false, so `return raise_error(err, ...)` both fills `err` and propagates the failure.
#define raise_error(err, ...) (error_set(err, ERROR_FAILED, __VA_ARGS__), error_return_false())
#define raise_usage_error(err, ...) (error_set(err, ERROR_USAGE, __VA_ARGS__), error_return_false())
#define raise_unavailable_error(err, ...) (error_set(err, ERROR_UNAVAILABLE, __VA_ARGS__), error_return_false())

static inline bool error_return_false()
{
    return false;
}

// Whether a request was rejected as invalid or unavailable (exit status 2), as opposed to attempted and failed.
static inline bool error_is_rejection(const struct error *err)
{
    return err->code >= ERROR_USAGE;
}

static inline bool error_is_unavailable(const struct error *err)
{
    return err->code >= ERROR_UNAVAILABLE;
}

// Changes ERROR_USAGE to ERROR_UNAVAILABLE. Returns false.
static inline bool error_mark_unavailable(struct error *err)
{
    if (err->code == ERROR_USAGE)
        err->code = ERROR_UNAVAILABLE;
    return false;
}

static inline enum exit_status error_get_exit_status(const struct error *err)
{
    return error_is_rejection(err) ? EXIT_USAGE : err->code == ERROR_FAILED ? EXIT_FAILED : EXIT_OK;
}

// Prints one line to standard error, with control characters escaped.
PRINTF_LIKE(1) void print_notice(const char *format, ...);

// Prints err->message as a notice and returns the error's exit status.
int error_print(const struct error *err);
