// The interfaces around the storage worker: request sources, targets and engines.
#include "unit.h"

#include "storage/engines.h"
#include "storage/io_trial.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int REQUEST_SIZE = 4096;
constexpr int OBJECT_COUNT = 3;
constexpr int REQUEST_COUNT = 90; // more than one batch

static void begin_mock_pass(struct source_pass *pass, void *)
{
    pass->request_count = REQUEST_COUNT;
    pass->geometry = (struct io_geometry){REQUEST_COUNT / OBJECT_COUNT * REQUEST_SIZE, REQUEST_SIZE};
}

// Cycles over the objects. The context is the interval between two requests in nanoseconds.
static void fill_mock_requests(const struct source_pass *pass, void *, uint64_t first_index,
                               struct source_request *requests, size_t count)
{
    for (uint64_t i = 0, index = first_index; i < count; i++, index++) {
        source_init_request(pass, &requests[i], index / OBJECT_COUNT * REQUEST_SIZE, REQUEST_SIZE);
        requests[i].object = (int)(index % OBJECT_COUNT);
        requests[i].start_ns = (index + 1) * *(const uint64_t *)pass->context;
    }
}

static const struct request_source mock_source = {.begin_pass = begin_mock_pass, .next_requests = fill_mock_requests};

static struct trial run_mock_pass(struct fileset *files, enum io_api api, enum io_op op, uint64_t interval_ns)
{
    struct io_job job = {
        {{.verify = VERIFY_FULL, .numa = UNSET},
         api,
         op,
         .size = REQUEST_SIZE,
         .threads = 1,
         .ranks = 1,
         .depth = api == API_URING || api == API_AIO ? 4 : 1},
        &group_singleton,
        thread_pool_create(1, UNSET, &group_singleton, IGNORE_ERROR),
        files,
        &mock_source,
        &interval_ns,
    };
    struct trial trial;
    struct error err;
    if (!io_trial_run_jobs(&job, 1, (struct stopping_rule){.pass_count = 1}, &trial, &err))
        fail_msg("%s", err.message);
    thread_pool_destroy(job.pool);
    assert_int_equal(trial.op_count, REQUEST_COUNT);
    return trial;
}

static int open_temporary_target(void **state)
{
    AUTO_FREE char *path = xasprintf("%s/iohop-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    *state = mkdtemp(path) ? target_open_directory(path, IGNORE_ERROR) : nullptr;
    return !*state;
}

// Fails if the target left a file behind.
static int close_temporary_target(void **state)
{
    AUTO_FREE char *path = xstrdup(((struct storage_target *)*state)->path);
    target_close(*state);
    return rmdir(path);
}

static int64_t get_object_size(const struct storage_target *target, const char *name)
{
    AUTO_FREE char *path = target->operations->locate(target, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void test_requests_reach_their_objects(void **state)
{
    struct storage_target *target = *state;
    assert_true(target->operations->create(target, &group_singleton, false, IGNORE_ERROR));
    struct fileset posix_files = {target, "a", .extension = "", .files_per_worker = 1}, async_files = posix_files;
    async_files.name = "ab";
    run_mock_pass(&posix_files, API_POSIX, OP_WRITE, 0);
    run_mock_pass(&posix_files, engine_choose_async_api(), OP_READ, 0);
    run_mock_pass(&async_files, engine_choose_async_api(), OP_WRITE, 0);
    run_mock_pass(&async_files, API_MMAP, OP_READ, 0);
    assert_int_equal(get_object_size(target, "a.2"), REQUEST_COUNT / OBJECT_COUNT * REQUEST_SIZE);

    fileset_remove_files(&posix_files);
    assert_int_equal(get_object_size(target, "a.2"), -1);
    assert_int_equal(get_object_size(target, "ab.2"), REQUEST_COUNT / OBJECT_COUNT * REQUEST_SIZE);
}

static void test_existing_objects_are_neither_created_nor_written_nor_removed(void **state)
{
    struct storage_target *target = *state;
    assert_int_equal(target->operations->open(target, "user", O_RDWR | O_CREAT, false), -1);
    int user_fd = openat(target->fd, "user", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(user_fd, "data", 4), 4);
    close(user_fd);
    int fd = target->operations->open(target, "user", O_RDWR | O_TRUNC, false);
    assert_int_equal(fcntl(fd, F_GETFL) & O_ACCMODE, O_RDONLY);
    target->operations->close(fd);
    target->operations->list(target, "", target->operations->remove);
    assert_int_equal(get_object_size(target, "user"), 4);
    unlinkat(target->fd, "user", 0);
}

static void test_request_does_not_start_before_its_scheduled_time(void **)
{
    struct trial trial = run_mock_pass(&(struct fileset){}, API_NULL, OP_READ, 1000000);
    assert_true(trial.seconds >= 0.99 * REQUEST_COUNT * 1e-3);
}

// All requests are due at once, so each one's latency includes the service time of those before it.
static void test_latency_counts_from_the_scheduled_time(void **)
{
    struct trial trial = run_mock_pass(&(struct fileset){}, API_NULL, OP_READ, 1);
    assert_true((double)trial.latency.sum > 4 * (double)trial.latency.max);
}

static void test_plugin_engine_of_another_version_is_refused(void **)
{
    struct error err;
    assert_true(engine_validate_abi(&(struct engine){ENGINE_ABI_VERSION}, "mpi", &err));
    assert_false(engine_validate_abi(&(struct engine){ENGINE_ABI_VERSION + 1}, "mpi", &err));
    assert_true(error_is_rejection(&err));
    assert_contains(err.message, "the mpi plug-in has version");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_requests_reach_their_objects, open_temporary_target,
                                        close_temporary_target),
        cmocka_unit_test_setup_teardown(test_existing_objects_are_neither_created_nor_written_nor_removed,
                                        open_temporary_target, close_temporary_target),
        cmocka_unit_test(test_request_does_not_start_before_its_scheduled_time),
        cmocka_unit_test(test_latency_counts_from_the_scheduled_time),
        cmocka_unit_test(test_plugin_engine_of_another_version_is_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
