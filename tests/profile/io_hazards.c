// Each case exercises behavior that the recorder could break, prints what it observes, and writes exactly 1000 bytes
// to the file "out".
#include "cases.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

static void write_output_file()
{
    write_zeros(create_file("out"), 1000);
}

// Uses enough distinct paths to make the spool grow several times.
static void look_up_missing_files()
{
    char name[32];
    for (int i = 0; i < 2000; i++) {
        snprintf(name, sizeof name, "missing%d", i);
        assert_true(access(name, F_OK) < 0 && errno == ENOENT);
    }
}

static void list_open_descriptors()
{
    write_output_file();
    look_up_missing_files();
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("%d is open\n", fd);
}

static void close_all_descriptors()
{
    for (int fd = 0; fd < 4096; fd++)
        close(fd);
    assert_true(create_file("out") == 0);
    look_up_missing_files();
    write_zeros(0, 1000);
    assert_true(create_file("out2") == 1);
}

static void print_errno_values()
{
    char *volatile invalid_pointer = (char *)1;
    errno = EDOM;
    write_output_file();
    printf("after success: %d\n", errno);
    printf("%d %m\n", open("missing", O_RDONLY));
    printf("%d %m\n", open(invalid_pointer, O_RDONLY));
    printf("%d %m\n", stat(invalid_pointer, &(struct stat){}));
    printf("%d %m\n", openat(777, "relative", O_RDONLY));
    printf("%zd %m\n", read(777, &(char){}, 1));
    printf("%zd %m\n", write(open_read_only("out"), "", 1));
    printf("%d %m\n", close(-1));
    assert_true(!dlopen("missing.so", RTLD_NOW) && !fsync(open_read_only("out")));
    puts(dlerror());
}

static void print_signal_state()
{
    sigset_t mask;
    write_output_file();
    look_up_missing_files();
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    for (int signal_number = 1; signal_number < 32; signal_number++) {
        struct sigaction action;
        sigaction(signal_number, nullptr, &action);
        printf("%d %d %d\n", signal_number, sigismember(&mask, signal_number), action.sa_handler == SIG_DFL);
    }
    printf("%d %m\n", wait(nullptr));
}

static int out_fd;
static volatile sig_atomic_t handled_count;

static void handle_timer_signal(int)
{
    int saved_errno = errno;
    if (handled_count < 1000) {
        int fd = open("out", O_WRONLY | O_APPEND);
        write_zeros(fd, 1);
        close(fd);
        handled_count++;
    }
    errno = saved_errno;
}

// The loop spends most of its user time in the recorder, so many signals interrupt it there.
static void write_in_signal_handler()
{
    static char stack[32 << 10];
    close(create_file("out"));
    assert_true(!sigaltstack(&(stack_t){stack, 0, sizeof stack}, nullptr));
    assert_true(!sigaction(
        SIGALRM, &(struct sigaction){.sa_handler = handle_timer_signal, .sa_flags = SA_ONSTACK | SA_RESTART}, nullptr));
    assert_true(!setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, nullptr));
    for (int zero = open_read_only("/dev/zero"); handled_count < 1000;)
        assert_true(read(zero, &(char){}, 1) == 1);
}

static atomic_bool stopping;

static void *open_and_close_until_stopped(void *unused)
{
    while (!stopping) {
        FILE *file = fopen("/dev/zero", "r");
        assert_true(file && getc(file) == 0 && !fclose(file));
    }
    return unused;
}

static void fork_while_threaded()
{
    pthread_t threads[2];
    out_fd = create_file("out");
    for (int i = 0; i < 2; i++)
        assert_true(!pthread_create(&threads[i], nullptr, open_and_close_until_stopped, nullptr));
    for (int i = 0; i < 20; i++) {
        pid_t pid = fork();
        if (!pid) {
            write_zeros(out_fd, 50);
            _exit(0);
        }
        wait_for_child(pid);
    }
    stopping = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], nullptr);
}

static void write_on_cancel(void *)
{
    write_zeros(out_fd, 50);
}

static void *read_until_canceled(void *stream)
{
    pthread_cleanup_push(write_on_cancel, nullptr);
    for (;;)
        assert_true(stream ? fread((char[8192]){}, 8192, 1, stream) : read(out_fd, &(char){}, 1) >= 0);
    pthread_cleanup_pop(0);
}

static void cancel_threads()
{
    out_fd = create_file("out");
    FILE *stream = fopen("/dev/zero", "r");
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        void *result;
        assert_true(!pthread_create(&thread, nullptr, read_until_canceled, i % 2 ? stream : nullptr));
        usleep(i * 50);
        assert_true(!pthread_cancel(thread) && !pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    }
}

static void exhaust_descriptors()
{
    write_output_file();
    assert_true(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}));
    int open_count = 0;
    while (open("out", O_RDONLY) >= 0)
        open_count++;
    printf("%d, then %m\n", open_count);
}

[[gnu::constructor]] static void write_before_main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "write_outside_main"))
        write_zeros(out_fd = create_file("out"), 300);
}

static bool is_destructor_enabled;

[[gnu::destructor]] static void write_after_main()
{
    if (is_destructor_enabled)
        write_zeros(out_fd, 700);
}

static void write_outside_main()
{
    is_destructor_enabled = true;
}

static void raise_sigkill()
{
    write_output_file();
    raise(SIGKILL);
}

static void raise_sigterm()
{
    write_output_file();
    raise(SIGTERM);
}

static void raise_sigsegv()
{
    assert_true(!setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    write_output_file();
    raise(SIGSEGV);
}

static void exit_without_flush()
{
    write_output_file();
    printf("never flushed");
    _exit(7);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(list_open_descriptors),   CASE(close_all_descriptors),
        CASE(print_errno_values),      CASE(print_signal_state),
        CASE(write_in_signal_handler), CASE(fork_while_threaded),
        CASE(cancel_threads),          CASE(exhaust_descriptors),
        CASE(write_outside_main),      CASE(raise_sigkill),
        CASE(raise_sigterm),           CASE(raise_sigsegv),
        CASE(exit_without_flush),      {0},
    };
    return run_case(cases, argc > 1 ? argv[1] : nullptr);
}
