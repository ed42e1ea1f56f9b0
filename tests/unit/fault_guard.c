#include "unit.h"

#include "base/memory.h"
#include "profile/sampler/fault_guard.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static void *call_guarded_function(void *function)
{
    return fault_guard_call_function(*(void (**)(void *))function, nullptr) ? function : nullptr;
}

static bool run_in_guarded_thread(void (*function)(void *))
{
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, nullptr, call_guarded_function, (void *)&function), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

static void return_normally(void *)
{
}

static void read_truncated_mapping(void *)
{
    (void)*(const volatile char *)mmap(nullptr, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

static void call_abort(void *)
{
    abort();
}

static void fail_allocation(void *)
{
    (void)!require_allocation(nullptr);
}

static void test_failure_ends_only_the_function(void **)
{
    assert_true(run_in_guarded_thread(return_normally));
    assert_false(run_in_guarded_thread(read_truncated_mapping));
    assert_false(run_in_guarded_thread(fail_allocation));
    assert_false(run_in_guarded_thread(call_abort));
}

int main()
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_failure_ends_only_the_function)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
