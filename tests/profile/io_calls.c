// Each case reads the file "in" or writes the file "out" through a different API.
#include "cases.h"

#include <dirent.h>
#include <locale.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <wchar.h>

static char data[5000];
// Volatile, because the compiler emits fortified calls only when it cannot prove that a call is safe.
static volatile size_t opaque_size = 700;
static volatile int opaque_read_flags = O_RDONLY;

static void use_read_write()
{
    int in = open("in", opaque_read_flags), out = creat("out", 0644);
    for (ssize_t size; (size = read(in, data, opaque_size)) > 0;)
        assert_true(write(out, data, size) == size);
    assert_true(pread(in, data, opaque_size, 11) > 0 && pwrite(out, data, 33, 5) > 0);
}

static void use_vectored_io()
{
    int in = openat(AT_FDCWD, "./in", opaque_read_flags), out = create_file("out");
    struct iovec vectors[] = {{data, 100}, {data + 100, 23}};
    assert_true(readv(in, vectors, 2) > 0 && preadv(in, vectors, 2, 9) > 0 && preadv2(in, vectors, 1, -1, 0) > 0);
    assert_true(writev(out, vectors, 2) > 0 && pwritev(out, vectors, 2, 9) > 0 && pwritev2(out, vectors, 1, 0, 0) > 0);
}

static void use_kernel_copies()
{
    int in = open_read_only("in"), out = create_file("out"), pipe_fds[2];
    off_t offset = 100;
    assert_true(copy_file_range(in, nullptr, out, nullptr, 3000, 0) > 0);
    assert_true(sendfile(out, in, &offset, 1234) > 0 && !pipe(pipe_fds));
    assert_true(splice(in, nullptr, pipe_fds[1], nullptr, 777, 0) > 0 &&
                splice(pipe_fds[0], nullptr, out, nullptr, 777, 0) > 0);
}

static void use_raw_syscalls()
{
    uint64_t open_how[3] = {O_RDONLY};
    long in = syscall(437 /* openat2 */, AT_FDCWD, "in", open_how, sizeof open_how);
    if (in < 0)
        in = syscall(SYS_openat, AT_FDCWD, "in", O_RDONLY);
    assert_true(syscall(SYS_read, in, data, 300) == 300 && !syscall(SYS_close, in));
    long out = syscall(SYS_openat, AT_FDCWD, "out", O_WRONLY | O_CREAT, 0644);
    assert_true(syscall(SYS_pwrite64, out, data, 200, 0L) == 200);
    write_zeros((int)out, 10);
}

static void use_stdio_streams()
{
    FILE *in = fopen("in", "r"), *out = fopen("out", "w");
    char *line = nullptr;
    size_t capacity = 0;
    assert_true(in && out && fgets(data, (int)opaque_size, in) && fread(data, 1, opaque_size, in) > 0);
    assert_true(fread_unlocked(data, 1, sizeof data, in) > 0 && getc_unlocked(in) != EOF);
    // NOLINTNEXTLINE(clang-analyzer-unix.Stream): "in" is longer than the reads above, so none fails or reaches EOF
    while (getline(&line, &capacity, in) > 0)
        assert_true(fputs_unlocked(line, out) >= 0 && fprintf(out, "%zu", capacity) > 0);
    assert_true(!fseek(out, 10, SEEK_SET) && putc_unlocked('x', out) != EOF && !fclose(in) && !fclose(out));
    free(line);
}

static void leave_stream_open()
{
    FILE *out = fopen("out", "a");
    // NOLINTNEXTLINE(clang-analyzer-unix.Stream): the case tests a stream that is open at exit
    assert_true(out && fputs("flushed only at exit", out) >= 0);
}

static void use_dprintf()
{
    int out = create_file("out");
    assert_true(dprintf(out, "%s %d\n", "number", out) > 0 && dprintf(out, "%9000d", out) == 9000);
    write_zeros(out, 10);
}

static void use_wide_stream()
{
    FILE *out = fopen("out", "w");
    assert_true(out && fwprintf(out, L"%ls %d\n", L"wide", 1) > 0 && !fclose(out));
}

static void reopen_streams()
{
    assert_true(printf("not written to a file") > 0 && freopen("out", "w", stdout) && puts("to out") >= 0);
    assert_true(freopen("out2", "w", stdout) && puts("to out2") >= 0);
    FILE *in = fdopen(open_read_only("in"), "r");
    assert_true(in && fgets(data, 10, in)); // NOLINT(clang-analyzer-unix.Stream): left open until exit
}

// The pipe's descriptor number is reused for a file.
static void use_popen_stream()
{
    FILE *pipe = popen("cat in", "r"); // NOLINT(bugprone-command-processor): popen is the call under test
    assert_true(pipe);
    while (fread(data, 1, sizeof data, pipe) > 0)
        ;
    assert_true(!pclose(pipe));
    FILE *unnamed = tmpfile();
    assert_true(unnamed && !fclose(unnamed));
    write_zeros(create_file("out"), 10);
}

