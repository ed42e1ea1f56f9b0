// io-loop KIND COUNT THREADS DIRECTORY: repeats one call, and prints the nanoseconds per call.
#include "cases.h"

#include "base/clock.h"
#include "base/random.h"

#include <pthread.h>
#include <spawn.h>

constexpr int BATCH_COUNT = 20;
constexpr int MAX_THREADS = 64;
constexpr int BLOCK_BYTES = 4096;
constexpr int RANDOM_BLOCKS = 1 << 24;

struct loop_worker {
    pthread_t thread;
    char path[4096];
    int fd;
    FILE *stream;
    uint64_t completed_count, random_state;
    double best_ns;
};

static char data[BLOCK_BYTES];

static void pread_byte(struct loop_worker *worker)
{
    char byte;
    assert_true(pread(worker->fd, &byte, 1, worker->completed_count % BLOCK_BYTES) == 1);
}

static void pwrite_byte(struct loop_worker *worker)
{
    assert_true(pwrite(worker->fd, data, 1, worker->completed_count % BLOCK_BYTES) == 1);
}

static void write_byte(struct loop_worker *worker)
{
    assert_true(write(worker->fd, data, 1) == 1);
}

static void pread_random_block(struct loop_worker *worker)
{
    assert_true(pread(worker->fd, data, BLOCK_BYTES,
                      random_next_below(&worker->random_state, RANDOM_BLOCKS) * BLOCK_BYTES) == BLOCK_BYTES);
}

static void fwrite_word(struct loop_worker *worker)
{
    assert_true(fwrite(data, 4, 1, worker->stream) == 1);
}

static void open_and_close_file(struct loop_worker *worker)
{
    close(open_read_only(worker->path));
}

static void create_and_unlink_file(struct loop_worker *worker)
{
    char path[sizeof worker->path + 32];
    snprintf(path, sizeof path, "%s.%07lu", worker->path, (unsigned long)worker->completed_count);
    int fd = create_file(path);
    write_zeros(fd, 100);
    close(fd);
    unlink(path);
}

static void spawn_process(struct loop_worker *)
{
    pid_t pid;
    assert_true(!posix_spawn(&pid, "/bin/true", nullptr, nullptr, (char *[]){"true", nullptr}, environ));
    wait_for_child(pid);
}

static void (*operation)(struct loop_worker *);
static long operation_count;

// Keeps the fastest batch, which has the least interference from other processes.
static void *run_timed_batches(void *context)
{
    struct loop_worker *worker = context;
    for (int batch = 0; batch < BATCH_COUNT; batch++) {
        uint64_t start = clock_get_ns(), first = worker->completed_count;
        for (; worker->completed_count < (uint64_t)operation_count * (batch + 1) / BATCH_COUNT;
             worker->completed_count++)
            operation(worker);
        double ns = (double)(clock_get_ns() - start) / (double)(worker->completed_count - first);
        if (!batch || ns < worker->best_ns)
            worker->best_ns = ns;
    }
    return nullptr;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*operation)(struct loop_worker *);
    } kinds[] = {{"pread", pread_byte},
                 {"pwrite", pwrite_byte},
                 {"write", write_byte},
                 {"random", pread_random_block},
                 {"fwrite", fwrite_word},
                 {"open", open_and_close_file},
                 {"create", create_and_unlink_file},
                 {"spawn", spawn_process}};
    static struct loop_worker workers[MAX_THREADS];
    assert_true(argc == 5);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(kinds[i].name, argv[1]))
            operation = kinds[i].operation;
    operation_count = strtol(argv[2], nullptr, 10);
    long thread_count = strtol(argv[3], nullptr, 10);
    assert_true(operation && operation_count >= BATCH_COUNT && thread_count > 0 && thread_count <= MAX_THREADS);

    for (struct loop_worker *worker = workers; worker < workers + thread_count; worker++) {
        snprintf(worker->path, sizeof worker->path, "%s/loop%d", argv[4], (int)(worker - workers));
        worker->fd = create_file(worker->path);
        write_zeros(worker->fd, BLOCK_BYTES);
        assert_true(operation != pread_random_block || !ftruncate(worker->fd, (off_t)RANDOM_BLOCKS * BLOCK_BYTES));
        assert_true(operation != fwrite_word || (worker->stream = fopen(worker->path, "w")));
        assert_true(!pthread_create(&worker->thread, nullptr, run_timed_batches, worker));
    }
    double sum = 0;
    for (struct loop_worker *worker = workers; worker < workers + thread_count; worker++) {
        pthread_join(worker->thread, nullptr);
        sum += worker->best_ns;
    }
    printf("%.2f\n", sum / (double)thread_count);
    return 0;
}
