// The environment variables that propagate recording to child processes.
#pragma once

#include <sys/types.h>

// Saves the inherited variables before the program can modify them.
void environment_save_variables();

// Sets IOHOP_SPOOL for child processes: the spool's path if `attached`, otherwise empty.
void environment_export_spool(bool attached);

// Removes the variables that environment_add_missing_variables() added, so the program sees what its parent passed.
void environment_remove_added_variables();

// The pid of the process that created the spool under a standalone LD_PRELOAD, or 0.
extern pid_t environment_root_pid;

// Makes `environ` include the recorder's variables until the matching environment_end_override(), for C library
// functions that start a shell without calling an interposable exec function. Calls may overlap in several threads.
void environment_begin_override();
void environment_end_override();

// The number of pointers that environment_add_missing_variables() needs in `buffer`, which is on the stack.
size_t environment_get_buffer_length(char *const *envp);

// Returns `envp`, or a copy with the recorder's variables restored if the program removed them.
char *const *environment_add_missing_variables(char *const *envp, char **buffer, size_t count);
