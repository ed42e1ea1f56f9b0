#include "unit.h"

#include "base/error.h"
#include "base/string_map.h"
#include "base/text.h"

#include <errno.h>

static void test_message_is_never_truncated(void **)
{
    struct error err;
    errno = ENOSPC;
    assert_false(raise_unavailable_error(&err, "%100000s: %m", "path"));
    struct error copy = err;
    error_add_prefix(&err, "%5000s", "step");
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(strlen(err.message), 5000 + 2 + strlen(copy.message));
    assert_string_equal(copy.message + 100000, ": No space left on device");
    assert_int_equal(err.code, ERROR_UNAVAILABLE);
    assert_int_equal(err.rank, NO_RANK);
    assert_int_equal(error_get_exit_status(&err), EXIT_USAGE);
}

static void test_string_map_numbers_keys_in_insertion_order(void **)
{
    constexpr int KEY_COUNT = 1000;
    AUTO_STRING_MAP(map);
    size_t index_plus_one[KEY_COUNT] = {}, distinct_count = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 3 * KEY_COUNT; i++) {
        int number = (int)random_next_below(&seed, KEY_COUNT);
        AUTO_FREE char *key = xasprintf("key %d", number);
        assert_int_equal(string_map_find_key(&map, key) + 1, index_plus_one[number]);
        if (!index_plus_one[number])
            index_plus_one[number] = ++distinct_count;
        assert_int_equal(string_map_add_key(&map, key) + 1, index_plus_one[number]);
        assert_ptr_equal(text_intern(key), text_intern_format("key %d", number));
    }
    assert_int_equal(map.count, distinct_count);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_message_is_never_truncated),
        cmocka_unit_test(test_string_map_numbers_keys_in_insertion_order),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
