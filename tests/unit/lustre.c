// Hex dumps of layouts, following the structures of Lustre's lustre_user.h, little-endian.
#include "storage/lustre.h"
#include "unit.h"

#include "measure/json.h"

#define ID "0104000002000000 2a00000000000000 "
#define OBJECT(target) "0200000000000000 0000000000000000 00000000 " target "000000 "
#define UNUSED_WORDS "0000000000000000 0000000000000000 "

static const char plain_layout[] = "d00bd10b 01000000 " ID "00001000 0200 0000 " OBJECT("03") OBJECT("00");

static const char pool_layout[] = "d00bd30b 01000000 " ID "00004000 0100 0000 "
                                  "666c617368000000 0000000000000000 " OBJECT("11");

// 64K on the metadata target, two stripes up to 64M, and a last component over all targets that is not instantiated.
static const char progressive_layout[] =
    "d00bd60b 40010000 04000000 0000 0300 " UNUSED_WORDS
    "01000000 10000000 0000000000000000 0000010000000000 b0000000 20000000 " UNUSED_WORDS
    "02000000 10000000 0000010000000000 0000000400000000 d0000000 50000000 " UNUSED_WORDS
    "03000000 00000000 0000000400000000 ffffffffffffffff 20010000 20000000 " UNUSED_WORDS "d00bd10b 00010000 " ID
    "00000100 0000 0000 "
    "d00bd10b 01000000 " ID "00001000 0200 0000 " OBJECT("05") OBJECT("06") "d00bd10b 01000000 " ID
                                                                            "00001000 ffff ffff ";

static size_t decode_hex(const char *text, unsigned char *bytes)
{
    size_t size = 0;
    for (; *(text += strspn(text, " ")); text += 2)
        bytes[size++] = strtol((char[]){text[0], text[1], 0}, nullptr, 16);
    return size;
}

// Returns the components as a record has them, or null if the layout is rejected.
static json_object *decode_to_json(const void *layout, size_t size)
{
    struct striping_record striping = {};
    if (!lustre_decode_striping(layout, size, &striping))
        return nullptr;
    AUTO_UNREF json_object *encoded = schema_encode_object(&striping_record_schema, &striping, nullptr);
    schema_clear_object(&striping_record_schema, &striping);
    return json_object_get(json_get_member(encoded, "components"));
}

static void assert_decoded_layout(const char *layout, const char *expected)
{
    unsigned char bytes[512];
    AUTO_UNREF json_object *decoded = decode_to_json(bytes, decode_hex(layout, bytes));
    assert_non_null(decoded);
    assert_string_equal(json_serialize_line(decoded), expected);
}

static void test_plain_layout_has_one_component(void **)
{
    assert_decoded_layout(plain_layout, "[{\"start\":0,\"stripe_count\":2,\"stripe_size\":1048576,\"targets\":[3,0]}]");
}

static void test_pool_name_is_decoded(void **)
{
    assert_decoded_layout(pool_layout, "[{\"start\":0,\"stripe_count\":1,\"stripe_size\":4194304,"
                                       "\"pool\":\"flash\",\"targets\":[17]}]");
}

static void test_progressive_layout_lists_instantiated_components(void **)
{
    assert_decoded_layout(progressive_layout, "[{\"start\":0,\"end\":65536,\"stripe_count\":0,\"stripe_size\":65536,"
                                              "\"on_metadata_target\":true,\"targets\":[]},"
                                              "{\"start\":65536,\"end\":67108864,\"stripe_count\":2,"
                                              "\"stripe_size\":1048576,\"targets\":[5,6]}]");
}

static void test_corrupt_layout_causes_no_overrun(void **)
{
    unsigned char complete[512];
    size_t size = decode_hex(progressive_layout, complete);
    uint64_t seed = 1;
    for (size_t truncated_size = 0; truncated_size <= size; truncated_size++) {
        AUTO_FREE unsigned char *truncated = memcpy(xcalloc(1, truncated_size), complete, truncated_size);
        AUTO_UNREF json_object *decoded = decode_to_json(truncated, truncated_size);
        assert_true((decoded != nullptr) == (truncated_size == size));
    }
    for (int iteration = 0; iteration < 5000; iteration++) {
        AUTO_FREE unsigned char *copy = memcpy(xcalloc(1, size), complete, size);
        copy[random_next_below(&seed, size)] = random_next_uint64(&seed);
        AUTO_UNREF json_object *decoded = decode_to_json(copy, size);
        assert_true(!decoded || json_object_array_length(decoded) <= 3);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plain_layout_has_one_component),
        cmocka_unit_test(test_pool_name_is_decoded),
        cmocka_unit_test(test_progressive_layout_lists_instantiated_components),
        cmocka_unit_test(test_corrupt_layout_causes_no_overrun),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
