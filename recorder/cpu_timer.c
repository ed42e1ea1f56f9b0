// The timers use glibc's cancellation signal, which programs can neither block, await nor handle through it, and which
// its own handler ignores unless tgkill() sent it. The kernel raises a thread's CPU timer on return to user mode, so no
// system call is interrupted. The handler only copies memory: unwinding is left to the sampler.
#include "cpu_timer.h"

#include "kernel.h"
#include "profile/sampler/cpu_ring.h"
#include "signal_stack.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <ucontext.h>

constexpr int TIMER_SIGNAL = __SIGRTMIN;
constexpr int MAX_STARTING_THREADS = 1024;
constexpr rlim_t MIN_SIGPENDING_LIMIT = 1024;    // each timer takes one of the user's queued signals from the program
constexpr size_t MAX_MAIN_STACK_BYTES = 8 << 20; // the kernel keeps at least this much below it unmapped

struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)();
    uint64_t mask;
};

[[gnu::weak]] extern char _PyRuntime[]; // NOLINT(*reserved-identifier,cert-dcl*): defined in a Python interpreter
extern void *__libc_stack_end;

static struct cpu_ring *ring;
static bool starts_timers;
static struct kernel_sigaction libc_action;
static pthread_key_t exit_key;
static thread_local struct {
    bool has_timer;
    int timer_id, pid, tid;
    uint32_t skipped_count;
    uintptr_t stack_top;
    size_t stack_size;
} current;

static void store_registers(struct cpu_slot *slot, const mcontext_t *machine)
{
#ifdef __x86_64__
    const greg_t *values = machine->gregs;
    slot->registers = (struct stack_registers){values[REG_RIP], values[REG_RSP], values[REG_RBP]};
    slot->after_syscall = values[REG_RCX] == values[REG_RIP]; // the instruction saves its return address there
    slot->arguments[0] = values[REG_RDI];
    slot->arguments[1] = values[REG_RSI];
#else
    constexpr uint32_t SVC_INSTRUCTION = 0xd4000001;
    slot->registers = (struct stack_registers){machine->pc, machine->sp, machine->regs[29], machine->regs[30]};
    slot->after_syscall = machine->pc % 4096 && ((const uint32_t *)machine->pc)[-1] == SVC_INSTRUCTION;
    slot->arguments[0] = UINT32_MAX; // overwritten by the result
#endif
}

static void handle_timer_signal(int signal_number, siginfo_t *signal, void *context)
{
    if (signal->si_code != SI_TIMER) {
        if (libc_action.flags & SA_SIGINFO)
            libc_action.handler(signal_number, signal, context);
        return;
    }
    if (++current.skipped_count < __atomic_load_n(&ring->stride, __ATOMIC_RELAXED))
        return;
    current.skipped_count = 0;
    for (int i = 0; i < CPU_RING_SLOT_COUNT; i++) {
        if (!__sync_bool_compare_and_swap(&ring->states[i], SLOT_FREE, SLOT_WRITING))
            continue;
        struct cpu_slot *slot = &ring->slots[i];
        slot->pid = current.pid;
        slot->tid = current.tid;
        store_registers(slot, &((const ucontext_t *)context)->uc_mcontext);
        // The extent of any other stack, such as a coroutine's, is not known.
        size_t used_size = current.stack_top - slot->registers.sp;
        slot->stack_size = used_size <= current.stack_size ? MIN(used_size, sizeof slot->stack) : 0;
        // memcpy() may be a sanitizer's, which would report the stack's red zones.
        for (size_t word = 0; word < slot->stack_size / sizeof(uint64_t); word++)
            ((uint64_t *)slot->stack)[word] = ((const volatile uint64_t *)slot->registers.sp)[word];
        __atomic_store_n(&ring->states[i], SLOT_READY, __ATOMIC_RELEASE);
        if (_PyRuntime) {
            PRESERVE_ERRNO;
            __atomic_fetch_add(&ring->wake_count, 1, __ATOMIC_RELEASE);
            RAW_SYSCALL(futex, &ring->wake_count, FUTEX_WAKE, 1);
        }
        return;
    }
}

static void start_thread_timer()
{
    current.pid = (int)RAW_SYSCALL(getpid);
    current.tid = (int)RAW_SYSCALL(gettid);
    struct sigevent event = {
        .sigev_signo = TIMER_SIGNAL, .sigev_notify = SIGEV_THREAD_ID, ._sigev_un._tid = current.tid};
    struct itimerspec interval = {{0, CPU_TIMER_INTERVAL_NS}, {0, CPU_TIMER_INTERVAL_NS}};
    current.has_timer =
        signal_stack_ensure_usable() && !RAW_SYSCALL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &current.timer_id);
    if (current.has_timer)
        RAW_SYSCALL(timer_settime, current.timer_id, 0, &interval, nullptr);
}

// The child of a vfork() or a raw clone() has its parent's variables, but not its timer.
static bool owns_thread_timer()
{
    return current.has_timer && current.tid == RAW_SYSCALL(gettid);
}

static void delete_thread_timer()
{
    if (!owns_thread_timer())
        return;
    current.has_timer = false;
    RAW_SYSCALL(timer_delete, current.timer_id);
}

static void release_thread_resources(void *)
{
    if (!starts_timers) // a seccomp filter may forbid the calls below
        return;
    PRESERVE_ERRNO;
    delete_thread_timer();
    signal_stack_release();
}

