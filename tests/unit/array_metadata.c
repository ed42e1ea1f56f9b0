#include "unit.h"

#include "base/memory.h"
#include "profile/arrays.h"
#include "profile/native/array_metadata.h"

static void test_zarr_layouts_of_both_versions(void **)
{
    static const char *const documents[] = {
        "{\"shape\": [100, 64], \"chunks\": [10, 32], \"dtype\": \"<f4\"}",
        "{\"shape\": [100, 64], \"data_type\": \"float32\", \"chunk_grid\": {\"configuration\": {\"chunk_shape\": [10, "
        "32]}}}",
        "{\"shape\": [100, 64], \"data_type\": \"int32\", \"chunk_grid\": {\"configuration\": {\"chunk_shape\": [100, "
        "64]}},"
        " \"codecs\": [{\"name\": \"sharding_indexed\", \"configuration\": {\"chunk_shape\": [10, 32]}}]}",
    };
    struct array_layout layout;
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        assert_true(array_metadata_parse_zarr(documents[i], &layout));
        assert_near(array_get_chunk_bytes(&layout), 1280, 0);
        assert_near(array_count_chunks(&layout), 20, 0);
    }
    assert_false(array_metadata_parse_zarr("{\"node_type\": \"group\"}", &layout));
    assert_false(array_metadata_parse_zarr("{\"shape\": [4, 4], \"chunks\": [2]}", &layout));
    assert_false(array_metadata_parse_zarr("{\"shape\"", &layout));
}

static void test_parquet_row_groups(void **)
{
    // Version 2; a schema of one element named "k"; 1,000 rows; the header of a list of 20 row groups.
    static const uint8_t footer[] = {0x15, 4, 0x19, 0x1c, 0x48, 1, 'k', 0, 0x16, 0xd0, 0x0f, 0x19, 0xfc, 20};
    struct array_layout layout;
    assert_true(array_metadata_parse_parquet(footer, sizeof footer, 7999, &layout));
    assert_int_equal(*layout.shape, 1000);
    assert_int_equal(*layout.chunk_shape, 50);
    assert_int_equal(layout.element_size, 8);
    for (size_t size = 0; size < sizeof footer; size++)
        assert_false(array_metadata_parse_parquet(footer, size, 7999, &layout));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zarr_layouts_of_both_versions),
        cmocka_unit_test(test_parquet_row_groups),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
