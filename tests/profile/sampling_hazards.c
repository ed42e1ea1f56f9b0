// Programs that a CPU timer's signal could harm. Each case runs for many timer intervals.
#include "cases.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

constexpr int CANARY = 0x5a;
constexpr int CANARY_BYTES = 16 << 10;
static char memory[2 * CANARY_BYTES];

static void run_busy_loop()
{
    for (volatile int i = 0; i < 40000000; i++)
        continue;
}

static void *run_busy_thread(void *)
{
    run_busy_loop();
    return nullptr;
}

static void run_in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    assert_true(!pthread_create(&thread, nullptr, routine, nullptr) && !pthread_join(thread, nullptr));
}

static void *run_coroutine(void *)
{
    memset(memory, CANARY, CANARY_BYTES);
    ucontext_t caller, coroutine;
    assert_true(!getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = memory + CANARY_BYTES, .ss_size = 512};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, run_busy_loop, 0);
    assert_true(!swapcontext(&caller, &coroutine));
    for (int i = 0; i < CANARY_BYTES; i++)
        assert_true(memory[i] == CANARY);
    return nullptr;
}

static void use_small_coroutine_stacks()
{
    run_coroutine(nullptr);
    run_in_thread(run_coroutine);
}

static void use_small_signal_stack()
{
    constexpr int KERNEL_MIN_STACK_BYTES = 2048; // x86-64 accepts it, although a frame may be larger
    stack_t old_stack, stack = {.ss_sp = memory, .ss_size = KERNEL_MIN_STACK_BYTES};
    assert_true(!sigaltstack(nullptr, &old_stack) && old_stack.ss_flags == SS_DISABLE);
    assert_true(!sigaltstack(&stack, nullptr) || errno == ENOMEM);
    run_busy_loop();
}

static void disable_signal_stack()
{
    stack_t old_stack, stack = {.ss_sp = memory, .ss_size = sizeof memory};
    assert_true(!sigaltstack(&stack, nullptr));
    assert_true(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &old_stack) && old_stack.ss_sp == memory);
    run_coroutine(nullptr);
}

static void *fork_busy_children(void *)
{
    pid_t pid = fork();
    if (!pid) {
        run_coroutine(nullptr);
        run_in_thread(run_busy_thread);
        _exit(0);
    }
    wait_for_child(pid);
    if (!(pid = vfork())) { // NOLINT(*vfork*,bugprone-unsafe-functions)
        execlp("true", "true", nullptr);
        _exit(1);
    }
    wait_for_child(pid);
    assert_true(!setuid(getuid())); // glibc signals every thread
    return run_busy_thread(nullptr);
}

static void fork_from_thread()
{
    run_in_thread(fork_busy_children);
}

#define KILL_ON_SYSCALL(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void install_seccomp_filter()
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                   KILL_ON_SYSCALL(rt_sigreturn),
                                   KILL_ON_SYSCALL(timer_create),
                                   KILL_ON_SYSCALL(timer_delete),
                                   KILL_ON_SYSCALL(shmctl),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    assert_true(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    run_busy_loop();
    run_in_thread(run_busy_thread);
    execlp("true", "true", nullptr);
    _exit(1);
}

int main(int, char **argv)
{
    static const struct test_case cases[] = {CASE(use_small_coroutine_stacks), CASE(use_small_signal_stack),
                                             CASE(disable_signal_stack),       CASE(fork_from_thread),
                                             CASE(install_seccomp_filter),     {}};
    return run_case(cases, argv[1]);
}
