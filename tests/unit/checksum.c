#include "unit.h"

#include "base/pattern.h"
#include "workload/checksum.h"

constexpr int FILE_SIZE = 5 * CHECKSUM_BLOCK_SIZE + 77;

static char data[FILE_SIZE + 1];

static uint64_t compute_file_checksum()
{
    return checksum_compute_term(0, 0, data, FILE_SIZE);
}

static void test_checksum_does_not_depend_on_the_requests(void **)
{
    pattern_fill_buffer(1, 0, data, FILE_SIZE);
    for (size_t split = 0; split < FILE_SIZE; split += CHECKSUM_BLOCK_SIZE)
        assert_int_equal(checksum_compute_term(0, split, data + split, FILE_SIZE - split) +
                             checksum_compute_term(0, 0, data, split),
                         compute_file_checksum());
}

static void test_checksum_depends_on_every_byte_and_on_position(void **)
{
    memset(data, 0, sizeof data);
    uint64_t original = compute_file_checksum();
    for (size_t i = 0; i < FILE_SIZE; i += 7) {
        data[i] = (char)(1 << i % 8);
        assert_int_not_equal(compute_file_checksum(), original);
        data[i] = 0;
    }
    assert_int_not_equal(checksum_compute_term(1, 0, data, FILE_SIZE), original);
    assert_int_not_equal(checksum_compute_term(0, 0, data, FILE_SIZE + 1), original);
    data[0] = 1;
    uint64_t with_first_block_changed = compute_file_checksum();
    data[0] = 0;
    data[CHECKSUM_BLOCK_SIZE] = 1;
    assert_int_not_equal(compute_file_checksum(), with_first_block_changed);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_checksum_does_not_depend_on_the_requests),
        cmocka_unit_test(test_checksum_depends_on_every_byte_and_on_position),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
