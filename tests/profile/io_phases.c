// Programs for the sampler's tests. `io-phases MODE` fails if it notices that it is being sampled.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s: %m\n", #condition), exit(1)))

static double get_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

[[gnu::noinline]] static void use_cpu_time(double seconds)
{
    for (double end = get_seconds(CLOCK_THREAD_CPUTIME_ID) + seconds; get_seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

[[gnu::noinline]] static void format_numbers(double seconds)
{
    FILE *file = fopen("numbers", "w");
    CHECK(file);
    for (double end = get_seconds(CLOCK_THREAD_CPUTIME_ID) + seconds; get_seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 1000; i++)
            fprintf(file, "%.30g\n", i / 7e200);
    fclose(file);
}

static void *run_formatting_thread(void *)
{
    format_numbers(0.4);
    return nullptr;
}

// Prints the wall time of each phase, by its category in the time breakdown.
static void run_timed_phases(bool formats_in_thread)
{
    double start = get_seconds(CLOCK_MONOTONIC);
    use_cpu_time(0.4);
    double computed = get_seconds(CLOCK_MONOTONIC);
    pthread_t thread;
    if (formats_in_thread)
        CHECK(!pthread_create(&thread, nullptr, run_formatting_thread, nullptr) && !pthread_join(thread, nullptr));
    else
        format_numbers(0.4);
    double formatted = get_seconds(CLOCK_MONOTONIC);
    usleep(400000);
    printf("{compute: %f, io_library: %f, other_wait: %f}\n", computed - start, formatted - computed,
           get_seconds(CLOCK_MONOTONIC) - formatted);
}

// The formatting is hidden behind the sleep.
static void run_hidden_worker()
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, nullptr, run_formatting_thread, nullptr));
    while (pthread_tryjoin_np(thread, nullptr))
        usleep(100000);
}

static void fail_on_signal(int)
{
    _exit(2);
}

// poll() and a large read of /dev/zero return early after any handled signal, even with SA_RESTART.
static void make_interruptible_calls()
{
    for (int signal_number = 1; signal_number <= SIGRTMAX; signal_number++)
        signal(signal_number, fail_on_signal);
    static char buffer[4 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    for (double end = get_seconds(CLOCK_THREAD_CPUTIME_ID) + 0.4; get_seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer &&
              !ppoll(nullptr, 0, &(struct timespec){0, 1000}, nullptr));
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, nullptr);
    use_cpu_time(0.1);
    CHECK(sigtimedwait(&all_signals, nullptr, &(struct timespec){}) < 0 && errno == EAGAIN);
}

static void *spin_until_cancelled(void *)
{
    for (;;) {
        use_cpu_time(0.03);
        pause();
    }
    return nullptr;
}

static void run_coroutine_body()
{
    use_cpu_time(0.1);
}

// The sampler shares its signal with pthread_cancel(), and must not read past the end of a coroutine's stack.
static void use_unusual_threads()
{
    constexpr size_t STACK_SIZE = 32 << 10;
    char *stack = mmap(nullptr, 2 * STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t caller, coroutine;
    CHECK(!mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE) && !getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, run_coroutine_body, 0);
    CHECK(!swapcontext(&caller, &coroutine));
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        void *result;
        CHECK(!pthread_create(&thread, nullptr, spin_until_cancelled, nullptr));
        use_cpu_time(0.05);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    }
}

// Prints the time spent in the reads.
[[gnu::noinline]] static void read_whole_file(const char *path)
{
    static char buffer[256 << 10];
    int fd = open(path, O_RDONLY);
    double start = get_seconds(CLOCK_MONOTONIC);
    while (read(fd, buffer, sizeof buffer) > 0)
        continue;
    printf("%f\n", get_seconds(CLOCK_MONOTONIC) - start);
    usleep(200000);
}

[[gnu::noinline]] static void touch_mapped_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    CHECK(fd >= 0);
    off_t size = lseek(fd, 0, SEEK_END);
    const volatile char *data = mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
    double start = get_seconds(CLOCK_MONOTONIC);
    for (off_t offset = 0; offset < size; offset += 4096)
        (void)data[offset];
    printf("%f\n", get_seconds(CLOCK_MONOTONIC) - start);
    usleep(500000);
}

static void *wait_forever(void *)
{
    pause();
    return nullptr;
}

// For bench/profile.sh: a fixed amount of work beside idle threads.
static void compute_beside_threads(long thread_count)
{
    for (long i = 1; i < thread_count; i++)
        CHECK(!pthread_create(&(pthread_t){}, nullptr, wait_forever, nullptr));
    use_cpu_time(5);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (!strcmp(argv[1], "timed"))
        run_timed_phases(argc > 2);
    else if (!strcmp(argv[1], "hidden"))
        run_hidden_worker();
    else if (!strcmp(argv[1], "interruptible"))
        make_interruptible_calls();
    else if (!strcmp(argv[1], "unusual"))
        use_unusual_threads();
    else if (argc > 2 && !strcmp(argv[1], "read"))
        read_whole_file(argv[2]);
    else if (argc > 2 && !strcmp(argv[1], "map"))
        touch_mapped_file(argv[2]);
    else if (argc > 2 && !strcmp(argv[1], "threads"))
        compute_beside_threads(strtol(argv[2], nullptr, 10));
    else
        return 2;
}
