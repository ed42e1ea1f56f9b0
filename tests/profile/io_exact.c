// Cases for paths, offsets, locks and times that the recorder cannot take from a call's arguments.
#include "cases.h"

#include <aio.h>
#include <ftw.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>

constexpr int WRITER_COUNT = 4;
constexpr int RECORD_COUNT = 500;

static int shared_fd;

// Writer number N writes lines of N + 2 bytes, so the file itself shows each write's offset and size.
static void *write_records(void *writer_index)
{
    size_t size = (size_t)writer_index + 2;
    for (int i = 0; i < RECORD_COUNT; i++)
        assert_true(write(shared_fd, &"xxxxxxx\n"[8 - size], size) == (ssize_t)size);
    return nullptr;
}

static void fork_writers(bool reopens)
{
    pid_t pids[WRITER_COUNT];
    shared_fd = create_file("out");
    for (size_t i = 1; i < WRITER_COUNT; i++) {
        if ((pids[i] = fork()))
            continue;
        shared_fd = reopens ? open("out", O_WRONLY | O_APPEND) : shared_fd;
        write_records((void *)i);
        _exit(0);
    }
    FILE *stream = reopens ? fdopen(shared_fd, "a") : nullptr; // which sets O_APPEND
    assert_true(!reopens || stream);
    write_records(nullptr);
    if (stream)
        fclose(stream);
    for (int i = 1; i < WRITER_COUNT; i++)
        wait_for_child(pids[i]);
}

static void write_from_processes()
{
    fork_writers(false);
}

static void append_from_processes()
{
    fork_writers(true);
}

static void write_from_threads()
{
    pthread_t threads[WRITER_COUNT];
    shared_fd = create_file("out");
    for (size_t i = 0; i < WRITER_COUNT; i++)
        assert_true(!pthread_create(&threads[i], nullptr, write_records, (void *)i));
    for (int i = 0; i < WRITER_COUNT; i++)
        pthread_join(threads[i], nullptr);
}

static void append_with_every_call()
{
    int fd = open("out", O_WRONLY | O_CREAT | O_APPEND, 0644);
    FILE *stream = fopen("out", "a");
    assert_true(fd >= 0 && stream);
    for (int i = 0; i < 3; i++) {
        struct aiocb block = {.aio_fildes = fd, .aio_buf = "aio\n", .aio_nbytes = 4};
        assert_true(pwrite(fd, "pwrite\n", 7, 0) == 7 && fputs("stdio\n", stream) >= 0 && !fflush(stream));
        assert_true(!aio_write(&block) && !aio_suspend((const struct aiocb *[]){&block}, 1, nullptr));
        assert_true(aio_return(&block) == 4 && dprintf(fd, "dprintf\n") == 8);
    }
    fclose(stream);
}

static int lock_file(int fd, const char *kind)
{
    assert_true(fd >= 0);
    if (!strcmp(kind, "flock"))
        return flock(fd, LOCK_EX);
    if (!strcmp(kind, "lockf"))
        return lockf(fd, F_LOCK, 0);
    return fcntl(fd, strcmp(kind, "ofd") ? F_SETLKW : F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
}

static bool has_lock_waiter(ino_t inode)
{
    char line[256], pattern[32];
    snprintf(pattern, sizeof pattern, ":%lu ", inode);
    FILE *locks = fopen("/proc/locks", "r");
    assert_true(locks);
    bool found = false;
    while (fgets(line, sizeof line, locks))
        found |= strstr(line, "->") && strstr(line, pattern);
    fclose(locks);
    return found;
}

// A child is blocked for at least 50 ms on each kind of lock, on a file of that name.
static void wait_for_locks()
{
    for (const char *const *kind = (const char *[]){"fcntl", "ofd", "flock", "lockf", nullptr}; *kind; kind++) {
        struct stat status;
        int fd = create_file(*kind);
        assert_true(!lock_file(fd, *kind) && !fstat(fd, &status));
        pid_t pid = fork();
        if (!pid)
            _exit(close(fd) || lock_file(open(*kind, O_RDWR), *kind));
        while (!has_lock_waiter(status.st_ino))
            usleep(1000);
        usleep(50000);
        close(fd);
        wait_for_child(pid);
    }
}

// The pipe reuses the descriptor number of the closed stream.
static void read_mapped_stream()
{
    FILE *stream = fopen("in", "rm");
    int pipe_fds[2];
    char byte;
    assert_true(stream && fgetc(stream) == '1' && !fclose(stream) && !pipe(pipe_fds));
    assert_true(write(pipe_fds[1], "x", 1) == 1 && read(pipe_fds[0], &byte, 1) == 1);
}

// Writes "cwd" and "relative" in a directory whose path has more than 10,000 bytes.
static void write_in_deep_directory()
{
    char name[201] = "";
    memset(name, 'd', sizeof name - 1);
    for (int depth = 0; depth < 50; depth++)
        assert_true(!mkdir(name, 0755) && !chdir(name));
    write_zeros(create_file("cwd"), 1);
    write_zeros(openat(open_read_only("."), "relative", O_WRONLY | O_CREAT, 0644), 2);
}

static int read_visited_file(const char *path, const struct stat *, int type, struct FTW *position)
{
    char byte;
    return type == FTW_F && read(open_read_only(path + position->base), &byte, 1) != 1;
}

static void walk_with_chdir()
{
    close(open_read_only("in"));
    assert_true(!nftw("tree", read_visited_file, 8, FTW_CHDIR));
}

static void *write_synced_blocks(void *)
{
    for (int i = 0; i < 50; i++)
        assert_true(pwrite(shared_fd, "x", 1, 0) == 1 && !fdatasync(shared_fd));
    return nullptr;
}

static void sync_from_threads()
{
    pthread_t threads[16];
    shared_fd = create_file("out");
    for (int i = 0; i < 16; i++)
        assert_true(!pthread_create(&threads[i], nullptr, write_synced_blocks, nullptr));
    for (int i = 0; i < 16; i++)
        pthread_join(threads[i], nullptr);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(write_from_processes),    CASE(append_from_processes),
        CASE(write_from_threads),      CASE(append_with_every_call),
        CASE(wait_for_locks),          CASE(read_mapped_stream),
        CASE(write_in_deep_directory), CASE(walk_with_chdir),
        CASE(sync_from_threads),       {0},
    };
    return run_case(cases, argc > 1 ? argv[1] : nullptr);
}
