// Wrappers for the exit, exec, vfork and posix_spawn families.
#include "wrap/exec.h"

#include "call.h"
#include "environment.h"
#include "lifecycle.h"

#include <stdarg.h>
#include <unistd.h>

#define WRAP_EXIT(name)                                  \
    WRAP(void, name, int status)                         \
    {                                                    \
        lifecycle_set_process_state(PROCESS_EXITED, ""); \
        NEXT(name)(status);                              \
    }

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_EXIT(quick_exit)

// The vfork child returns through the caller's frame, so the wrapper must tail-call vfork with no frame of its own.
[[gnu::used]] static void *prepare_vfork()
{
    descriptor_share_all();
    tls.vforked = call_ensure_recording();
    return NEXT_SYMBOL("vfork");
}

// clang-format off
__asm__(".pushsection .text\n"
        ".globl vfork\n"
        ".type vfork, %function\n"
        "vfork:\n"
        ".cfi_startproc\n"
#if defined __x86_64__
        "endbr64\n"
        "sub $8, %rsp\n"
        ".cfi_adjust_cfa_offset 8\n"
        "call prepare_vfork\n"
        "add $8, %rsp\n"
        ".cfi_adjust_cfa_offset -8\n"
        "jmp *%rax\n"
#elif defined __aarch64__
        "hint 34\n" // bti c
        "stp x29, x30, [sp, -16]!\n"
        ".cfi_adjust_cfa_offset 16\n"
        ".cfi_rel_offset x30, 8\n"
        "bl prepare_vfork\n"
        "ldp x29, x30, [sp], 16\n"
        ".cfi_adjust_cfa_offset -16\n"
        ".cfi_restore x30\n"
        "mov x16, x0\n"
        "br x16\n"
#else
#error "the recorder supports x86-64 and AArch64"
#endif
        ".cfi_endproc\n"
        ".size vfork, . - vfork\n"
        ".popsection\n");
// clang-format on

// A forked child that has recorded nothing needs no process entry: the new program creates one.
static void set_state_if_recording(enum process_state state, const char *exec_path)
{
    if (*process.phase == PHASE_RECORDING)
        lifecycle_set_process_state(state, exec_path ?: "");
}

// `parameters` must include `envp`, and `arguments` must pass `full_envp` instead.
#define WRAP_EXEC(name, parameters, arguments, program)                                  \
    WRAP(int, name, UNPACK parameters)                                                   \
    {                                                                                    \
        size_t count = environment_get_buffer_length(envp);                              \
        char *buffer[count];                                                             \
        char *const *full_envp = environment_add_missing_variables(envp, buffer, count); \
        set_state_if_recording(PROCESS_REPLACED, program);                               \
        int result = NEXT(name)(UNPACK arguments);                                       \
        set_state_if_recording(PROCESS_RUNNING, "");                                     \
        return result;                                                                   \
    }

#define WRAP_SPAWN(name)                                                                                              \
    WRAP(int, name, pid_t *pid, const char *path, const void *actions, const void *options, string_array argv,        \
         string_array envp)                                                                                           \
    {                                                                                                                 \
        size_t count = environment_get_buffer_length(envp);                                                           \
        char *buffer[count];                                                                                          \
        descriptor_share_all();                                                                                       \
        return NEXT(name)(pid, path, actions, options, argv, environment_add_missing_variables(envp, buffer, count)); \
    }

// clang-format off
WRAP_EXEC(execve, (const char *path, string_array argv, string_array envp), (path, argv, full_envp), path)
WRAP_EXEC(execvpe, (const char *path, string_array argv, string_array envp), (path, argv, full_envp), path)
WRAP_EXEC(fexecve, (int fd, string_array argv, string_array envp), (fd, argv, full_envp), "")
WRAP_EXEC(execveat, (int directory_fd, const char *path, string_array argv, string_array envp, int flags),
          (directory_fd, path, argv, full_envp, flags), path)
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)
// clang-format on

WRAP(int, execv, const char *path, string_array argv)
{
    return wrap_execve(path, argv, environ);
}

WRAP(int, execvp, const char *path, string_array argv)
{
    return wrap_execvpe(path, argv, environ);
}

static int exec_with_va_list(int (*exec)(const char *, string_array, string_array), const char *path, char *first,
                             va_list remaining, bool has_envp)
{
    va_list cursor;
    va_copy(cursor, remaining);
    size_t count = 1;
    for (char *argument = first; argument; argument = va_arg(cursor, char *))
        count++;
    va_end(cursor);

    char *argv[count];
    argv[0] = first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(remaining, char *);
    return exec(path, argv, has_envp ? va_arg(remaining, string_array) : environ);
}

#define WRAP_EXEC_LIST(name, exec, has_envp)                                    \
    WRAP(int, name, const char *path, char *first, ...)                         \
    {                                                                           \
        va_list remaining;                                                      \
        va_start(remaining);                                                    \
        int result = exec_with_va_list(exec, path, first, remaining, has_envp); \
        va_end(remaining);                                                      \
        return result;                                                          \
    }

WRAP_EXEC_LIST(execl, wrap_execve, false)
WRAP_EXEC_LIST(execlp, wrap_execvpe, false)
WRAP_EXEC_LIST(execle, wrap_execve, true)
