// A signal sent only to iohop must be forwarded to the command. One sent to the whole job (by a terminal, launcher or
// Slurm) has already reached it, and a duplicate might abort its checkpoint. The kernel does not distinguish the two,
// so an idle child process reports whether it received the signal too.
#pragma once

#include <sys/types.h>

struct signal_monitor {
    pid_t pid; // negative if it could not be started
    int socket;
};

// The monitored signals must be blocked. `command` is the tail of iohop's own argv.
struct signal_monitor signal_monitor_start_process(char *const *command);

bool signal_monitor_has_signal(const struct signal_monitor *monitor, int signal);
void signal_monitor_stop_process(struct signal_monitor *monitor);