// x86-64 needs a trampoline for the return from a handler. Unwinders recognize it by these exact instructions.
#ifdef __x86_64__
void return_from_signal();
__asm__(".text\nnop\n.local return_from_signal\nreturn_from_signal: movq $15, %rax\nsyscall");
constexpr unsigned long RESTORER_FLAG = 0x04000000;
#else
constexpr nullptr_t return_from_signal = nullptr;
constexpr unsigned long RESTORER_FLAG = 0;
#endif

// Keeps glibc's handler, if there is one, for the signals that cancel a thread.
static bool install_signal_handler()
{
    struct kernel_sigaction installed,
        action = {handle_timer_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG, return_from_signal};
    if (RAW_SYSCALL(rt_sigaction, TIMER_SIGNAL, nullptr, &installed, sizeof action.mask))
        return false;
    if (installed.handler == handle_timer_signal)
        return true;
    libc_action = installed;
    return !RAW_SYSCALL(rt_sigaction, TIMER_SIGNAL, &action, nullptr, sizeof action.mask);
}

static struct cpu_ring *attach_cpu_ring(int id)
{
    struct shmid_ds segment;
    struct stat status;
    if (RAW_SYSCALL(shmctl, id, IPC_STAT, &segment) || segment.shm_segsz != sizeof *ring ||
        RAW_SYSCALL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0))
        return nullptr;
    struct cpu_ring *attached = (void *)RAW_SYSCALL(shmat, id, nullptr, 0);
    if (attached == (void *)-1)
        return nullptr;
    if (attached->magic == CPU_RING_MAGIC && attached->pid_namespace == status.st_ino)
        return attached;
    RAW_SYSCALL(shmdt, attached);
    return nullptr;
}

void cpu_timer_start_process()
{
    PRESERVE_ERRNO;
    const char *ring_id = getenv(CPU_RING_VARIABLE);
    struct rlimit limit;
    if (!ring_id || *ring_id == '-' || getrlimit(RLIMIT_SIGPENDING, &limit) || limit.rlim_cur < MIN_SIGPENDING_LIMIT)
        return;
    // glibc stores the values of the first 32 keys in the thread descriptor, and calls malloc for the others.
    if (pthread_key_create(&exit_key, release_thread_resources) || exit_key >= 32)
        return;
    ring = attach_cpu_ring((int)strtol(ring_id, nullptr, 10));
    if (!ring || !install_signal_handler())
        return;
    starts_timers = true;
    current.stack_top = (uintptr_t)__libc_stack_end;
    current.stack_size = MAX_MAIN_STACK_BYTES;
    start_thread_timer();
}

void cpu_timer_restart_after_fork()
{
    PRESERVE_ERRNO;
    current.has_timer = false;
    if (starts_timers)
        start_thread_timer();
}

void cpu_timer_stop_for_seccomp()
{
    PRESERVE_ERRNO;
    delete_thread_timer();
    starts_timers = false;
    char *ring_id = getenv(CPU_RING_VARIABLE);
    if (ring_id && *ring_id)
        *ring_id = '-'; // in place, because setenv() allocates
}

WRAP(int, sigaltstack, const stack_t *stack, stack_t *old_stack)
{
    int result = NEXT(sigaltstack)(stack, old_stack);
    PRESERVE_ERRNO;
    if (!result && old_stack)
        signal_stack_hide_own(old_stack);
    if (!result && stack && owns_thread_timer() && !signal_stack_ensure_usable())
        delete_thread_timer();
    return result;
}

// Since glibc 2.34, the first call installs glibc's handler, which would discard all later samples.
WRAP(int, pthread_cancel, pthread_t thread)
{
    int error = NEXT(pthread_cancel)(thread);
    PRESERVE_ERRNO;
    if (starts_timers)
        install_signal_handler();
    return error;
}

static struct thread_start {
    void *(*routine)(void *); // null in a free element
    void *argument;
    size_t stack_size;
} thread_starts[MAX_STARTING_THREADS];

static void *start_sampled_thread(void *element)
{
    struct thread_start *start = element, copy = *start;
    __atomic_store_n(&start->routine, nullptr, __ATOMIC_RELEASE);
    current.stack_top = (uintptr_t)__builtin_frame_address(0);
    // The thread's descriptor and TLS take an unknown part of its stack, so only half is certain to lie below.
    current.stack_size = copy.stack_size / 2;
    start_thread_timer();
    pthread_setspecific(exit_key, &current);
    errno = 0;
    return copy.routine(copy.argument);
}

static size_t get_stack_size(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    size_t size = 0;
    pthread_attr_getstacksize(attributes ?: &defaults, &size);
    return size;
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
{
    for (struct thread_start *start = thread_starts; starts_timers && start < thread_starts + MAX_STARTING_THREADS;
         start++) {
        if (!__sync_bool_compare_and_swap(&start->routine, nullptr, routine))
            continue;
        start->argument = argument;
        start->stack_size = get_stack_size(attributes);
        int error = NEXT(pthread_create)(thread, attributes, start_sampled_thread, start);
        if (error)
            __atomic_store_n(&start->routine, nullptr, __ATOMIC_RELEASE);
        return error;
    }
    return NEXT(pthread_create)(thread, attributes, routine, argument);
}
