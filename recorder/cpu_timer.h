// Gives the sampler the registers and stack of each thread as it uses CPU time.
#pragma once

// Call in a new program or a fork's child, on its only thread.
void cpu_timer_start_process();
void cpu_timer_restart_after_fork();

// Call before the program installs a seccomp filter, which may kill it for the timers' system calls. Stops the calling
// thread's timer; threads and programs that start later get none.
void cpu_timer_stop_for_seccomp();
