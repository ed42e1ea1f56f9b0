// Linked into a sanitized iohop. AMD's runtime leaks a little when it finds no GPU, and UCX its MPI datatypes.
#define EXPORTED __attribute__((visibility("default")))

EXPORTED const char *__lsan_default_suppressions()
{
    return "leak:libamdhip64.so\nleak:libucs.so";
}

// The sanitizer infers the address of a loaded library's thread-local data, and occasionally crashes.
EXPORTED const char *__lsan_default_options()
{
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
