// Each case does I/O whose counters are known.
#include "cases.h"

#include "base/random.h"

#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

constexpr int BLOCK_BYTES = 4096;
constexpr int BLOCK_COUNT = 200;

static char data[BLOCK_BYTES];

static void write_block_at(int fd, off_t offset)
{
    assert_true(pwrite(fd, data, BLOCK_BYTES, offset) == BLOCK_BYTES);
}

static void write_access_patterns()
{
    int consecutive = create_file("consecutive"), strided = create_file("strided"), random = create_file("random");
    int unaligned = create_file("unaligned");
    for (off_t i = 0; i < BLOCK_COUNT; i++) {
        write_zeros(consecutive, BLOCK_BYTES);
        assert_true(lseek(strided, 3 * i * BLOCK_BYTES, SEEK_SET) >= 0);
        write_zeros(strided, BLOCK_BYTES);
        write_block_at(random, i * (i + 1) / 2 * 2 * BLOCK_BYTES); // increasing offsets, with no repeated stride
        write_block_at(unaligned, 1 + i * BLOCK_BYTES);
    }
    for (off_t i = 0; i < BLOCK_COUNT / 2; i++)
        write_block_at(consecutive, i * BLOCK_BYTES);
}

static void run_metadata_calls()
{
    struct stat status;
    int fd = open("file", O_RDWR | O_CREAT | O_DSYNC, 0644);
    assert_true(fd >= 0 && !ftruncate(fd, BLOCK_BYTES) && !posix_fallocate(fd, 0, BLOCK_BYTES) && !fsync(fd));
    assert_true(!fdatasync(fd) && !fstat(fd, &status) && !stat("file", &status) && !access("file", R_OK));
    assert_true(mmap(nullptr, BLOCK_BYTES, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED && !close(fd));
    assert_true(!rename("file", "moved") && !unlink("moved") && !mkdir("directory", 0755));
    DIR *directory = opendir("directory");
    assert_true(directory && readdir(directory) && !closedir(directory));
    assert_true(open("missing", O_RDONLY) < 0 && stat("missing", &status) < 0 && !fopen("missing", "r"));
}

[[gnu::noinline]] static void log_headers(FILE *out)
{
    assert_true(fputs("header\n", out) >= 0 && !fflush(out)); // the line of the header
}

[[gnu::noinline]] static void log_rows(FILE *out)
{
    assert_true(fputs("a longer row\n", out) >= 0 && !fflush(out)); // the line of the row
}

// log_headers() and log_rows() reach the system call through the same glibc frames, at the same stack depth.
static void write_from_call_sites()
{
    FILE *out = fopen("out", "w");
    assert_true(out);
    for (int i = 0; i < 100; i++) {
        log_headers(out);
        log_rows(out);
        log_rows(out);
    }
}

// Prints the expected trace: file, offset and size of each write.
static void write_scattered_blocks()
{
    int fds[] = {create_file("0"), create_file("1"), create_file("2")};
    uint64_t state = 7;
    for (int i = 0; i < 20000; i++) {
        int file = (int)random_next_below(&state, 3);
        size_t size = i % 500 < 250 ? 512 : 1 + random_next_below(&state, BLOCK_BYTES);
        off_t offset = i % 200 < 100 ? (off_t)i * 512 : (off_t)random_next_below(&state, 1 << 22);
        assert_true(pwrite(fds[file], data, size, offset) == (ssize_t)size);
        printf("%d %ld %zu\n", file, (long)offset, size);
    }
}

static void write_in_three_stages()
{
    const char *const names[] = {"early", "middle", "late"};
    for (int i = 0; i < 3; i++) {
        write_zeros(create_file(names[i]), 1);
        assert_true(getchar() != EOF);
    }
}

// Prints the number of SIGUSR1 signals received before SIGUSR2.
static void count_signals()
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    int count = 0;
    for (create_file("ready"); sigwaitinfo(&signals, nullptr) == SIGUSR1; create_file("signalled"))
        count++;
    printf("%d\n", count);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(write_access_patterns),
        CASE(run_metadata_calls),
        CASE(write_from_call_sites),
        CASE(write_scattered_blocks),
        CASE(write_in_three_stages),
        CASE(count_signals),
        {0},
    };
    return run_case(cases, argc > 1 ? argv[1] : nullptr);
}
