#include "unit.h"

#include "base/text.h"
#include "measure/yaml_tree.h"

#include <sys/mman.h>
#include <unistd.h>

[[nodiscard]] static struct yaml_tree *load_yaml_text(const char *text, size_t size, struct error *err)
{
    int fd = memfd_create("yaml", 0);
    assert_int_equal(write(fd, text, size), size);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct yaml_tree *tree = yaml_tree_load(path, err);
    close(fd);
    return tree;
}

static void assert_load_error(const char *text, const char *expected_message)
{
    struct error err;
    assert_null(load_yaml_text(text, strlen(text), &err));
    assert_contains(err.message, expected_message);
}

static const char sample_yaml[] = "base: &base {a: 010, b: [x, y]}\n"
                                  "steps:\n"
                                  "- <<: *base\n"
                                  "  a: no\n"
                                  "- &word z\n"
                                  "- *word\n";

static void test_aliases_and_merges_expand_with_line_numbers(void **)
{
    struct yaml_tree *root = load_yaml_text(sample_yaml, strlen(sample_yaml), IGNORE_ERROR);
    const struct yaml_tree *steps = yaml_tree_find_member(root, "steps");
    assert_string_equal(yaml_tree_find_member(yaml_tree_find_member(root, "base"), "a")->text, "010");
    assert_string_equal(yaml_tree_find_member(steps->items, "a")->text, "no");
    assert_int_equal(yaml_tree_find_member(steps->items, "a")->line, 4);
    assert_string_equal(yaml_tree_find_member(steps->items, "b")->items[1].text, "y");
    assert_string_equal(steps->items[2].text, "z");
    assert_int_equal(steps->items[2].line, 6);
    yaml_tree_free(root);
}

static void test_errors_include_line_number(void **)
{
    assert_load_error("a: 1\nb: 2\na: 3\n", ":3: 'a' was already given on line 1");
    assert_load_error("a:\n\tb: 1\n", ":2: YAML allows no tab");
    assert_load_error("a: 1\n---\nb: 2\n", ":3: a second document");
    assert_load_error("a: &a [*a]\n", ":1: no anchor &a");
    assert_load_error("a: 1\nb: caf\xe9 noir\n", ":2: ");
}

static void test_syntax_errors_include_hint(void **)
{
    assert_load_error("a: >= 10 GiB/s\n", "starts with > or |");
    assert_load_error("a: [1, ${b}]\n", "quotes around ${NAME}");
    assert_load_error("a: 1\nb:2\n\nc: 3\n", ":2: could not find expected ':'; write 'key: value'");
    assert_load_error("a: p99: 2 ms\n", "a value with ': ' in it");
    assert_load_error("a:\n  b: 1\n c: 2\n", ":3: did not find expected key; check the indentation");
    assert_load_error("```yaml\na: 1\n", "remove Markdown's code fences");
    assert_load_error("a: 'b\nc: 1\n", ":1: found unexpected end of stream; close the quote");
}

static void test_expansion_and_nesting_are_limited(void **)
{
    AUTO_FREE char *wide = xstrdup("k0: &k0 [x, x]"), *deep = nullptr;
    for (int i = 1; i < 30; i++)
        text_append(&wide, "\n", "k%d: &k%d [*k%d, *k%d]", i, i, i - 1, i - 1);
    assert_load_error(wide, "too large");
    for (int i = 0; i < 100; i++)
        text_append(&deep, "", "[");
    assert_load_error(deep, "nested");
}

static void test_corrupt_input_yields_tree_or_usage_error(void **)
{
    static const char symbols[] = "&*<:-[]{},\n \t\"#\0";
    uint64_t seed = 1;
    for (int round = 0; round < 60; round++) {
        AUTO_FREE char *text = xstrdup(sample_yaml);
        struct error err;
        for (int mutation = 0; mutation < 1 + round % 3; mutation++)
            text[random_next_below(&seed, sizeof sample_yaml - 1)] = symbols[random_next_below(&seed, sizeof symbols)];
        struct yaml_tree *tree = load_yaml_text(text, sizeof sample_yaml - 1, &err);
        assert_true(tree || (error_is_rejection(&err) && strchr(err.message, ':')));
        yaml_tree_free(tree);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_aliases_and_merges_expand_with_line_numbers),
        cmocka_unit_test(test_errors_include_line_number),
        cmocka_unit_test(test_syntax_errors_include_hint),
        cmocka_unit_test(test_expansion_and_nesting_are_limited),
        cmocka_unit_test(test_corrupt_input_yields_tree_or_usage_error),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
