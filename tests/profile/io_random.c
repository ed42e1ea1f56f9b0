// `io-random SEED COUNT` performs COUNT random file operations below the working directory. Failures are part of the
// sequence. A parent waits for its child, so strace records all operations in their true order.
#include "cases.h"

#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>

constexpr int FIRST_FD = 20;
constexpr int FD_COUNT = 6;

static uint64_t random_state;
static char data[4096];

static int pick_number(int bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int)((random_state >> 33) % bound);
}

static const char *pick_directory()
{
    static const char *const names[] = {"d", "e", "d/e", "e/d"};
    return names[pick_number(4)];
}

static const char *pick_file()
{
    static const char *const names[] = {"a", "b", "c", "./a", "d/a", "d/b", "e/a", "d/e/a"};
    return names[pick_number(8)];
}

static void open_file(int fd)
{
    static const int flags[] = {0, O_CREAT, O_CREAT, O_CREAT | O_APPEND, O_CREAT | O_APPEND};
    int opened_fd = openat(AT_FDCWD, pick_file(), O_RDWR | flags[pick_number(5)], 0644);
    assert_true(opened_fd < 0 || (dup2(opened_fd, fd) == fd && !close(opened_fd)));
}

static long transfer_data(int fd)
{
    struct iovec buffer = {data, 1 + pick_number(sizeof data)};
    off_t offset = pick_number(10000);
    switch (pick_number(8)) {
    case 0:
        return read(fd, data, buffer.iov_len);
    case 1:
        return pread(fd, data, buffer.iov_len, offset);
    case 2:
        return pwrite(fd, data, buffer.iov_len, offset);
    case 3:
        return pwritev2(fd, &buffer, 1, offset % 2 ? offset : -1, RWF_APPEND);
    case 4:
        return lseek(fd, offset, SEEK_SET);
    default:
        return write(fd, data, buffer.iov_len);
    }
}

static void change_name(int root_fd)
{
    int choice = pick_number(10);
    const char *old_path = choice < 6 ? pick_file() : pick_directory();
    const char *new_path = choice < 6 ? pick_file() : pick_directory();
    if (choice == 0)
        unlinkat(AT_FDCWD, old_path, 0);
    else if (choice == 6)
        mkdirat(AT_FDCWD, old_path, 0755);
    else if (choice == 7)
        assert_true(!chdir(old_path) || !fchdir(root_fd));
    else // the old path is resolved from the root, so the working directory may move too
        renameat2(choice % 2 ? root_fd : AT_FDCWD, old_path, choice % 2 ? root_fd : AT_FDCWD, new_path,
                  pick_number(5) ? 0 : RENAME_EXCHANGE);
}

static void exec_self(int count)
{
    struct stat status;
    for (int fd = FIRST_FD; fd < FIRST_FD + FD_COUNT; fd++)
        if (!fstat(fd, &status) && !status.st_nlink)
            close(fd); // the new program could not find the directory of a deleted file
    char seed_text[16], count_text[16];
    snprintf(seed_text, sizeof seed_text, "%d", pick_number(1 << 30));
    snprintf(count_text, sizeof count_text, "%d", count);
    assert_true(execl("/proc/self/exe", "io-random", seed_text, count_text, nullptr) == 0);
}

static void run_operations(int root_fd, int count);

// The child exits, is killed, or executes this program again.
static void run_child(int root_fd, int count)
{
    int ending = pick_number(3);
    pid_t pid = fork();
    if (pid) {
        assert_true(pid > 0 && waitpid(pid, nullptr, 0) == pid);
        random_state += 1;
        return;
    }
    run_operations(root_fd, count);
    if (ending == 0)
        exec_self(count);
    if (ending == 1)
        raise(SIGKILL);
    _exit(0);
}

static void run_operations(int root_fd, int count)
{
    for (int i = 0; i < count; i++) {
        int fd = FIRST_FD + pick_number(FD_COUNT), choice = pick_number(100);
        if (choice < 20)
            open_file(fd);
        else if (choice < 45)
            change_name(root_fd);
        else if (choice < 48)
            dup2(FIRST_FD + pick_number(FD_COUNT), fd);
        else if (choice < 50)
            fcntl(fd, F_SETFL, pick_number(2) ? O_APPEND : 0);
        else if (choice < 52)
            run_child(root_fd, count / 10);
        else
            (void)transfer_data(fd);
    }
}

int main(int argc, char **argv)
{
    assert_true(argc == 3);
    random_state = strtoull(argv[1], nullptr, 10);
    mkdir("d", 0755);
    run_operations(open_read_only("."), (int)strtol(argv[2], nullptr, 10));
}