static void duplicate_descriptors()
{
    int out = create_file("out"), copy = dup(out), high = fcntl(out, F_DUPFD, 500);
    assert_true(copy >= 0 && high >= 0);
    write_zeros(copy, 10);
    write_zeros(high, 20);
    assert_true(dup2(create_file("out2"), copy) == copy && dup3(copy, 600, O_CLOEXEC) == 600 && !close(out));
    write_zeros(copy, 40);
    write_zeros(600, 80);
}

static void reuse_descriptor_numbers()
{
    int pipe_fds[2], out = create_file("out");
    write_zeros(out, 10);
    assert_true(!close(out) && !pipe(pipe_fds));
    write_zeros(pipe_fds[1], 1000);
    assert_true(read(pipe_fds[0], data, 1000) == 1000 && !close(pipe_fds[0]) && !close(pipe_fds[1]));
    DIR *directory = opendir(".");
    assert_true(directory && readdir(directory) && !closedir(directory));
    write_zeros(create_file("out2"), 20);
}

static void resolve_relative_paths()
{
    assert_true(!mkdir("a", 0755) && !mkdir("a/b", 0755) && !symlink("a/b", "link"));
    int directory_fd = open_read_only("a"), initial_directory_fd = open_read_only(".");
    write_zeros(openat(directory_fd, "b//../one", O_WRONLY | O_CREAT, 0644), 10);
    write_zeros(create_file("link/../two"), 20);
    assert_true(!chdir("a/b"));
    write_zeros(create_file("three"), 30);
    assert_true(!fchdir(initial_directory_fd));
    write_zeros(create_file("three"), 40);
}

static void *write_small_blocks(void *fd)
{
    for (int i = 0; i < 100; i++)
        write_zeros(*(int *)fd, 7);
    return nullptr;
}

static void write_from_threads()
{
    int out = create_file("out");
    for (int round = 0; round < 3; round++) {
        pthread_t workers[4];
        for (int i = 0; i < 4; i++)
            assert_true(!pthread_create(&workers[i], nullptr, write_small_blocks, &out));
        for (int i = 0; i < 4; i++)
            pthread_join(workers[i], nullptr);
    }
}

static void write_after_fork()
{
    int out = create_file("out");
    write_zeros(out, 1);
    pid_t pid = fork();
    write_zeros(out, pid ? 10 : 100);
    if (!pid)
        _exit(0);
    wait_for_child(pid);
    // A raw clone bypasses glibc's atfork handlers.
    pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L);
    write_zeros(out, pid ? 1000 : 10000);
    if (!pid)
        _exit(0);
    wait_for_child(pid);
}

// The child's changes to its descriptors must not affect the recorder's view of the parent's.
static void write_after_vfork()
{
    int out = create_file("out"), other = create_file("out2");
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
    pid_t pid = vfork(); // NOLINT(bugprone-unsafe-functions): vfork is the call under test
    if (!pid) {
        dup2(other, out);
        dup2(other, STDOUT_FILENO);
        close(other);
        write_zeros(out, 5);
        execlp("head", "head", "-c", "100", "in", nullptr);
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
    wait_for_child(pid);
    write_zeros(out, 10);
    write_zeros(other, 20);
}

static void spawn_without_environment()
{
    pid_t pid;
    assert_true(
        !posix_spawn(&pid, "/bin/cp", nullptr, nullptr, (char *[]){"cp", "in", "out", nullptr}, (char *[]){nullptr}));
    wait_for_child(pid);
}

static void write_across_exec()
{
    int out = create_file("out");
    write_zeros(out, 10);
    assert_true(execl("missing", "missing", nullptr) < 0 && dup2(out, STDOUT_FILENO) >= 0);
    execle("/bin/cat", "cat", "in", nullptr, environ);
    assert_true(!"exec");
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(use_read_write),
        CASE(use_vectored_io),
        CASE(use_kernel_copies),
        CASE(use_raw_syscalls),
        CASE(use_stdio_streams),
        CASE(leave_stream_open),
        CASE(use_wide_stream),
        CASE(reopen_streams),
        CASE(use_popen_stream),
        CASE(duplicate_descriptors),
        CASE(reuse_descriptor_numbers),
        CASE(resolve_relative_paths),
        CASE(write_from_threads),
        CASE(write_after_fork),
        CASE(write_after_vfork),
        CASE(spawn_without_environment),
        CASE(write_across_exec),
        CASE(use_dprintf),
        {0},
    };
    return run_case(cases, argc > 1 ? argv[1] : nullptr);
}
