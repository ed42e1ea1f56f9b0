#include "environment.h"

#include "base/memory.h"
#include "kernel.h"
#include "spool.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD_PREFIX "LD_PRELOAD="
#define SPOOL_PREFIX SPOOL_VARIABLE "="
#define PROFILE_PREFIX PROFILE_VARIABLE "="
#define ROOT_PREFIX "IOHOP_ROOT="
// The value is a digit with one bit for each of `inherited_variables` that the recorder added.
#define ADDED_PREFIX "IOHOP_ADDED="

// A larger copy of the environment is allocated with mmap(), since a thread's stack may be small.
constexpr int MAX_STACK_POINTERS = 512;
constexpr int MAX_ADDED_VARIABLES = 4;

static char preload_setting[sizeof PRELOAD_PREFIX + PATH_MAX], spool_setting[sizeof SPOOL_PREFIX + PATH_MAX],
    profile_setting[sizeof PROFILE_PREFIX + PATH_MAX], root_setting[sizeof ROOT_PREFIX + 16];
pid_t environment_root_pid;

static const struct {
    const char *prefix;
    char *setting;
} inherited_variables[MAX_ADDED_VARIABLES - 1] = {
    {PRELOAD_PREFIX, preload_setting},
    {SPOOL_PREFIX, spool_setting},
    {PROFILE_PREFIX, profile_setting},
};

