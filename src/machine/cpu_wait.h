// Measures the time that runnable threads spend without a CPU, because of other threads or of a hypervisor.
#pragma once

// Cumulative seconds. A counter that the kernel lacks stays 0.
struct cpu_wait_counters {
    double wall;
    double run_queue;   // of this process's main thread
    double pressure;    // of any thread of the host, such as a FUSE server's or a kernel worker
    double busy, steal; // summed over the CPUs
};

struct cpu_wait_counters cpu_wait_read_counters();

// The fraction of the time since `start` that may have been lost in waiting for a CPU, from 0 to 1.
double cpu_wait_compute_fraction(const struct cpu_wait_counters *start);
