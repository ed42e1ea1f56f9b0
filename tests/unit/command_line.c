#include "unit.h"

#include "profile/native/command_line.h"

#include <string.h>

static void assert_formats_as(const char *expected, char *const *argv)
{
    char line[256];
    size_t length = command_line_format_redacted(line, sizeof line, argv);
    assert_int_equal(length, strlen(line));
    assert_string_equal(line, expected);
}

#define ASSERT_LINE(expected, ...) assert_formats_as(expected, (char *[]){__VA_ARGS__, nullptr})

static void test_values_of_secret_options_are_redacted(void **)
{
    ASSERT_LINE("app --api-key=*** in", "app", "--api-key=two words", "in");
    ASSERT_LINE("app --password *** in", "app", "--password", "two words", "in");
    ASSERT_LINE("env PGPASSWORD=*** HF_TOKEN=*** app", "env", "PGPASSWORD=x", "HF_TOKEN=y", "app");
    ASSERT_LINE("java -Ddb.secretKey=***", "java", "-Ddb.secretKey=x");
    ASSERT_LINE("aws configure set aws_secret_access_key ***", "aws", "configure", "set", "aws_secret_access_key", "x");
    ASSERT_LINE("mysql -u root -p*** db", "mysql", "-u", "root", "-phunter2", "db");
    ASSERT_LINE("sshpass -p *** ssh", "sshpass", "-p", "hunter2", "ssh");
    ASSERT_LINE("curl -u *** url", "curl", "-u", "me:hunter2", "url");
}

static void test_secrets_inside_an_argument_are_redacted(void **)
{
    ASSERT_LINE("curl -H Authorization: *** url", "curl", "-H", "Authorization: Bearer x", "url");
    ASSERT_LINE("sh -c curl -H 'X-Api-Key: ***' url", "sh", "-c", "curl -H 'X-Api-Key: x y' url");
    ASSERT_LINE("sh -c app --token *** in; TOKEN=***", "sh", "-c", "app --token 'x y' in; TOKEN=x");
    ASSERT_LINE("sh -c app --token=*** in", "sh", "-c", "app --token=\"x y\" in");
    ASSERT_LINE("app {\"password\": *** \"n\": 1}", "app", "{\"password\": \"x y\", \"n\": 1}");
    ASSERT_LINE("git clone https://***@host/repo", "git", "clone", "https://me:p@ss@host/repo");
    ASSERT_LINE("app s3://***@bucket/a", "app", "s3://id:se/cret@bucket/a");
    ASSERT_LINE("app http://h:80/a?X-Amz-Signature=***&n=1", "app", "http://h:80/a?X-Amz-Signature=x&n=1");
}

static void test_bare_tokens_are_redacted(void **)
{
    ASSERT_LINE("app *** ***", "app", "hf_abcdefghijklmnopqrstuvwxyz", "aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3");
    ASSERT_LINE("wandb login ***", "wandb", "login", "0123456789abcdef0123456789abcdef01234567");
    ASSERT_LINE("app ***", "app", "-----BEGIN PRIVATE KEY-----\nx\n");
}

static void test_ordinary_arguments_are_kept(void **)
{
    static char *const lines[] = {
        "train --max-tokens 512 --tokenizer=bert --key-file k.pem --token-path /t --use-auth --n 1",
        "mkdir -p out; sort -u in; cp key secret.txt; PWD=/home ls hf_dataset_cache_dir",
        "wget https://host:8080/a@b?page=2",
        "git checkout 0123456789abcdef0123456789abcdef01234567",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        ASSERT_LINE(lines[i], lines[i]);
}

static void test_truncation_reveals_no_secret(void **)
{
    for (size_t capacity = 1; capacity < 40; capacity++) {
        char line[40];
        size_t length =
            command_line_format_redacted(line, capacity, (char *[]){"a", "ftp://Z:ZZZ@b", "--key=Z", nullptr});
        assert_true(length < capacity);
        assert_null(strchr(line, 'Z'));
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_of_secret_options_are_redacted),
        cmocka_unit_test(test_secrets_inside_an_argument_are_redacted),
        cmocka_unit_test(test_bare_tokens_are_redacted),
        cmocka_unit_test(test_ordinary_arguments_are_kept),
        cmocka_unit_test(test_truncation_reveals_no_secret),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