static bool has_prefix(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *find_variable(char *const *variables, const char *prefix)
{
    for (; variables && *variables; variables++)
        if (has_prefix(*variables, prefix))
            return *variables;
    return nullptr;
}

static size_t count_variables(char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

static void format_variable(char *setting, const char *prefix, const char *value)
{
    if (value && strlen(value) < PATH_MAX)
        stpcpy(stpcpy(setting, prefix), value);
}

void environment_save_variables()
{
    format_variable(preload_setting, PRELOAD_PREFIX, module_find_by_address(preload_setting).name);
    format_variable(profile_setting, PROFILE_PREFIX, getenv(PROFILE_VARIABLE));
    const char *root = find_variable(environ, ROOT_PREFIX);
    environment_root_pid = root ? (pid_t)strtol(root + strlen(ROOT_PREFIX), nullptr, 10) : 0;
}

// Avoids setenv(), which calls the program's allocator, possibly before that is initialized.
static void set_variable(char *setting, const char *prefix)
{
    size_t count = count_variables(environ), new_count = 0;
    char **variables = kernel_allocate_pages((count + 2) * sizeof *variables);
    if (!variables)
        return;
    variables[new_count++] = setting;
    for (size_t i = 0; i < count; i++)
        if (!has_prefix(environ[i], prefix))
            variables[new_count++] = environ[i];
    environ = variables;
}

void environment_export_spool(bool attached)
{
    format_variable(spool_setting, SPOOL_PREFIX, attached ? spool_path : "");
    if (strcmp(find_variable(environ, SPOOL_PREFIX) ?: "", spool_setting) != 0)
        set_variable(spool_setting, SPOOL_PREFIX);
    if (spool_is_standalone_root) {
        snprintf(root_setting, sizeof root_setting, ROOT_PREFIX "%d", environment_root_pid = getpid());
        set_variable(root_setting, ROOT_PREFIX);
    }
}

static void remove_variable(const char *prefix)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (!has_prefix(*variable, prefix))
            *kept++ = *variable;
    *kept = nullptr;
}

void environment_remove_added_variables()
{
    const char *marker = find_variable(environ, ADDED_PREFIX);
    if (!marker)
        return;
    unsigned long added_mask = strtoul(marker + strlen(ADDED_PREFIX), nullptr, 10);
    for (size_t i = 0; i < COUNT_OF(inherited_variables); i++)
        if (added_mask & 1U << i)
            remove_variable(inherited_variables[i].prefix);
    remove_variable(ADDED_PREFIX);
}

// If LD_PRELOAD occurs more than once, the loader uses the last.
static const char *find_preload_variable(char *const *envp)
{
    const char *last = nullptr;
    for (; envp && *envp; envp++)
        if (has_prefix(*envp, PRELOAD_PREFIX))
            last = *envp;
    return last;
}

static bool is_recorder_missing(const char *preloaded)
{
    return !preloaded || !strstr(preloaded, preload_setting + strlen(PRELOAD_PREFIX));
}

// Returns the size in pointers of the copy of `envp`, or 0 if it lacks nothing. The copy holds the pointer array,
// followed by the extended LD_PRELOAD string.
static size_t get_copy_length(char *const *envp)
{
    const char *existing_preload = find_preload_variable(envp);
    if (!spool || (!is_recorder_missing(existing_preload) && find_variable(envp, SPOOL_PREFIX)))
        return 0;
    size_t preload_size = existing_preload ? strlen(existing_preload) + strlen(preload_setting) + 2 : 0;
    return count_variables(envp) + MAX_ADDED_VARIABLES + 1 + howmany(preload_size, sizeof *envp);
}

static char **copy_with_missing_variables(char *const *envp, char **copy)
{
    static char *const added_markers[] = {nullptr,          ADDED_PREFIX "1", ADDED_PREFIX "2", ADDED_PREFIX "3",
                                          ADDED_PREFIX "4", ADDED_PREFIX "5", ADDED_PREFIX "6", ADDED_PREFIX "7"};
    const char *existing_preload = find_preload_variable(envp);
    size_t count = count_variables(envp), added_mask = 0;
    for (size_t i = 0; i < count; i++) {
        copy[i] = envp[i];
        if (envp[i] == existing_preload && is_recorder_missing(existing_preload)) {
            copy[i] = (char *)(copy + count + MAX_ADDED_VARIABLES + 1);
            stpcpy(stpcpy(stpcpy(copy[i], preload_setting), ":"), existing_preload + strlen(PRELOAD_PREFIX));
        }
    }
    for (size_t i = 0; i < COUNT_OF(inherited_variables); i++) {
        if (*inherited_variables[i].setting && !find_variable(envp, inherited_variables[i].prefix)) {
            copy[count++] = inherited_variables[i].setting;
            added_mask |= 1U << i;
        }
    }
    copy[count] = added_markers[added_mask];
    copy[count + 1] = nullptr;
    return copy;
}

struct environment_buffer {
    char **pointers;
    size_t capacity;
};

// Never unmaps the previous buffer, which another thread's getenv() may be reading. Returns null on failure.
static char **reserve_buffer(struct environment_buffer *buffer, size_t length)
{
    if (length > buffer->capacity) {
        char **pointers = kernel_allocate_pages(2 * length * sizeof *pointers);
        *buffer = (struct environment_buffer){pointers, pointers ? 2 * length : 0};
    }
    return buffer->pointers;
}

size_t environment_get_buffer_length(char *const *envp)
{
    return CLAMP(get_copy_length(envp), 1, MAX_STACK_POINTERS);
}

// A mapped copy cannot be freed after a vfork child's exec, so the thread keeps it for its next call.
char *const *environment_add_missing_variables(char *const *envp, char **buffer, size_t count)
{
    static thread_local struct environment_buffer mapped;
    size_t length = get_copy_length(envp);
    if (length > count)
        buffer = reserve_buffer(&mapped, length);
    return length && buffer ? copy_with_missing_variables(envp, buffer) : envp;
}

static struct {
    pid_t lock_owner; // a pid, so that a forked child can tell that the owner does not exist
    pid_t user_pid;
    int user_count;
    bool is_active;
    char **original;
    size_t length;
    struct environment_buffer buffer; // two copies of `length` pointers; the second one detects changes to the first
} override;

static uint64_t lock_override()
{
    uint64_t signal_mask = kernel_block_signals();
    pid_t pid = getpid();
    while (__atomic_exchange_n(&override.lock_owner, pid, __ATOMIC_ACQUIRE) == pid)
        sched_yield();
    if (override.user_pid != pid) {
        override.user_pid = pid;
        override.user_count = 0;
    }
    return signal_mask;
}

static void unlock_override(uint64_t signal_mask)
{
    __atomic_store_n(&override.lock_owner, 0, __ATOMIC_RELEASE);
    kernel_restore_signals(signal_mask);
}

void environment_begin_override()
{
    PRESERVE_ERRNO;
    uint64_t signal_mask = lock_override();
    override.user_count++;
    size_t length = get_copy_length(environ);
    if (length && override.is_active) // the program has modified the active copy, and may still refer to it
        override.buffer = (struct environment_buffer){};
    char **copy = length ? reserve_buffer(&override.buffer, 2 * length) : nullptr;
    if (copy) {
        memcpy(copy + length, copy_with_missing_variables(environ, copy), length * sizeof *copy);
        override.is_active = true;
        override.original = environ;
        override.length = length;
        __atomic_store_n(&environ, copy, __ATOMIC_RELEASE);
    }
    unlock_override(signal_mask);
}

void environment_end_override()
{
    PRESERVE_ERRNO;
    uint64_t signal_mask = lock_override();
    if (--override.user_count <= 0 && override.is_active) {
        char **copy = override.buffer.pointers;
        override.is_active = false;
        if (environ == copy && !memcmp(copy, copy + override.length, override.length * sizeof *copy)) {
            environ = override.original;
        } else { // another thread has called setenv(), whose change must persist
            override.buffer = (struct environment_buffer){};
            environment_remove_added_variables();
        }
    }
    unlock_override(signal_mask);
}
