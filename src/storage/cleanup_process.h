// A child process that removes a scratch directory after this process dies. It is needed because a launcher sends
// SIGKILL to the remaining ranks when one rank dies.
#pragma once

#include <sys/types.h>

struct cleanup_process {
    pid_t pid;   // 0 if the spawn failed; a later run then removes the directory
    int pipe_fd; // write end of a pipe; the child starts the removal when it closes
};

struct cleanup_process cleanup_start_process(const char *directory);

// Terminates `process.pid` without removing the scratch directory.
void cleanup_cancel_process(struct cleanup_process process);
