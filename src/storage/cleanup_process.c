#include "storage/cleanup_process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

// Spawns a shell, because fork() would share the pages that MPI has registered with a NIC. The script retries in case
// a terminating rank was still creating files.
static const char cleanup_script[] = "trap '' INT TERM HUP QUIT PIPE; exec 2>/dev/null; read -r line; "
                                     "for try in 1 2 3; do command -p rm -rf -- \"$1\" && exit; "
                                     "command -p sleep 1; done";

struct cleanup_process cleanup_start_process(const char *directory)
{
    struct cleanup_process process = {};
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return process;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe_fds[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID); // launchers kill process groups
    const char *const argv[] = {"sh", "-c", cleanup_script, "iohop-cleanup", directory, nullptr};
    if (posix_spawn(&process.pid, "/bin/sh", &actions, &attributes, (char *const *)argv, (char *const[]){nullptr}) == 0)
        process.pipe_fd = pipe_fds[1];
    else
        close(pipe_fds[1]);
    close(pipe_fds[0]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return process;
}

void cleanup_cancel_process(struct cleanup_process process)
{
    if (process.pid == 0)
        return;
    kill(process.pid, SIGKILL);
    waitpid(process.pid, nullptr, 0);
    close(process.pipe_fd);
}
