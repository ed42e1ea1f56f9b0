// What a thread that is in a system call is doing.
#pragma once

#include "profile/sampler/sample_set.h"

#include <sys/types.h>

constexpr int SYSCALL_ARGUMENT_COUNT = 6;

// Sets the state, call and path of `sample`, for a thread that is blocked in system call `number`.
void syscall_describe_blocked(pid_t pid, long number, const uint64_t *arguments, struct sample_set *set,
                              struct thread_sample *sample);

// A CPU sample shows a call's first two arguments but not its number. This guesses the path while it can be read.
uint32_t syscall_guess_path(pid_t pid, const uint64_t *arguments, struct sample_set *set);

// Once frames are named, makes such a sample a file call if the C library's function is one, or drops its path.
void syscall_describe_running(const struct sample_set *set, struct thread_sample *sample);
